"""Writes NVSHMEM's typed names as macros. include/gshmem/compat/ has the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator

from routines import Routine

# By table, the routines that NVSHMEM has too, with the same parameters but for the team's type.
SHARED = {
    "rma": r"(\w+_)?(i?put|i?get|p|g)(\d+|mem)?(_nbi)?",
    "signals": r".*put.*|signal_(fetch|wait_until)",
    "atomics": r"(?!.*_nbi).*",
    "waits": r".*",
    "ordering": r"fence|quiet",
    "collectives": r"\w+_(all|sync|reduce)|(\w+_)?(broadcast|fcollect|alltoall)(mem)?",
}
# These also attach a GPU, so they are written by hand.
BY_HAND = ("barrier_all", "barrier_all_on_stream", "sync_all", "sync_all_on_stream")
QUEUE_PAIR_FORMS = r"[a-z0-9]+_(p|g|(put|get|put_signal)(_nbi)?)|fence|quiet"


def _is_shared(routine: Routine) -> bool:
    if routine.has_ctx or routine.table not in SHARED:
        return False
    if routine.element and not routine.element.on_device:
        return False
    return bool(re.fullmatch(SHARED[routine.table], routine.name.removesuffix("_on_stream")))


def _forms(routine: Routine) -> list[str]:
    return [routine.name + ("" if scope == "thread" else f"_{scope}") for scope in routine.scopes]


def _definition(routine: Routine, form: str) -> str:
    is_extension = routine.on_stream or form != routine.name
    name = f"nvshmem{'x' if is_extension else ''}_{form}"
    # NVSHMEM ends the job where gshmem returns a status, so its programs do not look at one.
    if routine.group == "team":
        rest = len(routine.parameters) > 1
        call = f"gshmem_{form}(gshmemi_nv_handle(team){', __VA_ARGS__' if rest else ''})"
        return f"#define {name}(team{', ...' if rest else ''}) gshmemi_nv_checked({call})"
    if routine.on_stream:
        return f"#define {name}(...) gshmemi_nv_require(gshmem_{form}(__VA_ARGS__))"
    # NVSHMEM's g is no acquire, and its programs gather with it.
    return f"#define {name} gshmem_{form}{'_relaxed' if form.endswith('_g') else ''}"


def _relatives(routine: Routine, form: str) -> Iterator[str]:
    """NVSHMEM's variations on a routine that gshmem does not have."""
    if routine.name.endswith("_g"):
        value = f"(gshmemi_nv_await_stream(stream), gshmem_{form}(source, pe))"
        yield f"#define nvshmemx_{form}_on_stream(source, pe, stream) {value}"
    if "_reduce" in form:
        prefix = "nvshmem" if form.endswith("_reduce") else "nvshmemx"
        name = f"{prefix}_{form.replace('_reduce', '_reducescatter')}"
        yield f"#define {name} GSHMEMI_NV_NO_REDUCESCATTER"
    if re.fullmatch(QUEUE_PAIR_FORMS, routine.name):
        yield f"#define nvshmemx_qp_{form} GSHMEMI_NV_NO_QUEUE_PAIRS"


def nvshmem_header(routines: list[Routine]) -> Iterator[str]:
    for routine in filter(_is_shared, routines):
        for form in _forms(routine) or [routine.name]:
            if form not in BY_HAND:
                yield _definition(routine, form)
            yield from _relatives(routine, form)
