"""Checks what the pages point at: links, settings, and the commands that no test of a page runs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name}: the link to {name}#{anchor} leads nowhere"


def usage_of(script, *subcommand):
    command = [ROOT / script, *subcommand, "--help"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def unknown_options(page):
    for command in re.findall(r"(?m)(?:^|`)(scripts/[\w.-]+ [^`#\n]*)", page.read_text()):
        script, *words = shlex.split(command)
        options = re.findall(r"(?:^|[ \[])(--[a-z][\w-]*)", " ".join(words))
        if not (ROOT / script).exists():
            yield f"{page.name}: there is no {script}"
        elif options:
            usage = usage_of(script)
            if re.search(f"[{{,]{re.escape(words[0])}[,}}]", usage):
                usage = usage_of(script, words[0])
            for option in options:
                if option not in usage:
                    yield f"{page.name}: {script} --help does not know {option}"


def missing_settings():
    for name in re.findall(r'"(G?SHMEM_\w+)"', (ROOT / "src/base/settings.def").read_text()):
        if f"| `{name}` |" not in (ROOT / "docs/settings.md").read_text():
            yield f"settings.md has no row for {name}"


faults = [fault for page in PAGES for fault in (*broken_links(page), *unknown_options(page))]
sys.exit("\n".join([*faults, *missing_settings()]) or 0)
