"""Writes the headers that keep a program's macros out of ours.

A program may define any ordinary word, such as T, size or pe, before it includes gshmem. So each
entry header begins with hide_macros.h, which saves and undefines every word that our headers use,
and ends with restore_macros.h. The words are read from the headers, which can thus use plain names.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from generate import write

COMMENT_OR_LITERAL = re.compile(r"""(?s)/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'""")
WORD = re.compile(r"\b[A-Za-z_]\w*")
DEFINED_OR_TESTED = re.compile(r"(?m)^\s*#\s*(?:define\s+\w+|(?:el)?if.*)")
# Names that may be macros which the headers need: the compiler's, ours, CUDA's, MPI's and libc's.
RESERVED = re.compile(
    r"_.*|(g|p|nv)?shmem.*|cuda[A-Z].*|cu[A-Z].*|MPI_.*|[A-Z0-9]+_[A-Z0-9_]*"
    r"|NULL|assert|errno|offsetof|static_assert|stderr"
    r"|(and|not|x?or)(_eq)?|bitand|bitor|compl"  # operators in C++, which #undef refuses
)


def ordinary_words(texts: Iterable[str]) -> set[str]:
    code = COMMENT_OR_LITERAL.sub(" ", "\n".join(texts).replace("\\\n", " "))
    macros = WORD.findall(" ".join(DEFINED_OR_TESTED.findall(code)))
    return {word for word in set(WORD.findall(code)) - set(macros) if not RESERVED.fullmatch(word)}


def _hide(words: set[str]) -> Iterator[str]:
    for word in sorted(words):
        # The #ifdef counts as a use, for -Wunused-macros.
        yield f'#pragma push_macro("{word}")\n#ifdef {word}\n#undef {word}\n#endif'


def _restore(words: set[str]) -> Iterator[str]:
    # Backwards, since GCC searches one stack for all names.
    return (f'#pragma pop_macro("{word}")' for word in sorted(words, reverse=True))


def hiding_headers(for_all: Iterable[str], for_cuda: Iterable[str]) -> dict[str, list[str]]:
    """CUDA's words have files of their own, so that an edit to a kernel rebuilds no C file."""
    words = ordinary_words(for_all)
    cuda_words = ordinary_words(for_cuda) - words

    def in_cuda(name: str) -> str:
        return f"#ifdef __CUDACC__\n#include <gshmem/{name}>\n#endif"

    def unless_nvrtc(*lines: str) -> list[str]:
        """NVRTC has no push_macro, so a macro that was undefined would stay lost."""
        return ["#ifndef __CUDACC_RTC__", *lines, "#endif"]

    return {
        "gshmem/hide_macros.h": unless_nvrtc(*_hide(words), in_cuda("hide_macros.cuh")),
        "gshmem/hide_macros.cuh": [*_hide(cuda_words)],
        "gshmem/restore_macros.h": unless_nvrtc(in_cuda("restore_macros.cuh"), *_restore(words)),
        "gshmem/restore_macros.cuh": [*_restore(cuda_words)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="gets gshmem/hide_macros.h and the others")
    parser.add_argument("--all", type=Path, nargs="+", help="headers that any language reads")
    parser.add_argument("--cuda", type=Path, nargs="+", help="headers that only CUDA files read")
    options = parser.parse_args()
    texts = (map(Path.read_text, files) for files in (options.all, options.cuda))
    for name, lines in hiding_headers(*texts).items():
        write(options.include / name, lines)


if __name__ == "__main__":
    main()
