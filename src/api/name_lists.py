"""Long lists of names, written as the shell's brace patterns: {int,long}_{p,g} is four names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

# The choices for each word of a name, where underscores separate words.
Pattern = tuple[tuple[str, ...], ...]


def expand(pattern: str) -> list[str]:
    """In the shell's order: the last braces vary fastest."""
    pieces = re.split(r"\{([^{}]*)\}", pattern)
    choices = [piece.split(",") if index % 2 else [piece] for index, piece in enumerate(pieces)]
    return ["".join(chosen) for chosen in product(*choices)]


def _merged(patterns: list[Pattern], position: int) -> list[Pattern]:
    """Joins the patterns that differ only in the word at this position."""
    joined: dict[tuple[Pattern, Pattern, bool], list[str]] = {}
    for pattern in patterns:
        reaches = position < len(pattern)
        words = joined.setdefault((pattern[:position], pattern[position + 1 :], reaches), [])
        words += pattern[position] if reaches else ()
    return [
        (*before, tuple(sorted(words)), *after) if words else before
        for (before, after, _), words in joined.items()
    ]


def compact(names: Iterable[str]) -> list[str]:
    """Few patterns that expand to exactly these names, in some order."""
    patterns: list[Pattern] = [
        tuple((word,) for word in name.split("_")) for name in dict.fromkeys(names)
    ]
    while patterns:
        tries = (_merged(patterns, position) for position in range(max(map(len, patterns))))
        shortest = min(tries, key=len)
        if len(shortest) == len(patterns):
            break
        patterns = shortest
    return [
        "_".join(words[0] if len(words) == 1 else f"{{{','.join(words)}}}" for words in pattern)
        for pattern in patterns
    ]


def lines_of(path: Path) -> Iterator[str]:
    """Without comments and blank lines."""
    return (line for line in path.read_text().splitlines() if line and not line.startswith("#"))
