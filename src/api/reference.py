"""Completes the pages of docs/reference/ from the API's tables, as Markdown and as man pages.

A page has a title, an introduction, and the sections Ordering, Errors and Example. Comments say:

  routines: table:stem ...   the rows that it covers. A stem is a name without its type; * matches
  also: name ...             routines that are written by hand, and get a man page too
  a parameter: text          its meaning here, in place of that in arguments.ini

It is an error if a routine is on no page or on two, or if a parameter has no meaning.
"""

from __future__ import annotations

import argparse
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from headers import signature, spelled, symbol
from man_page import man_page
from routines import FOLDER, Routine, fill, read_ini, read_routines

PAGES = FOLDER / "../../docs/reference"
SECTIONS = ["Ordering", "Errors", "Example"]
PROGRAM = """#include <assert.h>
#include <gshmem.h>
#include <shmem.h>
#include <stdio.h>

int main(void)
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes()%s;

%s
    shmem_finalize();
    return 0;
}
"""


@dataclass
class Page:
    name: str
    text: str
    notes: dict[str, str]
    routines: list[Routine] = field(default_factory=list)

    @staticmethod
    def read(path: Path) -> Page:
        comment, text = r"<!-- (\w+): (.*) -->\n", path.read_text()
        if re.findall(r"(?m)^## (.*)", text) != SECTIONS:
            raise SystemExit(f"{path}: its sections must be {', '.join(SECTIONS)}")
        return Page(path.stem, re.sub(comment, "", text), dict(re.findall(comment, text)))

    def covers(self, routine: Routine) -> bool:
        stem = f"{routine.table}:" + re.sub(r"\{type\}_|\{bits\}|mem(?=_|$)", "", routine.pattern)
        return any(fnmatchcase(stem, wanted) for wanted in self.notes["routines"].split())

    def names(self) -> Iterator[str]:
        """All that `man` is to find."""
        yield from self.notes.get("also", "").split()
        for prefix in ("shmem", "gshmem"):
            for routine in spelled(self.routines, prefix):
                yield symbol(routine, prefix)
                if routine.generic:
                    yield f"{prefix}_{routine.generic}"
                if prefix == "gshmem":
                    yield from (f"gshmem_{routine.name}_{scope}" for scope in routine.scopes[1:])


def is_plain(routine: Routine) -> bool:
    return not (routine.has_ctx or routine.on_stream or routine.has_request)


def prototype(routine: Routine) -> str:
    prefix = "gshmem" if routine.is_extension else "shmem"
    name = fill(routine.pattern, type="NAME", bits="BITS")
    text = signature(routine, prefix, name if routine.only == "bare" else f"{prefix}_{name}")
    return text.replace("GSHMEMI_NORETURN ", "") + ";"


def describe_forms(row: list[Routine], latest_types: list[str]) -> Iterator[str]:
    """The routines of one row of a table. `latest_types` holds the list that was given last."""
    plain = [routine for routine in row if is_plain(routine)]
    yield "```c"
    yield from dict.fromkeys(prototype(routine.template) for routine in plain)
    yield f"```\n\n{plain[0].doc}\n"

    types: dict[str, list[str]] = {}
    for routine in plain:
        if routine.element and "{type}" in routine.pattern:
            types.setdefault(routine.pattern, []).append(routine.element.name)
    patterns_of: dict[str, list[str]] = {}
    for pattern, names in types.items():
        patterns_of.setdefault(", ".join(names), []).append(f"`{pattern[len('{type}_') :]}`")
    for listed, patterns in patterns_of.items():
        where = f" for {', '.join(patterns)}" if len(patterns_of) > 1 else ""
        yield f"- NAME{where}: {'as above' if [listed] == latest_types else listed}."
        latest_types[:] = [listed]
    sized = [re.findall(r"\d+", r.name)[0] for r in plain if "{bits}" in r.pattern]
    if sized:
        yield f"- BITS: {', '.join(dict.fromkeys(sized))}."

    scopes = max((routine.scopes for routine in plain), key=len)
    forms = [
        (any(r.generic and r.element for r in plain), "without the type, as a generic or overload"),
        (any(routine.has_ctx for routine in row), "with `ctx_` and a context first"),
        (bool(scopes), "in kernels"),
        (len(scopes) > 1, "with `_warp` or `_block`"),
        (any(routine.on_stream for routine in row), "with `_on_stream` and a stream last"),
        (any(routine.has_request for routine in row), "with `_nb` and a request last"),
    ]
    if offered := [text for exists, text in forms if exists]:
        yield f"- Also: {'; '.join(offered)}."
    yield ""


def generated_sections(page: Page, meanings: dict[str, str]) -> Iterator[str]:
    rows: dict[tuple[str, str], list[Routine]] = {}
    for routine in page.routines:
        rows.setdefault((routine.table, routine.row), []).append(routine)
    yield "## Forms\n"
    if any(not routine.is_extension and routine.only != "bare" for routine in page.routines):
        yield "Each `shmem_` routine is also spelled `gshmem_`, as it must be on the GPU and for"
        yield "the 16-bit floats. [The API](../api.md#types) gives the TYPE of each NAME.\n"
    latest_types: list[str] = []
    for row in rows.values():
        yield from describe_forms(row, latest_types)

    meanings = meanings | page.notes
    names = dict.fromkeys(name for routine in page.routines for name in routine.arguments)
    if missing := [name for name in names if name.lower() not in meanings]:
        raise SystemExit(f"{FOLDER}/arguments.ini: say what {', '.join(missing)} means")
    yield "## Arguments\n\n| Argument | Meaning |\n|---|---|"
    yield from (f"| `{name}` | {meanings[name.lower()]} |" for name in names)
    yield "\n"


def index_entries(page: Page) -> str:
    """The page spells no name out, so the search would find none. `!` ranks an entry first."""
    return (
        "~~~{index} " + ", ".join(f"! {name}" for name in sorted(set(page.names()))) + "\n~~~\n\n"
    )


def whole_program(example: re.Match[str]) -> str:
    body = re.sub(r"(?m)^(?=.)", "    ", example[1])
    following = ", next = (me + 1) % pes" * bool(re.search(r"\bnext\b", body))
    return example[0] if "main(" in body else f"```c\n{PROGRAM % (following, body)}```"


def read_pages() -> list[Page]:
    pages = [Page.read(path) for path in sorted(PAGES.glob("*.md")) if path.stem != "index"]
    homes: dict[tuple[str, str], list[Page]] = {}
    for routine in read_routines():
        key = routine.table, routine.pattern
        if key not in homes:
            homes[key] = [page for page in pages if page.covers(routine)]
        if len(homes[key]) != 1:
            raise SystemExit(
                f"{len(homes[key])} pages in docs/reference/ cover {routine.name} of the table "
                f"{routine.table}; list it in the `routines` of exactly one"
            )
        homes[key][0].routines.append(routine)
    return pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets reference/ and man3/")
    parser.add_argument("--index", action="store_true", help="list every name, for Sphinx's search")
    options = parser.parse_args()
    markdown, manual = options.folder / "reference", options.folder / "man3"
    for each in (markdown, manual):
        shutil.rmtree(each, ignore_errors=True)
        each.mkdir(parents=True)
    shutil.copy(PAGES / "index.md", markdown)
    meanings = read_ini(FOLDER / "arguments.ini")["arguments"]
    pages = read_pages()
    # A generic name that an old routine has too leads to the newer page.
    for page in sorted(pages, key=lambda page: page.name == "deprecated"):
        text = re.sub(r"(?s)```c\n(.*?)```", whole_program, page.text)
        added = "\n".join(generated_sections(page, meanings))
        text = text.replace("## Ordering", added + "## Ordering")
        (markdown / f"{page.name}.md").write_text(index_entries(page) * options.index + text)
        file = f"gshmem-{page.name}.3"
        (manual / file).write_text(man_page(f"gshmem-{page.name}", text))
        for name in page.names():
            if not (manual / f"{name}.3").is_symlink():
                (manual / f"{name}.3").symlink_to(file)


if __name__ == "__main__":
    main()
