"""PyTorch calls this as it is imported. It is outside the package, so that programs that do not ask
for the backend never load the library."""

from typing import Any


def _create(options: Any, _backend_options: Any) -> Any:
    from gshmem.torch import ProcessGroup

    return ProcessGroup(options.store, options.group_rank, options.group_size, options.timeout)


def register() -> None:
    import torch.distributed as dist

    if dist.is_available() and not hasattr(dist.Backend, "GSHMEM"):
        dist.Backend.register_backend("gshmem", _create, extended_api=True, devices=["cpu", "cuda"])
