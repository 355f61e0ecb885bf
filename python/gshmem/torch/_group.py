"""A process group on a team."""

from __future__ import annotations

import array
import atexit
import ctypes
from collections.abc import Callable
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _core, _job
from .._requests import Request
from .._teams import Team
from .._types import BLOCKING, REQUEST
from ._tensors import Call, Tensors, reduction_of, require_alike, require_blocks
from ._work import Finished, OnStream, Started, Waiter

_groups: list[ProcessGroup] = []
_owns_job = False


class ProcessGroup(dist.ProcessGroup):
    """Its first instance starts a gshmem job of its ranks, unless the program has started one."""

    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        global _owns_job
        super().__init__(rank, size)
        self._rank, self._size, self._timeout = rank, size, timeout.total_seconds()
        self._waiter = Waiter()
        self._streams: dict[object, torch.cuda.Stream] = {}
        self._name = self._description = ""
        if _core.job_status():
            _job.abort()
        gather = _job.gather_by_store(store, rank, size)
        pes = [
            int(pe)
            for pe in gather(b"%d" % (_core.team_my_pe(1) if _core.is_initialized() else -1))
        ]
        if max(pes) < 0:
            _job.init_by(gather, rank, size)
            _owns_job, pes = True, list(range(size))
        elif min(pes) < 0:
            raise ValueError("the first gshmem group must hold the ranks of all later ones")
        self._pes, self._members = pes, Team(pes, timeout=self._timeout)
        _groups.append(self)

    @property
    def _team(self) -> int:
        return self._members.handle

    def getBackendName(self) -> str:
        return "gshmem"

    def _get_backend(self, device: torch.device) -> Any:
        """PyTorch asks this what else a backend can do, as when it is given a device_id."""
        return SimpleNamespace(supports_splitting=False, supports_coalescing=False)

    # PyTorch keeps these in a C++ backend, which this group does not have.
    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def shutdown(self) -> None:
        global _owns_job
        if self not in _groups:
            return
        _groups.remove(self)
        self._waiter.stop()
        if self._members.handle and not _core.job_status():
            self._members.destroy()
        if _owns_job and not _groups:
            _owns_job = False
            _job.finalize()

    def abort(self) -> None:
        _job.abort()
        self.shutdown()

    def _run(
        self,
        result: Tensors,
        like: Tensor,
        opts: Any,
        start: Callable[[Call, int], int],
        lane: object = None,
    ) -> dist.Work:
        """`start` makes the library's call in the given form."""
        call, is_async = Call(), getattr(opts, "asyncOp", True)
        if like.is_cpu and not is_async:
            start(call, BLOCKING)
            call.finish()
            return Finished(result)
        if like.is_cpu:
            request = Request(start(call, REQUEST), (call, start))
            return Started(result, request, call.finish, self._timeout, self._waiter)
        if not like.is_cuda or like.device.index != _core.gpu_ordinal():
            raise ValueError(
                f"the tensor is on {like.device}, but this rank has GPU {_core.gpu_ordinal()}; "
                "call torch.cuda.set_device before init_process_group"
            )
        stream = current = torch.cuda.current_stream(like.device)
        if is_async:
            stream = self._stream(lane)
            stream.wait_stream(current)
        with torch.cuda.stream(stream):
            start(call, stream.cuda_stream)
            call.finish()
        for tensor in (*call.kept, *result) if is_async else ():
            tensor.record_stream(stream)
        return OnStream(result, stream)

    def _stream(self, lane: object) -> torch.cuda.Stream:
        """Collectives have one per group. Each pipe has one, which all groups share."""
        streams = self._streams if lane is None else _pipe_streams
        if lane not in streams:
            streams[lane] = _new_stream()
        return streams[lane]

    def _reduce(
        self, routine: Any, dest: int, source: int, like: Tensor, opts: Any, form: int
    ) -> int:
        count, element, op = reduction_of(like, opts.reduceOp)
        return int(routine(self._team, dest, source, count, element, op, form, self._timeout))

    def allreduce(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        opts = _options(opts, dist.AllreduceOptions)
        if len(tensors) != 1:
            return self.allreduce_coalesced(tensors, opts)
        (tensor,) = tensors

        def start(call: Call, form: int) -> int:
            dest, terms = call.dest(tensor), call.terms(tensor, opts.reduceOp)
            source = dest if terms is tensor else call.source(terms)
            return self._reduce(_core.reduce, dest, source, tensor, opts, form)

        return self._run(tensors, tensor, opts, start)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        opts = _options(opts, dist.AllreduceCoalescedOptions)
        require_alike(tensors, tensors[0])

        def start(call: Call, form: int) -> int:
            flat = call.terms(call.joined(tensors), opts.reduceOp)
            address = call.dests(tensors, flat)
            return self._reduce(_core.reduce, address, address, flat, opts, form)

        return self._run(tensors, tensors[0], opts, start)

    def reduce(self, tensors: Tensors, opts: Any) -> dist.Work:
        (tensor,) = tensors

        def start(call: Call, form: int) -> int:
            dest = call.dest(
                tensor if opts.rootRank == self._rank else tensor.new_empty(tensor.shape)
            )
            source = call.source(call.terms(tensor, opts.reduceOp))
            return self._reduce(_core.reduce, dest, source, tensor, opts, form)

        return self._run(tensors, tensor, opts, start)

    def broadcast(self, tensors: Tensors, opts: Any = None) -> dist.Work:
        (tensor,), root = tensors, getattr(opts, "rootRank", 0)

        def start(call: Call, form: int) -> int:
            data = call.dest(tensor)
            return _core.broadcast(self._team, data, data, tensor.nbytes, root, form, self._timeout)

        return self._run(tensors, tensor, opts, start)

    def all_gather_single(self, dest: Tensor, source: Tensor, opts: Any = None) -> dist.Work:
        require_blocks([dest], source, self._size)

        def start(call: Call, form: int) -> int:
            to, of = call.dest(dest), call.source(source)
            return _core.fcollect(self._team, to, of, source.nbytes, form, self._timeout)

        return self._run([dest], source, opts, start)

    def allgather(self, dests: list[Tensors], sources: Tensors, opts: Any = None) -> dist.Work:
        (blocks,), (source,) = dests, sources
        if any(block.numel() != blocks[0].numel() for block in blocks):
            return self.alltoall(blocks, [source] * self._size, opts)
        require_blocks(blocks, source, self._size)

        def start(call: Call, form: int) -> int:
            to, of = call.dests(blocks), call.source(source)
            return _core.fcollect(self._team, to, of, source.nbytes, form, self._timeout)

        return self._run(blocks, source, opts, start)

    def allgather_coalesced(
        self, dests: list[Tensors], sources: Tensors, opts: Any = None
    ) -> dist.Work:
        blocks = [block for of_rank in dests for block in of_rank]
        if [block.numel() for block in blocks] != [t.numel() for t in sources] * self._size:
            raise ValueError(f"expected {self._size} lists of tensors like the inputs")
        require_alike(blocks + sources, sources[0])

        def start(call: Call, form: int) -> int:
            to, of, nbytes = (
                call.dests(blocks),
                call.sources(sources),
                sum(t.nbytes for t in sources),
            )
            return _core.fcollect(self._team, to, of, nbytes, form, self._timeout)

        return self._run(blocks, sources[0], opts, start)

    def reduce_scatter_single(self, dest: Tensor, source: Tensor, opts: Any = None) -> dist.Work:
        return self.reduce_scatter([dest], [[source]], opts)

    def reduce_scatter(self, dests: Tensors, sources: list[Tensors], opts: Any = None) -> dist.Work:
        (dest,), (blocks,), opts = dests, sources, _options(opts, dist.ReduceScatterOptions)
        require_blocks(blocks, dest, self._size)

        def start(call: Call, form: int) -> int:
            terms = [call.terms(block, opts.reduceOp) for block in blocks]
            of = call.source(terms[0]) if len(terms) == 1 else call.sources(terms)
            return self._reduce(_core.reduce_scatter, call.dest(dest), of, dest, opts, form)

        return self._run(dests, dest, opts, start)

    def _each(
        self, single: Callable[..., dist.Work], dests: Tensors, sources: Tensors, opts: Any
    ) -> dist.Work:
        works = [single(dest, source, opts) for dest, source in zip(dests, sources, strict=True)]
        for work in works:
            work.wait()
        return Finished(dests) if dests[0].is_cpu else OnStream(dests, torch.cuda.current_stream())

    def all_gather_single_coalesced(
        self, dests: Tensors, sources: Tensors, opts: Any = None
    ) -> dist.Work:
        return self._each(self.all_gather_single, dests, sources, opts)

    def reduce_scatter_single_coalesced(
        self, dests: Tensors, sources: Tensors, opts: Any = None
    ) -> dist.Work:
        return self._each(self.reduce_scatter_single, dests, sources, opts)

    def gather(self, dests: list[Tensors], sources: Tensors, opts: Any) -> dist.Work:
        (source,), blocks = sources, dests[0] if opts.rootRank == self._rank else []
        if opts.rootRank == self._rank:
            require_blocks(blocks, source, self._size)

        def start(call: Call, form: int) -> int:
            to, of = call.dests(blocks) if blocks else 0, call.source(source)
            return _core.gather(
                self._team, to, of, source.nbytes, opts.rootRank, form, self._timeout
            )

        return self._run(blocks, source, opts, start)

    def scatter(self, dests: Tensors, sources: list[Tensors], opts: Any) -> dist.Work:
        (dest,), blocks = dests, sources[0] if opts.rootRank == self._rank else []
        if opts.rootRank == self._rank:
            require_blocks(blocks, dest, self._size)

        def start(call: Call, form: int) -> int:
            to, of = call.dest(dest), call.sources(blocks) if blocks else 0
            return _core.scatter(
                self._team, to, of, dest.nbytes, opts.rootRank, form, self._timeout
            )

        return self._run(dests, dest, opts, start)

    def _alltoallv(
        self, call: Call, addresses: tuple[int, int], counts: list[int], like: Tensor, form: int
    ) -> int:
        """`counts` has those for dest, and then those for source."""
        table = torch.frombuffer(array.array("q", counts), dtype=torch.int64)
        received = call.source(
            table if like.is_cpu else table.pin_memory().to(like.device, non_blocking=True)
        )
        dest, source = (addresses[0], received, 0), (addresses[1], received + 8 * self._size, 0)
        return _core.alltoallv(self._team, dest, source, like.element_size(), form, self._timeout)

    def _counts(self, tensor: Tensor, splits: list[int]) -> list[int]:
        rows = len(tensor)
        splits = splits or [rows // self._size] * self._size
        if len(splits) != self._size or sum(splits) != rows or min(splits) < 0:
            raise ValueError(f"{rows} rows do not split into {splits} for {self._size} ranks")
        return [split * tensor.shape[1:].numel() for split in splits]

    def all_to_all_single(
        self,
        dest: Tensor,
        source: Tensor,
        dest_splits: list[int],
        source_splits: list[int],
        opts: Any = None,
    ) -> dist.Work:
        require_alike([dest], source)
        counts = self._counts(dest, dest_splits) + self._counts(source, source_splits)
        is_even = not dest_splits and not source_splits
        if is_even:
            require_blocks([dest], source, 1)

        def start(call: Call, form: int) -> int:
            aliased = dest.data_ptr() == source.data_ptr()
            to, of = call.dest(dest), call.sources([source]) if aliased else call.source(source)
            if is_even:
                nbytes = source.nbytes // self._size
                return _core.alltoall(self._team, to, of, nbytes, form, self._timeout)
            return self._alltoallv(call, (to, of), counts, source, form)

        return self._run([dest], source, opts, start)

    def alltoall(self, dests: Tensors, sources: Tensors, opts: Any = None) -> dist.Work:
        if len(dests) != self._size or len(sources) != self._size:
            raise ValueError(f"expected two lists of {self._size} tensors")
        require_alike(dests + sources, sources[0])
        counts = [tensor.numel() for tensor in dests + sources]

        def start(call: Call, form: int) -> int:
            addresses = call.dests(dests), call.sources(sources)
            return self._alltoallv(call, addresses, counts, sources[0], form)

        return self._run(dests, sources[0], opts, start)

    def barrier(self, opts: Any = None) -> dist.Work:
        if torch.cuda.is_initialized():  # as NCCL's does, it follows this rank's work on the GPU
            for stream in (torch.cuda.current_stream(), *self._streams.values()):
                stream.synchronize()
        return self._run(
            [], _ON_CPU, opts, lambda _, form: _core.sync(self._team, form, self._timeout)
        )

    def _pass(self, tensors: Tensors, rank: int, sends: bool) -> dist.Work:
        (tensor,) = tensors
        if not 0 <= rank < self._size:
            raise ValueError(f"rank {rank} is not in this group of {self._size}")

        def start(call: Call, form: int) -> int:
            message = [
                ((call.source if sends else call.dest)(tensor), tensor.nbytes, self._pes[rank])
            ]
            out, into = (message, []) if sends else ([], message)
            return _core.exchange(out, into, form, self._timeout)

        return self._run(tensors, tensor, None, start, lane=(self._pes[rank], sends))

    def send(self, tensors: Tensors, rank: int, tag: int) -> dist.Work:
        _refuse_tag(tag)
        return self._pass(tensors, rank, True)

    def recv(self, tensors: Tensors, rank: int, tag: int) -> dist.Work:
        _refuse_tag(tag)
        return self._pass(tensors, rank, False)

    def recv_anysource(self, tensors: Tensors, tag: int) -> dist.Work:
        raise NotImplementedError("the gshmem backend needs the source of a receive")

    # Their names before PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single


_ON_CPU = torch.empty(0, device="cpu")
_pipe_streams: dict[object, torch.cuda.Stream] = {}


def _new_stream() -> torch.cuda.Stream:
    """PyTorch's come from a small pool, so a receive might share one with the send it awaits."""
    driver, handle, non_blocking = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), 1
    torch.cuda.current_stream(_core.gpu_ordinal()).query()  # makes the context current
    if status := driver.cuStreamCreateWithPriority(ctypes.byref(handle), non_blocking, -1):
        raise RuntimeError(f"cuStreamCreateWithPriority has failed with status {status}")
    return torch.cuda.ExternalStream(handle.value, _core.gpu_ordinal())


def _refuse_tag(tag: int) -> None:
    """Ignoring it, as NCCL does, would swap the messages of a program that was written for gloo."""
    if tag != 0:
        raise NotImplementedError("the gshmem backend has no tags; messages match in their order")


def _options(given: Any, kind: Callable[[], Any]) -> Any:
    """A group's methods also take nothing, or only an operation."""
    if hasattr(given, "reduceOp"):
        return given
    options = kind()
    options.reduceOp = dist.ReduceOp.SUM if given is None else given
    return options


@atexit.register
def _stop_waiters() -> None:
    """After a failure they are busy failing futures, and a daemon thread that is inside PyTorch as
    the interpreter ends would abort the process."""
    for group in _groups if _core.job_status() else ():
        group._waiter.stop()
