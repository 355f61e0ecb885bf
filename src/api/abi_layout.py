"""Records what compiled kernels know of the library, and checks that it has only been added to.

The record has the size and fields of each struct in include/gshmem/abi/ and common.h, each constant
and macro there, and a digest of the routine numbers. The compiler supplies them, as debug info.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from name_lists import lines_of
from routine_numbers import read_list

ROOT = Path(__file__).resolve().parents[2]
# Structs that never lie in an array or before something else, and counts that size no shared array.
MAY_GROW = {
    "struct gshmemi_module",
    "struct gshmemi_pinned",
    "struct gshmemi_resident",
    "struct gshmemi_state",
    "struct gshmemi_teams",
    "GSHMEMI_ARG_COUNT",
    "GSHMEMI_FAILURE_COUNT",
    "GSHMEMI_PATTERN_COUNT",
}
# Include guards have no text, and are left out too.
OTHER_MACROS = re.compile(
    r"GSHMEM_(RELEASE.*|.*_VERSION|VENDOR_STRING)|GSHMEMI_(ALIGNED|DEVICE_FEATURES|ELEMENT"
    r"|FEATURE_LEVELS|FIRST|HAVE_GENERIC|IF_.*|LEADING_ZEROS|NORETURN|SECOND|SHAPES|SHARED_CODE)"
)
HEADING = """\
// What compiled kernels rely on. `scripts/abi add` appends to this file; never change a line.
// SIZE(type, bytes), FIELD(type, name, offset, bytes), VALUE(name, value), MACRO(name, text),
// ROUTINES(count, digest). The _AT_LEAST forms may grow.
"""


@dataclass
class Entry:
    """One of DWARF's debugging information entries."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0").split()[0].strip("<>,"), 0)


def _may_grow(entry: Entry) -> bool:
    return f"struct {entry.name}" in MAY_GROW


class DebugInfo:
    def __init__(self, object_file: Path) -> None:
        dump = subprocess.check_output(["readelf", "--debug-dump=info", object_file], text=True)
        self.entries: dict[int, Entry] = {}
        path: list[Entry] = []
        for line in dump.splitlines():
            if found := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
                path[int(found[1]) :] = [Entry(found[3])]
                self.entries[int(found[2], 16)] = path[-1]
                if len(path) > 1:
                    path[-2].children.append(path[-1])
            elif found := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)", line):
                path[-1].attributes[found[1]] = found[2].strip()

    def type_of(self, entry: Entry) -> Entry:
        return self.entries[entry.number("type")]

    def size_of(self, entry: Entry) -> int:
        if "byte_size" in entry.attributes:
            return entry.number("byte_size")
        if entry.tag == "pointer_type":
            return 8
        size = self.size_of(self.type_of(entry))
        for bounds in entry.children:
            size *= bounds.number("count") or bounds.number("upper_bound") + 1
        return size

    def fields_of(self, struct: Entry, base: int = 0) -> Iterator[tuple[str, int, int]]:
        """Name, offset and size, also of the fields of a nested struct that has no name."""
        for member in struct.children:
            # Reserved space is there to be given up.
            if member.tag != "member" or member.name.startswith(("reserved", "room")):
                continue
            if "bit_size" in member.attributes:
                raise SystemExit(f"{member.name} is a bit-field, whose place compilers may choose")
            offset = base + member.number("data_member_location")
            inner, path = self.type_of(member), member.name
            if member.name and not (struct.tag == "union_type" and _may_grow(inner)):
                yield member.name, offset, self.size_of(member)
            while inner.tag == "array_type":
                inner, path = self.type_of(inner), path + "[0]" * len(inner.children)
            if inner.tag in ("structure_type", "union_type") and not inner.name:
                for name, place, size in self.fields_of(inner, offset):
                    yield f"{path}.{name}".lstrip("."), place, size

    def facts(self) -> Iterator[str]:
        keywords = {"structure_type": "struct ", "union_type": "union ", "typedef": ""}
        for entry in self.entries.values():
            if not entry.name.lower().startswith("gshmem"):
                continue
            if entry.tag == "enumerator":
                yield _quantity("VALUE", entry.name, entry.number("const_value"))
            struct = self.type_of(entry) if entry.tag == "typedef" else entry
            if entry.tag in keywords and struct.tag in keywords and struct.children:
                name = keywords[entry.tag] + entry.name
                yield _quantity("SIZE", name, self.size_of(struct))
                for member, offset, size in self.fields_of(struct):
                    yield f"FIELD({name}, {member}, {offset}, {size})"


def _quantity(kind: str, name: str, number: int) -> str:
    return f"{kind}{'_AT_LEAST' if name in MAY_GROW else ''}({name}, {number})"


def _macros(definitions: str) -> Iterator[str]:
    for name, text in sorted(re.findall(r"(?m)^#define (GSHMEMI?_\w+)\b(.*\S)", definitions)):
        if not OTHER_MACROS.fullmatch(name):
            yield f"MACRO({name}, {json.dumps(text.replace(' ', ''))})"


def _routines(count: int | None = None) -> str:
    names = list(read_list())[:count]
    return f'ROUTINES({len(names)}, "{hashlib.sha256(" ".join(names).encode()).hexdigest()[:16]}")'


def current_facts(include: Path, compiler: str) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "gshmem").mkdir()
        (folder / "gshmem/version.h").touch()
        headers = sorted((include / "gshmem/abi").glob("*.h"))
        (folder / "all.c").write_text("".join(f'#include "{header}"\n' for header in headers))
        command = [compiler, f"-I{include}", f"-I{folder}", str(folder / "all.c")]
        debug = ["-gdwarf-4", "-fno-eliminate-unused-debug-types"]
        subprocess.run([*command, *debug, "-c", "-o", folder / "all.o"], check=True)
        definitions = subprocess.check_output([*command, "-E", "-dM"], text=True)
        return [*DebugInfo(folder / "all.o").facts(), *_macros(definitions), _routines()]


def _holds(fact: str, facts: list[str]) -> bool:
    if found := re.match(r"ROUTINES\((\d+),", fact):
        return fact == _routines(int(found[1]))
    if found := re.fullmatch(r"(\w+_AT_LEAST\(.*, )(\d+)\)", fact):
        now = [other[len(found[1]) : -1] for other in facts if other.startswith(found[1])]
        return bool(now) and int(now[0]) >= int(found[2])
    return fact in facts


def additions(record: Path, facts: list[str]) -> list[str]:
    """Ends the program if something that was recorded has changed."""
    recorded = [line for line in lines_of(record) if not line.startswith("//")]
    if broken := [fact for fact in recorded if not _holds(fact, facts)]:
        raise SystemExit(
            "compiled kernels rely on these, which no longer hold; put them back, and append what "
            "is new (CONTRIBUTING.md, 'The ABI'):\n  " + "\n  ".join(broken)
        )
    return [fact for fact in facts if fact not in recorded]


def _append_level(record: Path, include: Path, facts: list[str]) -> None:
    level = record.read_text().count("\n// Level ") + 1
    with record.open("a") as file:
        print(f"\n// Level {level}", *facts, sep="\n", file=file)
    header = include / "gshmem/abi/features.h"
    rows = [range(first, min(first + 10, level + 1)) for first in range(1, level + 1, 10)]
    levels = " \\\n    ".join(" ".join(f"X({number})" for number in row) for row in rows)
    text = re.sub(r"(DEVICE_FEATURES) \d+", rf"\1 {level}", header.read_text())
    text = re.sub(r"(?s)(?<=LEVELS\(X\) ).*?(?=\n/\* clang)", lambda _: levels, text)
    if text != header.read_text():
        header.write_text(text)
    print(f"{len(facts)} facts recorded as level {level}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "add", "start"])
    parser.add_argument("--record", type=Path, default=ROOT / "tests/abi/layout.def")
    parser.add_argument("--include", type=Path, default=ROOT / "include")
    parser.add_argument("--compiler", default="cc")
    arguments = parser.parse_args()
    include = arguments.include.resolve()
    facts = current_facts(include, arguments.compiler)
    if arguments.action == "start":
        arguments.record.write_text(HEADING)
    new = additions(arguments.record, facts)
    if not new:
        print(f"all {len(facts)} facts are as recorded")
    elif arguments.action == "check":
        raise SystemExit("these are not recorded; run `scripts/abi add`:\n  " + "\n  ".join(new))
    else:
        _append_level(arguments.record, include, new)


if __name__ == "__main__":
    main()
