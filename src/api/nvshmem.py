"""Writes NVSHMEM's functions. Most derive from gshmem's routines, and nvshmem.ini has the rest.

include/gshmem/compat/nvshmem.h says which of the headers is read when.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cuda_headers import Function, declarations, device_body, device_definitions, in_library
from headers import signature
from routine_numbers import RoutineNumbers
from routines import FOLDER, Routine, fill, read_ini

# By table, the routines that NVSHMEM has too.
SHARED = {
    "setup": r"query_thread|global_exit|my_pe|n_pes|ptr",
    "memory": r"free",
    "teams": r"team_(my_pe|n_pes|translate_pe|destroy)",
    "rma": r"(\w+_)?(i?put|i?get|p)(\d+|mem)?(_nbi)?",
    "signals": r".*put.*|signal_(fetch|wait_until)",
    "atomics": r"(?!.*_nbi).*",
    "waits": r".*",
    "ordering": r"fence|quiet",
    "collectives": r"\w+_(all|sync|reduce)|(\w+_)?(broadcast|fcollect|alltoall)(mem)?",
    # NVSHMEM's g is no acquire, and its programs gather with it.
    "extensions": r"\w+_(g_relaxed|atomic_(add|fetch_add|fetch|set|swap))",
    "more_collectives": r"(?!.*avg)\w+_reduce_scatter",
}
SPELLINGS = {"_g_relaxed": "_g", "_reduce_scatter": "_reducescatter"}
WITH_QUEUE_PAIR = r"[a-z0-9]+_(p|g|(put|get|put_signal)(_nbi)?)"
# Programs often choose their GPU after init, so these attach it, as NVSHMEM's do.
ATTACHING = r"(barrier|sync)_all(_on_stream)?"
# gshmem/compat has its own versions of these, which also take a PE's private memory.
TAKES_PRIVATE = (
    r"gshmemi::(put|get|put_signal|strided|update|fetch|load_unordered"
    r"|wait_until|wait_for_signal|test|fetch_signal|await_all|await_any|await_some)\b"
)
TRANSFER = r"(?:[a-z0-9]+_)?(put|get)(\d+|mem)?(_signal)?(?:_nbi)?(?:_on_stream)?"
# For nvshmem_tile.cuh.
CALLS = {"IBPUT": "ibput8", "IBGET": "ibget8", "SYNC": "team_sync"}


@dataclass(frozen=True)
class Entry:
    function: Function  # its body is for kernels, and empty if they cannot call it
    host: str  # empty if the host cannot

    @property
    def declaration(self) -> str:
        return signature(self.function.routine, "nvshmem", self.function.name)


def _entry(routine: Routine, name: str, host: str, device: str) -> Entry:
    space = "GSHMEMI_ANYWHERE" if host else "GSHMEMI_IN_KERNELS"
    return Entry(Function(routine, name, space, device, name if host else "abort"), host)


def _with_result(statements: str, result: str) -> str:
    *first, last = statements.split("; ")
    return "; ".join([*first, last if result.endswith("void") else f"return {last}"]) + ";"


def _converted(code: str) -> str:
    """With NVSHMEM's teams and comparisons turned into gshmem's."""
    code = re.sub(r"\b((src_|dest_)?team)\b", r"gshmemi_nv_handle(\1)", code)
    return re.sub(r"\bcmp\b", "gshmemi_nv_comparison(cmp)", code)


def _is_shared(routine: Routine) -> bool:
    if routine.has_ctx or routine.table not in SHARED:
        return False
    if routine.element and not routine.element.on_device:
        return False
    return bool(re.fullmatch(SHARED[routine.table], routine.name.removesuffix("_on_stream")))


def _private_transfer(routine: Routine, name: str) -> str:
    """Statements that end the call if its remote side is this PE's private memory."""
    size = f"sizeof({routine.element.c})" if routine.element else "1"
    if routine.name.endswith("_p"):
        return f"if (gshmemi_nv_copy_privately(dest, dest, &value, 1, {size}, pe)) return; "
    if routine.name.endswith("_g_relaxed"):
        copy = f"gshmemi_nv_copy_privately(source, &value, source, 1, {size}, pe)"
        return f"{routine.result} value; if ({copy}) return value; "
    found = re.fullmatch(TRANSFER, routine.name)
    if not found:
        return ""
    if found[2] and found[2].isdigit():
        size = str(int(found[2]) // 8)
    sides = f"{'dest' if found[1] == 'put' else 'source'}, dest, source, nelems, {size}, pe"
    copy = f"gshmemi_nv_copy_privately({sides})"
    if routine.on_stream:
        copy = f'gshmemi_nv_enqueue_privately("{name}", {sides}, stream)'
    return f"if ({copy}) {'nelems = 0' if found[3] else 'return'}; "


def _host_body(routine: Routine, name: str, result: str) -> str:
    call = f"gshmem_{routine.name}({_converted(', '.join(routine.arguments))})"
    if routine.on_stream or routine.group == "team":
        call = f"gshmemi_nv_checked({call})"
    attach = f'gshmemi_nv_attach_gpu("{name}"); ' if re.fullmatch(ATTACHING, routine.name) else ""
    return attach + _private_transfer(routine, name) + _with_result(call, result)


def _derived(routine: Routine, numbers: RoutineNumbers) -> Iterator[Entry]:
    plain = routine.name
    for ours, theirs in SPELLINGS.items():
        plain = plain.replace(ours, theirs)
    adds_floats = routine.table == "extensions" and "_add" in plain
    prefix = "nvshmemx" if routine.on_stream or adds_floats else "nvshmem"
    result = "void" if routine.on_stream and routine.group != "team" else routine.result
    typed = replace(routine, result=result)
    for scope in routine.scopes or ["thread"]:
        form = plain if scope == "thread" else f"{plain}_{scope}"
        name = f"{prefix if scope == 'thread' else 'nvshmemx'}_{form}"
        device = ""
        if routine.device:
            device = _converted(device_body(routine, scope, numbers.call(routine, scope)))
            device = re.sub(TAKES_PRIVATE, r"gshmemi::nvshmem::\1", device)
        host = _host_body(routine, name, result) if scope == "thread" else ""
        yield _entry(typed, name, host, device)
        if re.fullmatch(WITH_QUEUE_PAIR, plain):
            parameters = (*routine.parameters, "nvshmemx_qp_handle_t qp")
            with_handle = replace(typed, parameters=parameters)
            yield _entry(with_handle, f"nvshmemx_qp_{form}", "", f"(void)qp; {device}")
    if plain.endswith("_g"):
        # It returns the value that it reads after the stream's earlier work.
        name = f"nvshmemx_{plain}_on_stream"
        streamed = replace(typed, parameters=(*routine.parameters, "struct CUstream_st *stream"))
        wait = f'gshmemi_nv_await_stream("{name}", stream); '
        yield _entry(streamed, name, wait + _host_body(routine, name, result), "")


def _written(name: str, row: dict[str, str], numbers: RoutineNumbers) -> Iterator[Entry]:
    result, _, parameters = row["proto"].removesuffix(")").partition(" (")
    listed = () if parameters == "void" else tuple(parameters.split(", "))
    routine = Routine("nvshmem", name, "", result, listed, "", "", (), "", "", (), None, "")
    host, device = (row.get(side, row.get("both", "")) for side in ("host", "device"))
    host = host and _with_result(fill(host, call=f'"{name}"'), result)
    device = device and "using namespace gshmemi; " + _with_result(device, result)
    for scope in [row.get("scope", "thread"), *row.get("forms", "").split()]:
        body = fill(device, scope=f"{scope}_scope")
        for called in re.findall(r"\{call:(\w+)\}", body):
            body = body.replace(f"{{call:{called}}}", str(numbers.call_of(called, scope)))
        if scope in row.get("forms", "").split():
            yield _entry(routine, re.sub(r"^nvshmemx?", "nvshmemx", name) + f"_{scope}", "", body)
        else:
            yield _entry(routine, name, host, body)


def _prototypes(entries: list[Entry]) -> Iterator[str]:
    yield '#pragma GCC visibility push(default)\n#ifdef __cplusplus\nextern "C" {\n#endif'
    yield from (f"{entry.declaration};" for entry in entries)
    yield "#ifdef __cplusplus\n}\n#endif\n#pragma GCC visibility pop"


def _definitions(entries: list[Entry]) -> Iterator[str]:
    """For libnvshmem_host, and inline. A function has the linkage of its twin for kernels."""
    for in_kernels in (False, True):
        yield "#ifdef __CUDACC__"
        yield f"""extern {"GSHMEMI_LINKAGE" if in_kernels else '"C"'} {{"""
        yield '#elif defined(__cplusplus)\nextern "C" {\n#endif'
        for entry in entries:
            if entry.host and bool(entry.function.body) == in_kernels:
                space = " GSHMEMI_NV_ANYWHERE" if in_kernels else ""
                yield f"GSHMEMI_NV_DEFINE{space} {entry.declaration} {{ {entry.host} }}"
        yield "#ifdef __cplusplus\n}\n#endif"
    yield "#ifdef __CUDACC__"
    yield from _declared_for_kernels([entry.function for entry in entries if not entry.host])
    yield "#endif"


def _declared_for_kernels(functions: list[Function]) -> Iterator[str]:
    yield "#pragma GCC visibility push(default)\nextern GSHMEMI_LINKAGE {"
    yield from declarations(functions, "gshmemi_nv_type", "GSHMEMI_VARIANT", in_library)
    yield "}\n#pragma GCC visibility pop"


def nvshmem_headers(routines: list[Routine], numbers: RoutineNumbers) -> dict[str, list[str]]:
    entries = [
        entry for routine in filter(_is_shared, routines) for entry in _derived(routine, numbers)
    ]
    for header, row in read_ini(FOLDER / "nvshmem.ini").items():
        entries += [entry for name in header.split() for entry in _written(name, row, numbers)]
    entries = [_with_own_types(entry) for entry in entries]

    for_kernels = [entry.function for entry in entries if entry.function.body]
    host_only = list(_prototypes([entry for entry in entries if not entry.function.body]))
    calls = [
        f"#define GSHMEMI_NV_CALL_{macro} {numbers.call_of(name, 'thread')}"
        for macro, name in CALLS.items()
    ]
    return {
        "nvshmem_api.h": list(_prototypes([entry for entry in entries if entry.host])),
        "nvshmem_definitions.h": [*calls, *_definitions(entries)],
        "nvshmem_host_pass_api.h": [*calls, *host_only, *_declared_for_kernels(for_kernels)],
        "nvshmem_device_api.h": [
            *calls,
            "#ifndef __CUDACC_RTC__",
            *host_only,
            "#endif",
            *device_definitions(for_kernels, "gshmemi_nv"),
        ],
    }


def _with_own_types(entry: Entry) -> Entry:
    routine = entry.function.routine
    parameters = tuple(fill(parameter, prefix="nvshmem") for parameter in routine.parameters)
    function = replace(entry.function, routine=replace(routine, parameters=parameters))
    return replace(entry, function=function)
