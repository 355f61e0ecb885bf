"""Fails if a test was skipped that is not listed with that reason: skips.py LIST JUNIT_FILE..."""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree


def allowed_skips(path: Path) -> list[tuple[str, str]]:
    lines = (line.strip() for line in path.read_text().splitlines())
    entries = (line.partition(" ") for line in lines if line and not line.startswith("#"))
    return [(pattern, reason.strip()) for pattern, _, reason in entries]


def skips(report: str) -> Iterator[tuple[str, str]]:
    for test in ElementTree.parse(report).iter("testcase"):
        if test.get("status") not in ("run", "fail"):
            reason = re.search(r"skipped: (.*)", test.findtext("system-out", ""))
            yield test.attrib["name"], reason[1] if reason else "it gave no reason"


def main() -> int:
    allowed, status = allowed_skips(Path(sys.argv[1])), 0
    for name, reason in (skip for report in sys.argv[2:] for skip in skips(report)):
        if not any(fnmatchcase(name, pattern) and reason == why for pattern, why in allowed):
            print(f"{name} was skipped ({reason}), which {sys.argv[1]} does not allow")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
