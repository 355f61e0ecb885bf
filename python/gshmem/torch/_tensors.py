"""From PyTorch's tensors and operations to the library's. It sees contiguous memory only, so other
tensors pass through copies, and lists of tensors through one flat tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._types import OPS, TYPES

Tensors = list[Tensor]
_Kind = dist.ReduceOp.RedOpType
_OPS = {
    int(getattr(_Kind, theirs)): OPS[ours]
    for theirs, ours in [
        ("SUM", "sum"), ("PREMUL_SUM", "sum"), ("AVG", "avg"), ("PRODUCT", "prod"), ("MIN", "min"),
        ("MAX", "max"), ("BAND", "and"), ("BOR", "or"), ("BXOR", "xor"),
    ]
}  # fmt: skip
_BOOLEAN_OPS = {OPS["sum"]: OPS["max"], OPS["prod"]: OPS["min"]}
_TYPES = {getattr(torch, each.name): each.constant for each in TYPES if each.constant}


class Call:
    """One call's tensors, as the library needs them. `kept` has all that it reads or writes."""

    __slots__ = ("copies", "kept")

    def __init__(self) -> None:
        self.kept: Tensors = []
        self.copies: list[tuple[Tensor, Tensor]] = []

    def source(self, tensor: Tensor) -> int:
        if tensor.layout != torch.strided:
            raise TypeError("the gshmem backend takes dense tensors only")
        self.kept.append(tensor)
        if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
            tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
            self.kept.append(tensor)
        return int(tensor.data_ptr())

    def dest(self, tensor: Tensor) -> int:
        address = self.source(tensor)
        if self.kept[-1] is not tensor:
            self.copies.append((tensor, self.kept[-1]))
        return address

    def joined(self, tensors: Sequence[Tensor]) -> Tensor:
        self.kept += tensors
        return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])

    def sources(self, tensors: Sequence[Tensor]) -> int:
        return self.source(self.joined(tensors))

    def terms(self, tensor: Tensor, op: Any) -> Tensor:
        if int(op.op) != int(_Kind.PREMUL_SUM):
            return tensor
        if not tensor.is_floating_point():
            raise TypeError(f"PREMUL_SUM is for floating-point tensors, not {tensor.dtype}")
        self.kept.append(tensor)
        return (tensor.detach() * op.__getstate__()[1]).to(tensor.dtype)

    def dests(self, tensors: Sequence[Tensor], flat: Tensor | None = None) -> int:
        sizes = [tensor.numel() for tensor in tensors]
        flat = tensors[0].new_empty(sum(sizes)) if flat is None else flat
        self.copies += zip(tensors, flat.split(sizes), strict=True)
        return self.source(flat)

    def finish(self) -> None:
        for dest, source in self.copies:
            dest.detach().copy_(source.view(dest.shape))


def require_blocks(whole: Sequence[Tensor], block: Tensor, count: int) -> None:
    if len(whole) != 1 and (len(whole) != count or any(t.numel() != block.numel() for t in whole)):
        raise ValueError(f"expected {count} tensors of {block.numel()} elements each")
    elements = sum(tensor.numel() for tensor in whole)
    if elements != count * block.numel():
        raise ValueError(f"expected {count} times {block.numel()} elements, not {elements}")
    require_alike(whole, block)


def require_alike(tensors: Sequence[Tensor], model: Tensor) -> None:
    for tensor in tensors:
        if tensor.dtype != model.dtype or tensor.device != model.device:
            raise TypeError(
                f"one tensor is {model.dtype} on {model.device}, "
                f"and another {tensor.dtype} on {tensor.device}"
            )


def reduction_of(tensor: Tensor, op: Any) -> tuple[int, int, int]:
    """The number of elements, the type and the operation."""
    operation = _OPS[int(op.op)]
    if (element := _TYPES.get(tensor.dtype)) is not None:
        return tensor.numel(), element, operation
    if tensor.dtype == torch.bool and operation != OPS["avg"]:
        return tensor.numel(), _TYPES[torch.uint8], _BOOLEAN_OPS.get(operation, operation)
    if tensor.is_complex() and operation in (OPS["sum"], OPS["avg"]):
        return 2 * tensor.numel(), _TYPES[tensor.real.dtype], operation
    raise TypeError(f"the gshmem backend has no {op.op} of {tensor.dtype}")
