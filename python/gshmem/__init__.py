"""Symmetric arrays, one-sided communication and collectives, on CPUs and GPUs."""

from . import nvrtc
from ._arrays import Array, empty, reclaim, zeros
from ._core import RELEASE as __version__
from ._errors import Error, InvalidArgument, JobFailed, Timeout
from ._job import abort, finalize, has_failed, has_gpu, init, is_initialized, set_timeout
from ._one_sided import (
    atomic_add,
    atomic_compare_swap,
    atomic_fetch,
    atomic_fetch_op,
    atomic_set,
    barrier,
    fence,
    get,
    put,
    put_signal,
    quiet,
    signal_wait,
)
from ._requests import Request
from ._teams import NODE, RAIL, SHARED, WORLD, Team, exchange, my_pe, n_pes, recv, send

__all__ = [
    "NODE",
    "RAIL",
    "SHARED",
    "WORLD",
    "Array",
    "Error",
    "InvalidArgument",
    "JobFailed",
    "Request",
    "Team",
    "Timeout",
    "__version__",
    "abort",
    "atomic_add",
    "atomic_compare_swap",
    "atomic_fetch",
    "atomic_fetch_op",
    "atomic_set",
    "barrier",
    "empty",
    "exchange",
    "fence",
    "finalize",
    "get",
    "has_failed",
    "has_gpu",
    "init",
    "is_initialized",
    "my_pe",
    "n_pes",
    "nvrtc",
    "put",
    "put_signal",
    "quiet",
    "reclaim",
    "recv",
    "send",
    "set_timeout",
    "signal_wait",
    "zeros",
]
