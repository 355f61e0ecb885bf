"""Checks that the library's dependencies point one way.

- An include or a call goes to its own layer or a lower one.
- Within each folder, includes form no cycle among its files and subfolders.
- With a build, the library's objects form no cycle by the symbols that they use.
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

# Top to bottom. kernels/ stands for the library's own kernels, and include/ for all that is
# installed, which includes kernels/gshmem/.
LAYERS = [
    "src/api",
    "src/nvshmem",
    "src/runtime",
    "src/coll",
    "src/team",
    "src/rma",
    "src/transport",
    "src/gpu",
    "src/heap",
    "src/driver",
    "src/bootstrap",
    "src/base",
    "kernels",
    "include",
]
SEARCHED = ["src", "kernels", "include"]
SUFFIXES = {".c", ".h", ".cu", ".cuh", ".def"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


class Use(NamedTuple):
    user: PurePath
    used: PurePath
    how: str


Graph = dict[PurePath, dict[PurePath, Use]]


def as_installed(file: PurePath) -> PurePath:
    """Installed headers are one tree, in which gshmem/ is a prefix and not a module."""
    return PurePath(re.sub(r"^(include|kernels)/gshmem/", "include/", str(file)))


def sources(root: Path) -> list[PurePath]:
    found = (file for folder in SEARCHED for file in (root / folder).rglob("*"))
    return sorted(file.relative_to(root) for file in found if file.suffix in SUFFIXES)


def includes(root: Path) -> Iterator[Use]:
    files = sources(root)
    known = {root / file for file in files}
    for file in files:
        for number, line in enumerate((root / file).read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            folders = [str(file.parent), *SEARCHED] if match[1] == '"' else SEARCHED
            places = ((root / folder / match[2]).resolve() for folder in folders)
            if place := next((place for place in places if place in known), None):
                used = place.relative_to(root)
                how = f"{file}:{number} includes {used}"
                yield Use(as_installed(file), as_installed(used), how)


def objects(build: Path) -> dict[PurePath, Path]:
    """The objects of libgshmem, by their sources. The build may also hold stale ones."""
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words[words.index("-o") + 1]
        if match := re.search(r"/gshmem\.dir/(.*)\.o$", output):
            found[PurePath("src", match[1])] = Path(entry["directory"], output)
    return found


def links(build: Path) -> Iterator[Use]:
    owners, wanted = {}, []
    for source, path in objects(build).items():
        table = subprocess.check_output(["nm", "--portability", "--extern-only", path], text=True)
        for symbol, kind, *_ in map(str.split, table.splitlines()):
            if kind in "Uwv":
                wanted.append((source, symbol))
            else:
                owners[symbol] = source
    if not owners:
        sys.exit(f"layers: {build} has no objects of the library")
    for source, symbol in wanted:
        if owner := owners.get(symbol):
            yield Use(source, owner, f"{source} uses {symbol} of {owner}")


def depth(file: PurePath) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if file.is_relative_to(layer)), None)


def upward(uses: list[Use]) -> Iterator[str]:
    for use in uses:
        user, used = depth(use.user), depth(use.used)
        if user is not None and used is not None and used < user:
            yield f"points up the layers: {use.how}"


def between_siblings(uses: list[Use]) -> list[Use]:
    """Replaces each use's ends by the two entries of one folder at which their paths part."""

    def lifted(use: Use) -> Use:
        pairs = zip(use.user.parts, use.used.parts)
        end = 1 + next((i for i, (a, b) in enumerate(pairs) if a != b), len(use.user.parts))
        return Use(PurePath(*use.user.parts[:end]), PurePath(*use.used.parts[:end]), use.how)

    return [lifted(use) for use in uses]


def shortest_paths(graph: Graph, start: PurePath) -> dict[PurePath, list[Use]]:
    """To all that `start` depends on. That includes itself only if it lies on a cycle."""
    paths: dict[PurePath, list[Use]] = {}
    queue: list[tuple[PurePath, list[Use]]] = [(start, [])]
    for node, path in queue:
        for used, use in graph.get(node, {}).items():
            if used not in paths:
                paths[used] = [*path, use]
                queue.append((used, paths[used]))
    return paths


def cycles(kind: str, uses: list[Use]) -> Iterator[str]:
    """One finding for each set whose members all depend on each other, with its shortest cycle."""
    graph: Graph = defaultdict(dict)
    for use in uses:
        graph[use.user].setdefault(use.used, use)
    paths = {node: shortest_paths(graph, node) for node in sorted(graph)}
    for node, reached in paths.items():
        members = sorted(other for other in reached if node in paths.get(other, {}))
        if members and node == members[0]:
            shortest = min((paths[member][member] for member in members), key=len)
            steps = "".join(f"\n    {use.how}" for use in shortest)
            yield f"{kind} cycle among {', '.join(map(str, members))}; for example:{steps}"


def findings(root: Path, build: Path | None) -> Iterator[str]:
    for file in sources(root):
        if depth(file) is None:
            yield f"{file} is in no layer; add its folder to LAYERS in scripts/layers.py"
    included = list(includes(root))
    yield from upward(included)
    yield from cycles("include", between_siblings(included))
    if build:
        linked = list(links(build))
        # Generated tables, such as the names of the routines, are there for any layer.
        yield from upward([use for use in linked if (root / use.used).exists()])
        yield from cycles("link", linked)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, nargs="?", help="a folder in which gshmem is built")
    parser.add_argument("--root", type=Path, default=Path(__file__).parent.parent)
    options = parser.parse_args()
    found = list(findings(options.root.resolve(), options.build))
    print("\n".join(found) or "All dependencies point one way")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
