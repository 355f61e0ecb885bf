"""For kernels that NVRTC compiles at run time, as cuda.core and CuPy have it do."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import _core


def include_dir() -> str:
    """The folder of gshmem.h."""
    return str(Path(_core.__file__).parent / "include")


def options() -> tuple[str, ...]:
    """NVRTC's options for a source that includes gshmem.h."""
    return (f"-I{include_dir()}", "--std=c++17")


def init_module(module: Any) -> None:
    """Gives a loaded module the job's state. Call it after init(), before the first launch.

    It takes cuda.core's ObjectCode, CuPy's RawModule, or the value of a CUmodule.
    """
    if hasattr(module, "get_kernel"):
        _core.module_init(_module_of_library(int(module.handle)))
    else:
        _core.module_init(module if isinstance(module, int) else module.module.ptr)


def _module_of_library(library: int) -> int:
    from cuda.bindings import driver

    status, module = driver.cuLibraryGetModule(driver.CUlibrary(library))
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"cuLibraryGetModule gave {status!r}; is this PE's GPU current?")
    return int(module)
