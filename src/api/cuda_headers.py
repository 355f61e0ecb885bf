"""Writes the routines for the two passes of a CUDA compiler; see include/gshmem/cuda_api.h.

Every CUDA file of every program parses these, so their form is chosen for compile time, which
scripts/device-cost reports.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from headers import (
    forwarding,
    overload_definitions,
    overloads,
    per_thread_streams,
    signature,
    spelled,
    symbol,
)
from routine_numbers import RoutineNumbers
from routines import Routine, fill

DEVICE_GROUPS = {
    "team": "gshmemi::team_group({call}, team)",
    "world": "gshmemi::world_group({call})",
    "set": "gshmemi::active_set({call}, PE_start, logPE_stride, PE_size, pSync)",
}


@dataclass(frozen=True)
class Function:
    """A routine in one scope, or an overload that stands for one."""

    routine: Routine
    name: str
    space: str = ""  # where it can be called
    body: str = ""  # in kernels
    host_symbol: str = ""
    linkage: str = "GSHMEMI_LINKAGE"

    @property
    def is_costly(self) -> bool:
        """Whether its body instantiates much code for this type and operator alone."""
        return self.routine.device.startswith("reduce<")


def device_body(routine: Routine, scope: str, number: int) -> str:
    expression = fill(
        routine.device,
        group=DEVICE_GROUPS.get(routine.group, ""),
        pe="gshmemi::ctx_pe({call}, ctx, pe)" if routine.has_ctx else "pe",
        ctx="ctx" if routine.has_ctx else "GSHMEM_CTX_DEFAULT",
        scope=f"gshmemi::{scope}_scope",
    )
    unused = "".join(f"(void){parameter}; " for parameter in routine.unused)
    keyword = "" if routine.result.endswith("void") else "return "
    return f"{unused}{keyword}gshmemi::{fill(expression, call=str(number))};"


def _kernel_functions(routines: list[Routine], numbers: RoutineNumbers) -> Iterator[Function]:
    by_name: dict[str, Function] = {}
    for routine, scope in ((each, scope) for each in routines for scope in each.scopes):
        name = symbol(routine, "gshmem") + ("" if scope == "thread" else f"_{scope}")
        body = device_body(routine, scope, numbers.call(routine, scope))
        if scope == "thread":
            by_name[name] = Function(routine, name, "GSHMEMI_ANYWHERE", body, name)
        else:
            # The host cannot call it, but may hold its address, which must link.
            by_name[name] = Function(routine, name, "GSHMEMI_IN_KERNELS", body, "abort")
    yield from by_name.values()
    for name, member in overloads(routines):
        if member.device:
            typed = by_name[symbol(member, "gshmem")]
            # To name a deferred routine would have it compiled.
            body = typed.body if typed.is_costly else forwarding(member, "gshmem")
            yield replace(typed, name=f"gshmem_{name}", body=body, linkage='"C++"')


def _with_linkage(
    functions: Iterable[Function],
    write: Callable[[list[Function], str], Iterable[str]],
    family: str = "gshmemi",
) -> Iterator[str]:
    """Calls `write` for the functions of each linkage, with a prefix for their types' names."""
    for number, (linkage, members) in enumerate(groupby(functions, lambda f: f.linkage)):
        yield f"extern {linkage} {{"
        yield from write(list(members), f"{family}_type{number}_")
        yield "}"


def declarations(
    functions: Iterable[Function],
    type_prefix: str,
    specifiers: str = "",
    declarator: Callable[[Function], str] = lambda function: function.name,
) -> Iterator[str]:
    """Those of one type share a typedef, so that its parameters are parsed once."""
    alike: dict[tuple[str, str], list[Function]] = {}
    for function in functions:
        key = (signature(function.routine, "gshmem", ""), function.space)
        alike.setdefault(key, []).append(function)
    for number, members in enumerate(alike.values()):
        routine, name = members[0].routine, f"{type_prefix}{number}"
        # An attribute belongs to the function, not to its type.
        result = routine.result.removeprefix("GSHMEMI_NORETURN ")
        words = [specifiers, members[0].space, routine.result.removesuffix(result).strip(), name]
        yield f"typedef {signature(replace(routine, result=result), 'gshmem', name)};"
        yield " ".join(filter(None, words))
        # One on a line, since a compiler's error quotes the line.
        yield ",\n".join(f"    {declarator(member)}" for member in members) + ";"


def _host_only(routines: list[Routine]) -> Iterator[str]:
    functions = [Function(r, symbol(r, "gshmem")) for r in routines if not r.device]
    yield '#pragma GCC visibility push(default)\nextern "C" {'
    yield from declarations(functions, "gshmemi_host_type")
    yield "}\n#pragma GCC visibility pop"
    members = [(name, member) for name, member in overloads(routines) if not member.device]
    yield from overload_definitions(members, "gshmem")
    yield from per_thread_streams(routines)


def _definition(function: Function) -> str:
    declaration = signature(function.routine, "gshmem", function.name)
    return f"{function.space} {declaration} {{ {function.body} }}"


def _deferred_definitions(functions: list[Function], family: str) -> Iterator[str]:
    """A friend that a class template defines is an ordinary function, but is compiled only if it
    is used. That costs more than a short body does, and far less than a costly one."""
    yield from _with_linkage(
        functions, lambda members, prefix: declarations(members, prefix, "GSHMEMI_DEFINED"), family
    )
    yield 'extern "C++" {'
    yield f"template <class> struct {family}_deferred {{"
    yield from (f"friend {_definition(function)}" for function in functions)
    yield f"}};\nstruct {family}_instantiated : {family}_deferred<void> {{}};\n}}"


def device_definitions(functions: list[Function], family: str) -> Iterator[str]:
    """`family` begins the names of the types that this makes up."""
    # These go first: for each friend, nvcc walks the functions that the namespace already has.
    costly = [function for function in functions if function.is_costly]
    if not costly:
        raise SystemExit("no routine is_costly any more; every CUDA file would compile them all")
    yield from _deferred_definitions(costly, family)
    yield from _with_linkage(
        (function for function in functions if not function.is_costly),
        lambda members, _: (f"GSHMEMI_DEFINED {_definition(member)}" for member in members),
    )


def device_pass_header(routines: list[Routine], numbers: RoutineNumbers) -> Iterator[str]:
    routines = spelled(routines, "gshmem")
    yield "#ifndef __CUDACC_RTC__"
    yield from _host_only(routines)
    yield "#endif\n"
    yield from device_definitions(list(_kernel_functions(routines, numbers)), "gshmemi")


def in_library(function: Function) -> str:
    return f'{function.name} __asm__("{function.host_symbol}")'


def host_pass_header(routines: list[Routine], numbers: RoutineNumbers) -> Iterator[str]:
    routines = spelled(routines, "gshmem")
    yield from _host_only(routines)
    yield "\n#pragma GCC visibility push(default)"
    yield from _with_linkage(
        _kernel_functions(routines, numbers),
        lambda members, prefix: declarations(members, prefix, "GSHMEMI_VARIANT", in_library),
    )
    yield "#pragma GCC visibility pop"
