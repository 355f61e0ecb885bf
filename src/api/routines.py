"""Reads the API's tables and expands each row into routines.

A row's header lists name patterns: {type} repeats one for `types`, {bits} for `bits` and {op} for
`ops` (each of which may bring its own types, as in max:rma). The keys:

  doc      what the routine does
  proto    its result and parameters
  call     the host's expression; it may store its value through {result}
  device   the kernels' expression, in namespace gshmemi; without it the routine is for the host
  stream   the expression of the _on_stream form, which gives a status; collectives need none.
           On a stream, dest and source are void pointers, so use {size}
  forms    ctx adds a twin that takes a context; warp and block add the group forms
  group    for collectives, what {group} stands for: team, world or set. `call` then gives a status
  like     a row whose proto, call, device and ops apply where this one has none
  fixed    the one type of a routine that has none in its name
  generic  whether there is a C11 generic and C++ overload; by default, for typed names
  only     gshmem for an extension, bare for a name without a prefix
  unused   parameters that have no effect
  ended    skip, if the host's form returns at once in the exit handlers of a global exit
  failed   runs, if the gshmem_ form still works once the job has failed; queries always do
  nb       the expression of the _nb form, which starts the call and gives a request
"""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

FOLDER = Path(__file__).parent
# In the order of the headers. A row can be `like` an earlier one only.
TABLES = [
    "setup",
    "memory",
    "teams",
    "rma",
    "signals",
    "atomics",
    "waits",
    "ordering",
    "collectives",
    "active_sets",
    "deprecated",
    "extensions",
    "more_collectives",
    "any_buffer",
    "messages",
    "errors",
]
INHERITED = ("proto", "call", "device", "ops")


@dataclass(frozen=True)
class Type:
    name: str
    c: str
    representation: str
    distinct: str  # what a generic selection sees
    on_device: bool
    is_extension: bool


@dataclass(frozen=True)
class Routine:
    """One function, before a spelling is chosen: its texts still hold {prefix} and {call}."""

    table: str
    name: str
    doc: str
    result: str
    parameters: tuple[str, ...]
    call: str
    device: str
    scopes: tuple[str, ...]
    group: str
    only: str
    unused: tuple[str, ...]
    element: Type | None
    generic: str
    has_ctx: bool = False
    on_stream: bool = False
    skips_if_ended: bool = False
    runs_if_failed: bool = False
    gives_element: bool = False
    has_request: bool = False
    # For the reference: its row's header, its name with {type} and {bits} left in, and the whole
    # routine with the type written as TYPE.
    row: str = ""
    pattern: str = ""
    is_extension: bool = False
    untyped: Routine | None = None

    @property
    def template(self) -> Routine:
        return self.untyped or self

    @property
    def arguments(self) -> list[str]:
        return [re.split(r"[ *]", p)[-1] for p in self.parameters if p != "..."]


def fill(text: str, **values: str) -> str:
    """Replaces the placeholders that are given, and leaves C's braces alone."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), text)


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    """The rows by their headers, with each value on one line."""
    parser = configparser.ConfigParser(interpolation=None, delimiters=["="])
    parser.read_string(path.read_text(), str(path))
    return {
        header: {key: " ".join(text.split()) for key, text in parser[header].items()}
        for header in parser.sections()
    }


def _read_types() -> dict[str, list[Type]]:
    """Maps the names of types and of lists to the types that they stand for."""
    file = read_ini(FOLDER / "types.ini")
    host_only, extensions = (file["lists"][name].split() for name in ("host_only", "extensions"))
    known: dict[str, list[Type]] = {}
    for name, text in file["types"].items():
        c, representation, *alias = (part.strip() for part in text.split(","))
        distinct = alias[0] if alias else c
        known[name] = [
            Type(name, c, representation, distinct, name not in host_only, name in extensions)
        ]
    for name, text in file["lists"].items():
        known[name] = [element for word in text.split() for element in known[word]]
    return known


def _combiner(op: str, element: Type) -> str:
    representation = element.representation
    if op not in ("max", "min", "avg"):
        representation = re.sub(r"^[iu](?=\d)", "w", representation).replace("char", "w8")
    return f"&gsh_operation_{op}_{representation}"


def _variants(
    pattern: str, row: dict[str, str], types: dict[str, list[Type]]
) -> Iterator[tuple[dict[str, str], Type | None]]:
    for entry in row.get("ops", "").split() or [""]:
        op, _, own_types = entry.partition(":")
        common = {"op": op, "OP": op.upper(), "T": "void", "size": "1"}
        if "{bits}" in pattern:
            for bits in row["bits"].split():
                yield {**common, "bits": bits, "size": str(int(bits) // 8)}, None
        elif "{type}" in pattern or "fixed" in row:
            names = row.get("fixed") or own_types.replace(",", " ") or row["types"]
            for element in (element for name in names.split() for element in types[name]):
                typed = {"type": element.name, "T": element.c, "size": f"sizeof({element.c})"}
                yield {**common, **typed, "combine": _combiner(op, element)}, element
        else:
            yield common, None


def _routine(
    table: str, pattern: str, row: dict[str, str], values: dict[str, str], element: Type | None
) -> Routine:
    proto = fill(
        row["proto"],
        set="int PE_start, int logPE_stride, int PE_size",
        team="{prefix}_team_t",
        **values,
    )
    result, _, parameters = proto.removesuffix(")").partition(" (")
    on_device = "device" in row and (not element or element.on_device) and row.get("only") != "bare"
    is_generic = row.get("generic", "yes" if "{type}" in pattern else "no") == "yes"
    forms = row.get("forms", "").split()
    return Routine(
        table=table,
        name=fill(pattern, **values),
        doc=row["doc"],
        result=result,
        parameters=() if parameters == "void" else tuple(parameters.split(", ")),
        call=fill(row["call"], **values),
        device=fill(row["device"], **values) if on_device else "",
        scopes=("thread", *(form for form in forms if form != "ctx")) if on_device else (),
        group=row.get("group", ""),
        only="gshmem" if element and element.is_extension else row.get("only", ""),
        unused=tuple(row.get("unused", "").split()),
        element=element,
        generic=fill(pattern.replace("{type}_", ""), **values) if is_generic else "",
        skips_if_ended=row.get("ended") == "skip",
        runs_if_failed=row.get("failed") == "runs" or row["call"].startswith("gsh_query_"),
        gives_element=row["proto"].startswith("{T}"),
        pattern=fill(pattern, op=values["op"]),
        is_extension=row.get("only") == "gshmem",
    )


def _stream_form(routine: Routine, call: str) -> Routine:
    return replace(
        routine,
        name=routine.name + "_on_stream",
        doc="The same, enqueued on a stream. Returns 0 or a status.",
        result="int",
        parameters=(*routine.parameters, "struct CUstream_st *stream"),
        call=call,
        device="",
        scopes=(),
        only="gshmem",
        generic="",
        on_stream=True,
        gives_element=False,
    )


def _request_form(routine: Routine, call: str) -> Routine:
    return replace(
        routine,
        name=routine.name + "_nb",
        doc="The same without waiting. Complete the request with req_test or req_wait.",
        parameters=(*routine.parameters, "gshmem_req_t *request"),
        has_request=True,
        call=call,
    )


def _context_form(routine: Routine) -> Routine:
    parameters = ("{prefix}_ctx_t ctx", *routine.parameters)
    return replace(routine, name="ctx_" + routine.name, parameters=parameters, has_ctx=True)


def _expand(
    table: str, header: str, row: dict[str, str], types: dict[str, list[Type]]
) -> Iterator[Routine]:
    direct: list[Routine] = []
    started: list[Routine] = []
    streamed: list[Routine] = []
    stream_call = row.get("stream", row["call"] if "group" in row else "")
    is_host_or_stream = "stream" in row and "device" not in row
    for pattern in header.split():
        for values, element in _variants(pattern, row, types):
            routine = _routine(table, pattern, row, values, element)
            untyped = _routine(table, pattern, row, values | {"T": "TYPE"}, element)
            untyped = untyped if "{type}" in pattern else routine
            direct.append(replace(routine, row=header, untyped=untyped))
            if stream_call and (direct[-1].device or is_host_or_stream):
                streamed.append(_stream_form(direct[-1], fill(stream_call, **values)))
            if "nb" in row:
                started.append(_request_form(direct[-1], fill(row["nb"], **values)))
    for routines in (direct, started, streamed):
        yield from routines
        if "ctx" in row.get("forms", "").split():
            yield from map(_context_form, routines)


def read_routines() -> list[Routine]:
    types = _read_types()
    rows: dict[str, dict[str, str]] = {}
    routines: list[Routine] = []
    for table in TABLES:
        for header, own in read_ini(FOLDER / "tables" / f"{table}.ini").items():
            model = rows[own["like"]] if "like" in own else {}
            row: dict[str, str] = {k: model[k] for k in INHERITED if k in model} | own
            rows[header.split()[0]] = row
            routines += _expand(table, header, row, types)
    return routines
