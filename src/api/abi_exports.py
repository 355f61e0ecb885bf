"""Records the symbols that a release exports, and checks that a library has lost none."""

from __future__ import annotations

import argparse
import subprocess
from pathlib import Path

from name_lists import compact, expand, lines_of


def exports_of(library: Path) -> dict[str, list[str]]:
    """The names under each symbol version."""
    command = ["nm", "--dynamic", "--defined-only", "--with-symbol-versions", str(library)]
    by_version: dict[str, list[str]] = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        _, kind, symbol = line.split()
        if kind != "A":  # a version's own name
            by_version.setdefault(symbol.rpartition("@")[2], []).append(symbol.partition("@")[0])
    return by_version


def record(library: Path, target: Path) -> None:
    if target.exists():
        raise SystemExit(f"{target} exists, and a release's list never changes; raise the version")
    lines = [f"# What gshmem {target.stem} exports: a symbol version, and a shell's brace pattern."]
    for version, names in exports_of(library).items():
        lines += (f"{version} {pattern}" for pattern in compact(sorted(names)))
    target.write_text("\n".join(lines) + "\n")


def check(library: Path, lists: list[Path]) -> None:
    exported = {(version, name) for version, names in exports_of(library).items() for name in names}
    for path in lists:
        rows = (line.split() for line in lines_of(path))
        wanted = {(version, name) for version, pattern in rows for name in expand(pattern)}
        if lost := sorted(f"{name}@{version}" for version, name in wanted - exported):
            raise SystemExit(f"programs built for {path.stem} would lack: {' '.join(lost)}")
        print(f"all {len(wanted)} symbols of {path.stem} are exported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "check"])
    parser.add_argument("library", type=Path)
    parser.add_argument("lists", type=Path, nargs="+")
    arguments = parser.parse_args()
    if arguments.action == "record":
        record(arguments.library, arguments.lists[0])
    else:
        check(arguments.library, arguments.lists)


if __name__ == "__main__":
    main()
