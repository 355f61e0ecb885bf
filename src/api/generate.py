"""Generates the API's headers, host functions and export list from the tables."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from cuda_headers import device_pass_header, host_pass_header
from headers import host_header, signature, spelled, symbol
from nvshmem import nvshmem_headers
from routine_numbers import RoutineNumbers
from routines import FOLDER, TABLES, Routine, fill, read_routines

NOTICE = "/* Generated from gshmem's API tables. Do not edit. */"
HOST_GROUPS = {
    "team": "{call}, gsh_team_for({call}, team)",
    "world": "{call}, gsh_team_for({call}, GSHMEM_TEAM_WORLD)",
    "set": "{call}, gsh_active_set_for({call}, PE_start, logPE_stride, PE_size, pSync)",
}
# Calls of a few instructions, for which even a test for a profiler would count.
INLINE = re.compile(r"gsh_rma_(put|put_nbi|get|p|g|atomic|atomic_nbi|wait)\(")
# What differs between the types of a row: its buffers, {size} and {combine}.
TYPED_BUFFER = re.compile(r"^(const )?.+ \*(dest|source)$")
TYPED_VALUES = [
    ("size_t ", "size", r"sizeof\([\w ]+\)"),
    ("const struct gsh_operation *", "operation", r"&gsh_operation_\w+"),
]
# Called by the device and NVSHMEM headers, and by gshmem-info.
PRIVATE_EXPORTS = [
    "gshmemi_add_module",
    "gshmemi_register_module",
    "gshmemi_remove_module",
    "gshmemi_check_gpu",
    "gshmemi_init_with_allgather",
    "gshmemi_init_with_id",
    "gshmemi_refuse",
    "gshmemi_report_library",
    "gshmemi_report_paths",
]


def _body(routine: Routine, prefix: str, call: str) -> Iterator[str]:
    """`call` is the C expression of the routine's name."""
    entry = "GSH_COLL_ON_STREAM(({stream}), " if routine.on_stream else "GSH_COLL("
    translate = "gsh_ctx_try_translate" if routine.on_stream else "gsh_ctx_route"
    value = fill(
        routine.call.replace("GSH_COLL(", entry),
        group=HOST_GROUPS.get(routine.group, ""),
        pe=f"{translate}({{call}}, ctx, pe)" if routine.has_ctx else "pe",
        ctx="ctx" if routine.has_ctx else "GSHMEM_CTX_DEFAULT",
        extended="true" if prefix == "gshmem" else "false",
        result="&result",
    )
    value = fill(value, call=call, stream=f"(struct gsh_stream_call){{{call}, number, stream}}")
    is_void = routine.result.endswith("void")
    # Old programs ignore statuses, so only gshmem_ calls hand one back.
    if routine.group and (is_void or prefix != "gshmem"):
        value = f"gsh_error_require({value})"
    yield from (f"(void){parameter};" for parameter in routine.unused)
    if routine.skips_if_ended and not routine.on_stream:
        yield f"if (gsh_shutdown_has_ended()) return{'' if is_void else ' 0'};"
    if not (INLINE.match(routine.call) or routine.call.startswith("gsh_query_")):
        yield f"GSH_TRACE({call});"
    if "{result}" in routine.call:
        yield from (f"{routine.result} result;", f"{value};", "return result;")
    else:
        yield f"{value};" if is_void else f"return {value};"


def _block(statements: Iterable[str]) -> str:
    return "{\n    " + "\n    ".join(statements) + "\n}"


def _result_of_error(routine: Routine) -> str:
    """A test gives the status too, so that a loop on it ends and no lock seems to be taken."""
    if routine.result == "void":
        return ""
    if routine.name.endswith(("my_pe", "n_pes", "translate_pe")):
        return " -1"
    if routine.result == "int" and not (routine.gives_element or "accessible" in routine.name):
        return " gsh_guard_status()"
    return f" ({fill(routine.result, prefix='gshmem')}){{0}}"


def _guard(routine: Routine, function: str, call: str) -> tuple[str, str]:
    """A twin that calls the function under a guard, and the statement that leads there."""
    twin, arguments = f"guarded_{function}", ", ".join(routine.arguments)
    again, is_void = f"({function})({arguments});", routine.result == "void"
    statements = [
        "struct gsh_guard guard;",
        "gsh_guard_enter(&guard, true);",
        f"if (_setjmp(guard.jump) != 0) return{_result_of_error(routine)};",
        *([] if routine.runs_if_failed else [f"gsh_error_check_job({call});"]),
        again if is_void else f"{fill(routine.result, prefix='gshmem')} result = {again}",
        "gsh_guard_leave();",
        *([] if is_void else ["return result;"]),
    ]
    head = "\nGSH_ONE_COPY __attribute__((cold)) " + signature(routine, "gshmem", twin)
    leave = f"{{ {twin}({arguments}); return; }}" if is_void else f"return {twin}({arguments});"
    return f"{head}\n{_block(statements)}", leave


def _definition(routine: Routine, prefix: str, function: str) -> Iterator[str]:
    """An inline routine finds a profiler in its check of the PE, and calls itself in a range."""
    call = f'"{symbol(routine, prefix)}"'
    body = list(_body(routine, prefix, call))
    # The parentheses keep a generic macro of the same name away.
    own, traced = f"({function})", f"traced_{function}"
    pe = "pe" if "pe" in routine.arguments else "gsh_symmetric.me"
    if prefix == "gshmem" and "NORETURN" not in routine.result and routine.name != "pcontrol":
        twin, leave = _guard(routine, function, call)
        yield twin
        is_inline = INLINE.match(routine.call)
        due = f"gsh_segments_guard_is_due({pe})" if is_inline else "gsh_guard_is_due()"
        body.insert(0, f"if ({due}) {leave}")
    if INLINE.match(routine.call):
        arguments = ", ".join(routine.arguments)
        form = "{{ {}({}); return; }}" if routine.result == "void" else "return {}({});"
        yield "\nGSH_ONE_COPY __attribute__((cold)) " + signature(routine, prefix, traced)
        yield _block([f"GSH_TRACE({call});", form.format(own, arguments)])
        body.insert(0, f"if (gsh_segments_trace_is_due({pe})) {form.format(traced, arguments)}")
    yield "\n" + signature(routine, prefix, own)
    yield _block(body)


def _untyped(routine: Routine) -> tuple[Routine, list[str]]:
    """The routine with what depends on its type as further parameters, and their values."""
    call, values = routine.call, []
    parameters = [TYPED_BUFFER.sub(r"\1void *\2", parameter) for parameter in routine.parameters]
    for c_type, name, pattern in TYPED_VALUES:
        if found := re.search(pattern, call):
            call = call.replace(found[0], name)
            parameters.append(c_type + name)
            values.append(found[0])
    parameters += ["const char *call", "unsigned number"]
    return replace(routine, call=call, parameters=tuple(parameters)), values


def _stream_functions(routines: list[Routine], numbers: RoutineNumbers) -> Iterator[str]:
    """A row's types share one body, which is quicker to compile. A launch dwarfs the extra call."""
    shared: dict[tuple[tuple[str, ...], str], str] = {}
    for routine in routines:
        untyped, values = _untyped(routine)
        body = _block(_body(untyped, "gshmem", "call"))
        key = (untyped.parameters, body)
        if key not in shared:
            shared[key] = f"like_{routine.name}"
            head = "\nGSH_ONE_COPY " + signature(untyped, "gshmem", shared[key])
            twin, leave = _guard(untyped, shared[key], "call")
            yield from (head + ";", twin, head)
            yield _block([f"if (gsh_guard_is_due()) {leave}", *_body(untyped, "gshmem", "call")])
        name = symbol(routine, "gshmem")
        number = numbers.call(routine, "stream")
        arguments = [*routine.arguments, *values, f'"{name}"', str(number)]
        yield "\n" + signature(routine, "gshmem", name)
        yield _block([f"return {shared[key]}({', '.join(arguments)});"])


def _functions(routines: list[Routine], numbers: RoutineNumbers) -> Iterator[str]:
    yield '#include "api/core.h"'
    direct = [routine for routine in routines if not routine.on_stream]
    for prefix in ("shmem", "gshmem"):
        for routine in spelled(direct, prefix):
            name = symbol(routine, prefix)
            has_twin = prefix == "shmem" and routine.only != "bare"
            yield from _definition(routine, prefix, f"p{name}" if has_twin else name)
            if has_twin:
                yield f'__typeof__(p{name}) {name} __attribute__((weak, alias("p{name}")));'
    yield from _stream_functions([routine for routine in routines if routine.on_stream], numbers)


def _call_names(numbers: RoutineNumbers) -> Iterator[str]:
    yield '#include "runtime/attach.h"\n\nconst char gsh_device_call_names[] ='
    yield from (f'    "gshmem_{name} "' for name in numbers.by_name)
    yield ";"


def _exports(routines: list[Routine]) -> Iterator[str]:
    yield "GSHMEM_0.1 {\nglobal:"
    for prefix in ("shmem", "pshmem", "gshmem"):
        yield from (f"    {symbol(routine, prefix)};" for routine in spelled(routines, prefix))
    glue = (FOLDER / "../../include/gshmem/compat/nvshmem_glue.h").read_text()
    for_nvshmem = re.findall(r"(?m)^(?:int|void) \*?(gshmemi_nv_\w+)\(", glue)
    yield from (f"    {name};" for name in PRIVATE_EXPORTS + for_nvshmem)
    yield "local:\n    *;\n};"


def write(path: Path, lines: Iterable[str]) -> None:
    """Leaves an unchanged file alone, so that one table's change rebuilds little."""
    text = "\n".join([NOTICE, *lines, ""])
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="gets include/gshmem/ and src/")
    build = parser.parse_args().build
    routines = read_routines()
    numbers = RoutineNumbers(routines)
    for prefix in ("shmem", "pshmem", "gshmem"):
        write(build / f"include/gshmem/{prefix}_api.h", host_header(routines, prefix))
    write(build / "include/gshmem/gshmem_device_api.h", device_pass_header(routines, numbers))
    write(build / "include/gshmem/gshmem_host_pass_api.h", host_pass_header(routines, numbers))
    for name, lines in nvshmem_headers(routines, numbers).items():
        write(build / "include/gshmem" / name, lines)
    for table in TABLES:
        own = [routine for routine in routines if routine.table == table]
        write(build / f"src/api/{table}.c", _functions(own, numbers))
    write(build / "src/api/device_call_names.c", _call_names(numbers))
    write(build / "src/exports.map", _exports(routines))


if __name__ == "__main__":
    main()
