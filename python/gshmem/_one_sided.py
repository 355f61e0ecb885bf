"""Put, get, signals and atomics.

The far side of each is a symmetric array, or any contiguous view of one. The near side is any
contiguous array. With `stream`, a call is enqueued there, and its arrays must outlive it.
"""

from __future__ import annotations

import struct
from typing import Any, Literal

from . import _core
from ._types import BLOCKING, form_of, require_same_type, type_of

Comparison = Literal["==", "!=", ">", ">=", "<", "<="]
_COMPARISONS = {"==": 1, "!=": 2, ">": 3, ">=": 4, "<": 5, "<=": 6}
_FORMATS = {
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}


def _pair(dest: Any, source: Any) -> tuple[_core.Buffer, _core.Buffer]:
    to, of = _core.borrow(dest, True), _core.borrow(source, False)
    require_same_type(to, of)
    if to.nbytes != of.nbytes:
        raise ValueError(f"dest has {to.nbytes} bytes, but source {of.nbytes}")
    return to, of


def put(dest: Any, source: Any, pe: int, *, stream: Any = None) -> None:
    """Copies source to dest on that PE. It has arrived after quiet() or barrier()."""
    to, of = _pair(dest, source)
    _core.put(to.address, of.address, to.nbytes, pe, form_of(stream))


def get(dest: Any, source: Any, pe: int, *, stream: Any = None) -> None:
    """Copies source on that PE to dest."""
    to, of = _pair(dest, source)
    _core.get(to.address, of.address, to.nbytes, pe, form_of(stream))


def _signal(signal: Any) -> int:
    word = _core.borrow(signal, True)
    if word.nbytes != 8 or type_of(word).name not in ("uint64", "int64"):
        raise TypeError("a signal is one element of uint64 or int64, such as signals[3]")
    return word.address


def put_signal(
    dest: Any,
    source: Any,
    signal: Any,
    value: int,
    pe: int,
    *,
    add: bool = False,
    stream: Any = None,
) -> None:
    """A put, after which the signal on that PE is set to value, or with `add` raised by it."""
    to, of = _pair(dest, source)
    _core.put_signal(
        to.address, of.address, to.nbytes, _signal(signal), value, add, pe, form_of(stream)
    )


def signal_wait(
    signal: Any, cmp: Comparison, value: int, *, timeout: float | None = None, stream: Any = None
) -> bool:
    """Waits until a signal on this PE compares true. Returns False if `timeout` seconds pass first,
    which does the job no harm."""
    if cmp not in _COMPARISONS:
        raise ValueError(f"{cmp!r} is not one of {', '.join(_COMPARISONS)}")
    if timeout is None:
        _core.signal_wait(_signal(signal), _COMPARISONS[cmp], value, form_of(stream))
        return True
    if stream is not None:
        raise ValueError("a wait on a stream has no timeout but GSHMEM_TIMEOUT")
    return _core.signal_wait_timed(_signal(signal), _COMPARISONS[cmp], value, timeout)


class _Word:
    def __init__(self, array: Any) -> None:
        self.buffer = _core.borrow(array, True)
        self.name, self.width = type_of(self.buffer).name, self.buffer.bits // 8
        if self.name not in _FORMATS or self.buffer.nbytes != self.width:
            raise TypeError(f"an atomic takes one element of {', '.join(_FORMATS)}")

    def bits(self, value: float) -> int:
        try:
            return int.from_bytes(struct.pack("<" + _FORMATS[self.name], value), "little")
        except struct.error:
            raise ValueError(f"{value!r} is no {self.name}") from None

    def spelled(self, op: str) -> str:
        if self.name.startswith("float") and op in ("and", "or", "xor"):
            raise TypeError(f"{op} is for integers")
        return "float_add" if op == "add" and self.name.startswith("float") else op

    def fetch(self, op: str, value: float, expected: float, pe: int) -> Any:
        old = _core.atomic_fetch(
            self.spelled(op),
            self.buffer.address,
            self.width,
            self.bits(value),
            self.bits(expected),
            pe,
        )
        return struct.unpack("<" + _FORMATS[self.name], old.to_bytes(self.width, "little"))[0]

    def update(self, op: str, value: float, pe: int, form: int = BLOCKING) -> None:
        _core.atomic_update(
            self.spelled(op), self.buffer.address, self.width, self.bits(value), pe, form
        )


def atomic_add(word: Any, value: float, pe: int, *, stream: Any = None) -> None:
    """Adds to one element on that PE, such as counters[3]. It has 32 or 64 bits."""
    _Word(word).update("add", value, pe, form_of(stream))


def atomic_set(word: Any, value: float, pe: int, *, stream: Any = None) -> None:
    """Writes one element on that PE."""
    _Word(word).update("set", value, pe, form_of(stream))


def atomic_fetch(word: Any, pe: int) -> Any:
    """Reads one element on that PE."""
    return _Word(word).fetch("fetch", 0, 0, pe)


def atomic_fetch_op(
    word: Any, op: Literal["add", "and", "or", "xor", "swap"], value: float, pe: int
) -> Any:
    """Changes one element on that PE, and returns its old value."""
    if op not in ("add", "and", "or", "xor", "swap"):
        raise ValueError(f"{op!r} is not one of add, and, or, xor, swap")
    return _Word(word).fetch(op, value, 0, pe)


def atomic_compare_swap(word: Any, expected: float, value: float, pe: int) -> Any:
    """Writes one element on that PE if it has the bits of `expected`. Returns its old value."""
    return _Word(word).fetch("compare_swap", value, expected, pe)


def fence() -> None:
    """Keeps later puts and atomics behind earlier ones, for each PE."""
    _core.fence()


def quiet(*, stream: Any = None) -> None:
    """Completes this PE's puts and atomics."""
    _core.quiet(form_of(stream))


def barrier(*, stream: Any = None) -> None:
    """Collective. A quiet(), and then a wait for all PEs."""
    _core.barrier_all(form_of(stream))
