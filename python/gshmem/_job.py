"""Starting and ending a job."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _arrays, _core, _requests, _teams


def gather_by_store(store: Any, rank: int, size: int) -> Callable[[bytes], list[bytes]]:
    """An allgather through one of PyTorch's stores, which may still hold an earlier job's keys."""
    prefix = f"gshmem/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{size}"

    def gather(mine: bytes) -> list[bytes]:
        turn = store.add(f"{prefix}/turns/{rank}", 1)
        store.set(f"{prefix}/{turn}/{rank}", mine)
        return [store.get(f"{prefix}/{turn}/{other}") for other in range(size)]

    return gather


def init_by(gather: Callable[[bytes], list[bytes]], rank: int, size: int) -> None:
    _core.init_with_allgather(rank, size, lambda mine: b"".join(gather(mine)))


def _init_under_torch() -> None:
    import torch.distributed as dist

    if dist.is_initialized():
        store = dist.distributed_c10d._get_default_store()
        rank, size = dist.get_rank(), dist.get_world_size()
    else:
        store, rank, size = next(dist.rendezvous("env://"))
    init_by(gather_by_store(store, rank, size), rank, size)


def init(comm: Any = None) -> None:
    """Collective. Joins the job, and attaches a GPU if it has them. In a job it does nothing.

    The PEs are the ranks of `comm`, an mpi4py communicator. Without one, they are the first of:
    MPI's world if mpi4py has started it; PyTorch's world, as under torchrun; the processes of
    oshrun, prterun or srun; this process alone.
    """
    if _core.job_status():
        abort()
    if _core.is_initialized():
        return
    mpi, dist = sys.modules.get("mpi4py.MPI"), sys.modules.get("torch.distributed")
    under_torch = {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys() or (
        dist and dist.is_available() and dist.is_initialized()
    )
    if comm is None and mpi and mpi.Is_initialized() and not mpi.Is_finalized():
        # Under torchrun, each process that imports mpi4py is a world of its own.
        comm = mpi.COMM_WORLD if mpi.COMM_WORLD.size > 1 or not under_torch else None
    if comm is not None:
        init_by(comm.allgather, comm.rank, comm.size)
    elif under_torch:
        _init_under_torch()
    else:
        _core.init()


def finalize() -> None:
    """Collective. Leaves the job, as the end of the program does too. Arrays stay readable and
    writable. In a job that has failed, this is abort()."""
    if not _core.is_initialized():
        return
    if _core.job_status() or _core.fail_interrupted_call():
        return abort()
    _arrays.end_job()
    _teams.end_job()
    _core.finalize()
    _requests.unfinished.clear()


def abort() -> None:
    """Fails the job and leaves it, without waiting for any PE. init() may then start another.
    In a signal handler that has interrupted a call, it makes that call raise JobFailed instead."""
    if _core.fail_interrupted_call():
        return
    _core.cancel_calls()
    _arrays.end_job()
    _teams.end_job()
    _core.abort()
    _requests.unfinished.clear()


def is_initialized() -> bool:
    return _core.is_initialized()


def has_failed() -> bool:
    """Whether a PE has died or given up, so that every call raises JobFailed."""
    return _core.job_status() != 0


def has_gpu() -> bool:
    return _core.has_gpu()


def set_timeout(seconds: float | None) -> None:
    """Makes this thread's waits raise Timeout after so long. None restores GSHMEM_TIMEOUT."""
    _core.set_timeout(seconds or 0)


@atexit.register
def _before_interpreter_ends() -> None:
    """The library finalizes later, at exit. Until then it may use the requests' buffers."""
    _core.hold_other_threads()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(_requests.unfinished)))
