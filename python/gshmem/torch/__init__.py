"""The "gshmem" backend of torch.distributed. An installed package registers it by itself."""

from _gshmem_torch import register

from ._group import ProcessGroup

__all__ = ["ProcessGroup"]

register()
