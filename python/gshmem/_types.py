"""Element types, operations and streams, from any library's spelling of them."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _core

# The forms of a call that are not streams; see core/calls.h.
BLOCKING = -1
REQUEST = -2


class Type(NamedTuple):
    name: str
    code: int  # DLPack's
    bits: int
    constant: int  # such as GSHMEM_FLOAT, or 0 if there is no reduction
    in_c: str


TYPES = [
    *(Type(f"int{8 << i}", 0, 8 << i, 1 + i, f"int{8 << i}") for i in range(4)),
    *(Type(f"uint{8 << i}", 1, 8 << i, 5 + i, f"uint{8 << i}") for i in range(4)),
    Type("float32", 2, 32, 9, "float"),
    Type("float64", 2, 64, 10, "double"),
    Type("float16", 2, 16, 11, "half"),
    Type("bfloat16", 4, 16, 12, "bfloat16"),
    Type("float8_e4m3fn", 10, 8, 13, "e4m3"),
    Type("float8_e5m2", 12, 8, 14, "e5m2"),
    Type("bool", 6, 8, 0, ""),
    Type("complex64", 5, 64, 0, ""),
    Type("complex128", 5, 128, 0, ""),
]
BY_NAME = {each.name: each for each in TYPES}
_BY_DLPACK = {(each.code, each.bits): each for each in TYPES}
_BUILTINS: dict[object, str] = {int: "int64", float: "float64", complex: "complex128"}

OPS = dict(
    zip(["and", "or", "xor", "max", "min", "sum", "prod", "avg"], range(101, 109), strict=True)
)


def type_named(dtype: object) -> Type:
    name = _BUILTINS.get(dtype) or getattr(dtype, "__name__", None) or str(dtype)
    if found := BY_NAME.get(name.removeprefix("torch.")):
        return found
    raise TypeError(f"gshmem has no dtype {dtype!r}; use one of {', '.join(BY_NAME)}")


def type_of(buffer: _core.Buffer) -> Type:
    if found := _BY_DLPACK.get((buffer.code, buffer.bits)):
        return found
    raise TypeError(f"gshmem cannot compute on DLPack's type {buffer.code} of {buffer.bits} bits")


def require_same_type(dest: _core.Buffer, source: _core.Buffer) -> None:
    if (dest.code, dest.bits) != (source.code, source.bits):
        raise TypeError(f"dest holds {type_of(dest).name}, but source {type_of(source).name}")


def form_of(stream: Any, wait: bool = True) -> int:
    if stream is None:
        return BLOCKING if wait else REQUEST
    if not wait:
        raise ValueError("a call on a stream never waits; leave out wait=False")
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"{stream!r} is not a stream of PyTorch, CuPy or cuda.core, or a handle")
    return handle
