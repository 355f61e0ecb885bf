"""Compiles the entry headers in a hostile program: check.py SUFFIX COMPILER [OPTIONS]

Before it includes them, the program defines as a macro every ordinary word that they bring in.
After them it checks that its macros are intact, and uses each public constant and program.h. The
options add the strict warnings.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
KEYWORDS = """alignas alignof and asm auto bool break case catch char class const const_cast
constexpr continue decltype default defined delete do double else enum explicit extern false float
for friend goto if inline int long mutable namespace new noexcept not nullptr operator or private
protected public register reinterpret_cast return short signed sizeof static static_assert
static_cast struct switch template this throw true try typedef typename union unsigned using
virtual void volatile while xor deprecated nodiscard noreturn"""
# What belongs to the compiler, the C library's types, gshmem, NVSHMEM, CUDA and MPI.
TAKEN = re.compile(
    r"_.*|.*_t|(?i:(g|p|nv)?shmem.*)|.*_NBI|tile_.*|cuda[A-Z_].*|CU.*|cu[A-Z].*|MPI_.*|ompi_.*"
)
# nvshmem.h promises these, as NVSHMEM's does. They are the program's own business.
FOREIGN = """
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<cuda_runtime.h>)
#include <cuda.h>
#include <cuda_runtime.h>
#if defined(__cplusplus) && !defined(__CUDACC__) /* there gshmem.h brings them, unasked */
#include <cuda_bf16.h>
#endif
#endif
#if defined(__CUDACC__) && __has_include(<cuda/std/tuple>)
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#endif
#ifdef __cplusplus
#include <cstring>
#include <utility>
#endif
#ifdef WITH_MPI
#include <mpi.h>
#endif
"""
ENTRIES = """
#include <mpp/shmem.h>
#include <pshmem.h>
#include <gshmem.h>
#ifdef WITH_MPI
#include <gshmem/with_mpi.h>
#endif
#include <nvshmemx.h>
"""


def compile_text(folder, text, *options):
    source, output = folder / f"hostile.{sys.argv[1]}", folder / "output"
    source.write_text(text)
    result = subprocess.run([*sys.argv[2:], *options, source, "-o", output], capture_output=True)
    if result.returncode != 0:
        sys.exit(result.stderr.decode()[:6000])
    return output


def check(folder):
    probe = f"{FOREIGN}int shmem_ours_begin;{ENTRIES}"
    with_macros = "-Xcompiler=-dD" if "nvcc" in sys.argv[2] else "-dD"
    text = compile_text(folder, probe, "-E", with_macros).read_text()
    macros = dict(re.findall(r"(?m)^#define (\w+)(.*)", text))
    ours = re.sub(r'(?m)^#(?!define).*|"(\\.|[^"\\])*"', "", text.partition("shmem_ours_begin")[2])
    words = set(re.findall(r"\b[A-Za-z]\w*", ours)) - {*KEYWORDS.split(), *macros}
    words.discard("global")  # the program's own __global__ expands to it
    words = sorted(word for word in words | {"T", "N", "I"} if not TAKEN.fullmatch(word))
    constants = [name for name in macros if re.match(r"_?G?SHMEM_", name) and macros[name].strip()]
    constants = [name for name in constants if name != "GSHMEM_HEADER_WARNINGS"]
    assert {"pe", "dest", "nelems"} <= {*words} and "SHMEM_TEAM_WORLD" in constants

    hostile = [FOREIGN, *(f"#define {word} 4" for word in words), ENTRIES]
    hostile += [f'#if {word} != 4\n#error "{word} is lost"\n#endif' for word in words]
    hostile += [f"extern char shmem_{i}[sizeof({name})];" for i, name in enumerate(constants)]
    hostile.append((HERE / "program.h").read_text())
    compile_text(folder, "\n".join(hostile), "-c")
    print(f"It compiles after {len(words)} macros, and uses {len(constants)} constants")


with tempfile.TemporaryDirectory() as scratch:
    check(Path(scratch))
