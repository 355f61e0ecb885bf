"""Turns a page of the reference into a man page. It knows only the Markdown that those use."""

from __future__ import annotations

import re
from collections.abc import Iterator


def _escape(text: str) -> str:
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", r"\e").replace("-", r"\-"))


def _link(link: re.Match[str]) -> str:
    """Guides are installed as files, and the reference as man pages."""
    is_guide = link[2].startswith("../")
    return f"{link[1]} ({link[2][3:]}.md)" if is_guide else f"{link[1]} (gshmem-{link[2]}(3))"


def _prose(text: str) -> str:
    text = re.sub(r"\[([^]]*)\]\(([^)]*)\.md[^)]*\)", _link, text)
    return re.sub(r"`([^`]*)`", r"\\fB\1\\fR", _escape(text))


def _lines(markdown: str) -> Iterator[str]:
    in_code = False
    for line in markdown.splitlines():
        if line.startswith("```"):
            in_code = not in_code
            yield ".RS 4\n.EX" if in_code else ".EE\n.RE"
        elif in_code:
            yield _escape(_folded(line))
        elif line.startswith("## "):
            yield ".SH " + line[3:].upper()
        elif line.startswith("- "):
            yield ".IP \\(bu 3\n" + _prose(line[2:])
        elif row := re.fullmatch(r"\| (`.*`) \| (.*) \|", line):
            yield f".TP\n{_prose(row[1])}\n{_prose(row[2])}"
        elif not line.startswith("|"):
            yield _prose(line) if line else ".PP"


def _folded(code: str, width: int = 68) -> str:
    """Breaks a long line after a comma."""
    at = code.rfind(", ", 0, width) + 1 if len(code) > width else 0
    return f"{code[:at]}\n{_folded(' ' * 8 + code[at + 1 :])}" if at else code


def man_page(name: str, markdown: str) -> str:
    title, _, body = markdown.partition("\n")
    lines = [
        f'.TH {name} 3 "" gshmem "gshmem manual"\n.nh\n.ad l',
        f".SH NAME\n{_escape(name)} \\- {title[2:]}",
        ".SH DESCRIPTION",
        *_lines(body),
        ".SH SEE ALSO\nNames that end in .md are guides, in share/doc/gshmem/docs of the install.",
    ]
    return (
        re.sub(r"(\.SH .*\n)(\.PP\n)+|(\.PP\n)+(?=\.(SH|IP|TP|PP))", r"\1", "\n".join(lines)) + "\n"
    )
