"""Symmetric arrays.

Freeing is collective, and garbage collection is not. So a block only becomes unused when its last
view dies, and collective calls free the blocks that are unused on every PE.
"""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Sequence
from typing import Any, Literal

from . import _core
from ._types import BLOCKING, BY_NAME, OPS, Type, type_named

_WORLD = 1
Device = Literal["cpu", "cuda"]


class _Block:
    """Every view of a block's memory holds one of these."""


# This job's blocks in the order of their allocation, which is the same on all PEs.
_blocks: dict[int, weakref.ref[_Block]] = {}


class Array:
    """Memory with the same place on every PE. Compute on it through another library's view:
    numpy.from_dlpack(array), torch.from_dlpack(array) or cupy.from_dlpack(array)."""

    def __init__(
        self, block: _Block, address: int, shape: tuple[int, ...], element: Type, gpu: int
    ) -> None:
        self._block, self._element, self._gpu = block, element, gpu
        self._view = _core.lend(address, shape, element.code, element.bits, gpu, block)
        self.address = address  #: For kernels.
        self.shape = shape

    @property
    def dtype(self) -> str:
        return self._element.name

    @property
    def device(self) -> Device:
        return "cpu" if self._gpu < 0 else "cuda"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._element.bits // 8

    def _at(self, address: int, shape: tuple[int, ...]) -> Array:
        return Array(self._block, address, shape, self._element, self._gpu)

    def peer(self, pe: int) -> Array | None:
        """A view of that PE's copy, or None if this PE has not mapped it."""
        pes = _core.team_n_pes(_WORLD)
        if not 0 <= pe < pes:
            raise ValueError(f"PE {pe} does not exist; use 0 to {pes - 1}")
        if all(block() is not self._block for block in _blocks.values()):
            raise ValueError("this array's job has ended")
        address = _core.ptr(self.address, pe)
        return self._at(address, self.shape) if address else None

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("the array has no axis")
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> Array:
        """A part along the first axis."""
        rows = range(len(self))[index]
        row_bytes = math.prod(self.shape[1:]) * self._element.bits // 8
        if isinstance(rows, int):
            return self._at(self.address + rows * row_bytes, self.shape[1:])
        if rows.step != 1:
            raise ValueError("a part of a symmetric array has no step")
        return self._at(self.address + rows.start * row_bytes, (len(rows), *self.shape[1:]))

    def __dlpack__(self, **options: Any) -> Any:
        options.pop("stream", None)  # the program orders its own streams
        return self._view.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0) if self._gpu < 0 else (2, self._gpu)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        view = numpy.from_dlpack(self)
        return numpy.array(view, dtype) if copy else numpy.asarray(view, dtype)

    def __repr__(self) -> str:
        return f"gshmem.Array(shape={self.shape}, dtype={self.dtype!r}, device={self.device!r})"


def reclaim() -> int:
    """Collective. Frees the arrays of which no PE has a view left, and returns their number.
    empty() and zeros() do this too."""
    if not _blocks:
        return 0
    unused = bytearray(block() is None for block in _blocks.values())
    flags = _core.borrow(unused, True)
    uint8 = BY_NAME["uint8"].constant
    _core.reduce(_WORLD, flags.address, flags.address, len(unused), uint8, OPS["and"], BLOCKING, 0)
    freed = [address for address, is_unused in zip(_blocks, unused, strict=True) if is_unused]
    for address in freed:
        del _blocks[address]
        _core.free(address)
    return len(freed)


def _allocate(shape: int | Sequence[int], dtype: object, device: object, zeroed: bool) -> Array:
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"the shape {extents} has a negative extent")
    element = type_named(dtype)
    if device is not None and str(device) not in ("cpu", "cuda", f"cuda:{_core.gpu_ordinal()}"):
        raise ValueError(f"the device is {device!r}; use 'cpu', or 'cuda' for this PE's GPU")
    on_gpu = _core.has_gpu() if device is None else str(device) != "cpu"
    if on_gpu and not _core.has_gpu():
        raise ValueError("this job has no GPU; use device='cpu'")
    reclaim()
    nbytes = math.prod(extents) * element.bits // 8
    address = _core.allocate(max(nbytes, 1), on_gpu, zeroed) if nbytes < 2**63 else 0
    if not address:
        raise MemoryError(f"the symmetric heap cannot hold {nbytes} more bytes")
    block = _Block()
    _blocks[address] = weakref.ref(block)
    return Array(block, address, extents, element, _core.gpu_ordinal() if on_gpu else -1)


def empty(
    shape: int | Sequence[int], dtype: object = "float32", device: Device | None = None
) -> Array:
    """Collective. A symmetric array: on the GPU if the job has them, unless device is "cpu".
    dtype is a name such as "bfloat16", or a dtype of NumPy, PyTorch or CuPy."""
    return _allocate(shape, dtype, device, False)


def zeros(
    shape: int | Sequence[int], dtype: object = "float32", device: Device | None = None
) -> Array:
    """As empty(), filled with zeros."""
    return _allocate(shape, dtype, device, True)


def end_job() -> None:
    """Before finalize or abort, which would unmap the memory under any view that is left."""
    if any(block() for block in _blocks.values()):
        _core.keep_heaps()
    _blocks.clear()
