"""Teams, their collectives, and messages.

These take any contiguous arrays, and all have two options. With `stream`, the call is enqueued
there. With wait=False, it returns a Request. With symmetric=True, all members promise to pass the
same symmetric arrays, which saves copying them.
"""

from __future__ import annotations

import array
import ctypes
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from . import _core
from ._requests import Request
from ._types import BLOCKING, OPS, REQUEST, form_of, require_same_type, type_of

Op = Literal["sum", "prod", "min", "max", "avg", "and", "or", "xor"]


def _request(handle: int, *buffers: object) -> Request | None:
    return Request(handle, buffers) if handle else None


def _block_bytes(
    dest: _core.Buffer | None, dest_blocks: int, source: _core.Buffer | None, source_blocks: int
) -> int:
    if dest and source:
        require_same_type(dest, source)
        if dest.nbytes * source_blocks != source.nbytes * dest_blocks:
            raise ValueError(
                f"dest has {dest.nbytes} bytes for {dest_blocks} blocks, "
                f"but source {source.nbytes} for {source_blocks}"
            )
    whole, blocks = (dest, dest_blocks) if dest else (source, source_blocks)
    assert whole
    if whole.nbytes % (blocks * whole.bits // 8):
        raise ValueError(f"{whole.nbytes * 8 // whole.bits} elements do not divide by {blocks} PEs")
    return whole.nbytes // blocks


class Team:
    """Some PEs, numbered from 0. Team([0, 1, 3]) is collective over those PEs alone."""

    def __init__(self, pes: Iterable[int], *, timeout: float | None = None) -> None:
        self._handle = _core.team_create(list(pes), timeout or 0)
        _created.add(self)

    @classmethod
    def _predefined(cls, handle: int) -> Team:
        team = cls.__new__(cls)
        team._handle = handle
        return team

    @property
    def handle(self) -> int:
        """The gshmem_team_t, for kernels."""
        return self._handle

    @property
    def my_pe(self) -> int:
        return _core.team_my_pe(self._handle)

    @property
    def n_pes(self) -> int:
        return _core.team_n_pes(self._handle)

    def translate(self, pe: int, to: Team) -> int | None:
        """That member's number in another team, or None."""
        number = _core.team_translate_pe(self._handle, pe, to._handle)
        return number if number >= 0 else None

    def destroy(self) -> None:
        """Collective."""
        _core.team_destroy(self._handle)

    def sync(self, *, stream: Any = None, wait: bool = True) -> Request | None:
        """Waits for the members. Unlike barrier(), it completes no put."""
        return _request(_core.sync(self._handle, form_of(stream, wait), 0))

    def _run(
        self,
        routine: Callable[..., int],
        symmetric_name: str | None,
        buffers: tuple[_core.Buffer | None, _core.Buffer | None],
        length: int,
        more: tuple[int, ...],
        form: int,
    ) -> Request | None:
        dest, source = (buffer.address if buffer else 0 for buffer in buffers)
        if not symmetric_name:
            return _request(routine(self._handle, dest, source, length, *more, form, 0), buffers)
        if form == REQUEST:
            raise ValueError("symmetric=True has no form with wait=False")
        name = f"gshmem_{symmetric_name}{'' if form == BLOCKING else '_on_stream'}"
        root, has_root = (more[0], True) if len(more) == 1 else (0, False)
        _core.symmetric(name, self._handle, dest, source, length, root, has_root, form)
        return None

    def _move(
        self, name: str, dest: Any, source: Any, root: int | None, symmetric: bool, form: int
    ) -> Request | None:
        size, is_root = self.n_pes, root == self.my_pe
        if root is not None and not 0 <= root < size:
            raise ValueError(f"root {root} is not a member's number; use 0 to {size - 1}")
        receives = symmetric or is_root or name != "gather"
        sends = symmetric or is_root or name not in ("broadcast", "scatter")
        to = _core.borrow(dest, True) if receives else None
        of = _core.borrow(source, False) if sends else None
        joins, splits = name in ("fcollect", "alltoall", "gather"), name in ("alltoall", "scatter")
        length = _block_bytes(to, size if joins else 1, of, size if splits else 1)
        more = () if root is None else (root,)
        typed = f"{name}mem" if symmetric else None
        return self._run(getattr(_core, name), typed, (to, of), length, more, form)

    def _reduce(
        self, name: str, dest: Any, source: Any, op: Op, symmetric: bool, form: int
    ) -> Request | None:
        to, of = _core.borrow(dest, True), _core.borrow(source, False)
        length = _block_bytes(to, 1, of, self.n_pes if name == "reduce_scatter" else 1)
        element = type_of(to)
        if op not in OPS:
            raise ValueError(f"{op!r} is not one of {', '.join(OPS)}")
        if not element.constant:
            raise TypeError(f"{element.name} has no reductions; pass a view of another type")
        typed = f"{element.in_c}_{op}_{name}" if symmetric else None
        count, more = length * 8 // element.bits, (element.constant, OPS[op])
        return self._run(getattr(_core, name), typed, (to, of), count, more, form)

    def allreduce(
        self,
        dest: Any,
        source: Any = None,
        op: Op = "sum",
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Combines the members' sources in every dest. Without a source, it works in place."""
        source = dest if source is None else source
        return self._reduce("reduce", dest, source, op, symmetric, form_of(stream, wait))

    def reduce_scatter(
        self,
        dest: Any,
        source: Any,
        op: Op = "sum",
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Combines block i of the members' sources in the dest of member i."""
        return self._reduce("reduce_scatter", dest, source, op, symmetric, form_of(stream, wait))

    def broadcast(
        self,
        data: Any,
        root: int,
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Copies the root's array to the others'."""
        return self._move("broadcast", data, data, root, symmetric, form_of(stream, wait))

    def allgather(
        self,
        dest: Any,
        source: Any,
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Joins the members' sources in every dest."""
        return self._move("fcollect", dest, source, None, symmetric, form_of(stream, wait))

    def alltoall(
        self,
        dest: Any,
        source: Any,
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Sends block i of source to member i."""
        return self._move("alltoall", dest, source, None, symmetric, form_of(stream, wait))

    def scatter(
        self,
        dest: Any,
        source: Any,
        root: int,
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Sends block i of the root's source to member i. The others' source may be None."""
        return self._move("scatter", dest, source, root, symmetric, form_of(stream, wait))

    def gather(
        self,
        dest: Any,
        source: Any,
        root: int,
        *,
        symmetric: bool = False,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Joins the members' sources in the root's dest. The others' dest may be None."""
        return self._move("gather", dest, source, root, symmetric, form_of(stream, wait))

    def _counts(self, given: Any, data: _core.Buffer) -> _core.Buffer:
        counts = _core.borrow(
            array.array("q", given) if isinstance(given, list | tuple) else given, False
        )
        if counts.nbytes != 8 * self.n_pes or type_of(counts).name not in ("int64", "uint64"):
            raise ValueError(f"the counts must be {self.n_pes} integers of 64 bits")
        if counts.is_on_host:
            values = (ctypes.c_uint64 * self.n_pes).from_address(counts.address)
            if sum(values) * data.bits > data.nbytes * 8:
                raise ValueError(f"the counts {list(values)} do not fit {data.nbytes} bytes")
        return counts

    def alltoallv(
        self,
        dest: Any,
        dest_counts: Any,
        source: Any,
        source_counts: Any,
        *,
        stream: Any = None,
        wait: bool = True,
    ) -> Request | None:
        """Sends source_counts[i] elements to member i, and receives dest_counts[i] from it. The
        blocks follow each other. On a stream the counts are arrays that the GPU reads."""
        to, of = _core.borrow(dest, True), _core.borrow(source, False)
        require_same_type(to, of)
        received, sent = self._counts(dest_counts, to), self._counts(source_counts, of)
        handle = _core.alltoallv(
            self._handle,
            (to.address, received.address, 0),
            (of.address, sent.address, 0),
            to.bits // 8,
            form_of(stream, wait),
            0,
        )
        return _request(handle, to, of, received, sent)


_created: weakref.WeakSet[Team] = weakref.WeakSet()


def end_job() -> None:
    """The next job gives out the same handles again."""
    for team in _created:
        team._handle = 0
    _created.clear()


WORLD = Team._predefined(1)  #: All PEs.
SHARED = Team._predefined(2)  #: Those whose host memory this PE has mapped.
NODE = Team._predefined(3)  #: Those on this machine.
RAIL = Team._predefined(4)  #: Those with this PE's rank on their machines.


def my_pe() -> int:
    return WORLD.my_pe


def n_pes() -> int:
    return WORLD.n_pes


def exchange(
    sends: Sequence[tuple[Any, int]],
    receives: Sequence[tuple[Any, int]],
    *,
    stream: Any = None,
    wait: bool = True,
) -> Request | None:
    """Sends and receives pairs of an array and a PE, at once, so none waits for another."""
    sides = [
        [(_core.borrow(data, writes), pe) for data, pe in side]
        for side, writes in ((sends, False), (receives, True))
    ]
    out, into = ([(data.address, data.nbytes, pe) for data, pe in side] for side in sides)
    return _request(_core.exchange(out, into, form_of(stream, wait), 0), sides)


def send(data: Any, pe: int, *, stream: Any = None, wait: bool = True) -> Request | None:
    """Sends to the matching recv() on that PE. Calls on streams match only each other."""
    return exchange([(data, pe)], [], stream=stream, wait=wait)


def recv(data: Any, pe: int, *, stream: Any = None, wait: bool = True) -> Request | None:
    """Receives the oldest message from that PE, which must have as many bytes."""
    return exchange([], [(data, pe)], stream=stream, wait=wait)
