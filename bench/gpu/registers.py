"""Checks that any one call fits in 64 registers on sm_90, so that a block may have 1,024 threads.

Each call gets a kernel of its own. The kernels share source files, because a kernel's count can
rise with its neighbours, and each file is compiled without and with -rdc. The library's own kernels
must fit too.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from commands import ROOT, nvcc_for, output_of

sys.path.append(str(ROOT / "src/api"))
from routines import Routine, fill, read_routines

LIMIT = 64
KERNELS_PER_FILE = 24
# Narrow types take the most registers; bfloat16 is special only where elements are combined.
# A family that has none of these is tried with its first.
TYPES = ("float", "bfloat16", "int8")
# Other operations differ from these by one instruction.
OTHER_OPERATIONS = r"(^|_)(and|or|xor|min|prod)_(reduce|to_all)"
# For the tests: the most demanding call of each kind.
QUICK = [
    "putmem_signal_block",
    "int8_iget_warp",
    "collect32_warp",
    "int_wait_until_some",
    "set_lock",
    "barrier_all",
    "float_alltoall_block",
    "float_broadcast_block",
    "collectmem_warp",
    "bfloat16_sum_reduce_block",
    "int8_max_reduce",
    "float_sum_to_all_block",
]


class Usage(NamedTuple):
    registers: int
    stack: int


def all_calls() -> dict[str, Routine]:
    return {
        routine.name + ("" if scope == "thread" else f"_{scope}"): routine
        for routine in read_routines()
        for scope in routine.scopes
    }


def representatives(calls: dict[str, Routine]) -> list[str]:
    """Every family in every form, but only some of its types, widths and operations."""
    families: dict[str, dict[str, str]] = {}
    for name, routine in calls.items():
        if not routine.has_ctx and not re.search(OTHER_OPERATIONS + r"|_nbi", name):
            element = routine.element.name if routine.element else ""
            family = re.sub(r"\d+", "", name.replace(element, "", 1))
            families.setdefault(family, {}).setdefault(element, name)
    chosen = []
    for family, by_type in families.items():
        types = TYPES if re.search("reduce|scan", family) else ("float", "int8")
        chosen += [by_type[t] for t in types if t in by_type] or list(by_type.values())[:1]
    return chosen + [name for name in calls if re.match(r"ctx_(put|get)mem", name)]


def kernel_for(name: str, routine: Routine) -> str:
    """The arguments are the kernel's own, so the compiler can assume nothing about them."""
    parameters = list(routine.parameters)
    call = f"gshmem_{name}({', '.join(routine.arguments)})"
    if not routine.result.endswith("void"):
        parameters.append(f"{routine.result} *returned")
        call = f"*returned = {call}"
    text = f'extern "C" __global__ void call_{name}({", ".join(parameters)}) {{ {call}; }}\n'
    return fill(text, prefix="gshmem")


def compile_kernels(nvcc: list[str], source: Path, relocatable: bool) -> dict[str, Usage]:
    cubin = str(source.with_suffix(".rdc.cubin" if relocatable else ".cubin"))
    command = [*nvcc, "-arch=sm_90", "-cubin"]
    if relocatable:
        # Only the linker knows what a kernel needs together with its callees.
        output_of(*command, "-rdc=true", str(source), "-o", cubin)
        log = output_of(*command, "-dlink", "-Xnvlink=-v", cubin, "-o", f"{cubin}.linked")
        found = re.findall(r"for 'call_(\w+)':\s.*used (\d+) registers.*?(\d+) stack", log)
    else:
        log = output_of(*command, "-Xptxas=-v", str(source), "-o", cubin)
        found = re.findall(
            r"entry function 'call_(\w+)'(?s:.*?)Used (\d+) registers"
            r"(?:.*?(\d+) bytes cumulative stack)?",
            log,
        )
    return {name: Usage(int(registers), int(stack or 0)) for name, registers, stack in found}


def library_registers(build: Path) -> dict[str, int]:
    """Asks the simulator, which reads the machine code that the library carries."""
    driver = ctypes.CDLL(str(build / "tests/gpusim/libcuda.so.1"))

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise SystemExit(f"{function} failed with error {status} on the library's kernels")

    context, module, name = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
    number = ctypes.c_int()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), (build / "src/kernels.fatbin").read_bytes())
    call("cuModuleGetFunctionCount", ctypes.byref(number), module)
    kernels = (ctypes.c_void_p * number.value)()
    call("cuModuleEnumerateFunctions", kernels, number, module)
    num_regs = 4  # CU_FUNC_ATTRIBUTE_NUM_REGS
    counts = {}
    for kernel in map(ctypes.c_void_p, kernels):
        call("cuFuncGetName", ctypes.byref(name), kernel)
        call("cuFuncGetAttribute", ctypes.byref(number), num_regs, kernel)
        counts[(name.value or b"").decode()] = number.value
    if not counts or 0 in counts.values():
        raise SystemExit("the library has no sm_90 code; add 90 to GSHMEM_KERNEL_ARCHITECTURES")
    return counts


def select(options: argparse.Namespace, calls: dict[str, Routine]) -> list[str]:
    usual = QUICK if options.quick else representatives(calls)
    chosen = []
    for pattern in options.calls:
        try:
            matches = [pattern] if pattern in calls else [n for n in usual if re.search(pattern, n)]
        except re.error as error:
            raise SystemExit(f"{pattern} is not a regular expression: {error}") from error
        if not matches:
            raise SystemExit(f"{pattern} matches no call; they are like {QUICK[0]}")
        chosen += matches
    return list(dict.fromkeys(chosen)) or usual


def sweep(options: argparse.Namespace) -> list[int]:
    calls = all_calls()
    names = select(options, calls)
    # Dealt out like cards, so that each file mixes families.
    files = len(names) if options.alone else -(-len(names) // KERNELS_PER_FILE)
    nvcc = [*nvcc_for(options), *(f"-D{macro}" for macro in options.define)]
    plain: dict[str, Usage] = {}
    linked: dict[str, Usage] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        jobs = []
        for index in range(files):
            source = Path(scratch, f"calls{index}.cu")
            kernels = (kernel_for(name, calls[name]) for name in names[index::files])
            source.write_text("#include <gshmem.h>\n" + "".join(kernels))
            for results, relocatable in ((plain, False), (linked, True)):
                jobs.append((results, pool.submit(compile_kernels, nvcc, source, relocatable)))
        for results, job in jobs:
            results.update(job.result())
    print(f"{'call':44} registers  stack  with -rdc  stack")
    for name in names:
        (registers, stack), (rdc_registers, rdc_stack) = plain[name], linked[name]
        line = f"{name:44}{registers:10}{stack:7}{rdc_registers:11}{rdc_stack:7}"
        print(line + verdict(max(registers, rdc_registers)))
    return [max(plain[name].registers, linked[name].registers) for name in names]


def verdict(registers: int) -> str:
    return "  TOO MANY" if registers > LIMIT else ""


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("calls", nargs="*", help="such as int8_sum_reduce_warp, or a pattern such as 'scan.*block'")
    add("--quick", action="store_true", help="only the calls that the tests hold")
    add("--alone", action="store_true", help="give each kernel a file of its own")
    add("--library", action="store_true", help="only the library's own kernels")
    add("-D", dest="define", action="append", default=[], help="a macro, such as GSHMEM_P2P_ONLY")
    add("--jobs", type=int, default=os.cpu_count(), help="compilers at once; default: all cores")


def run(options: argparse.Namespace) -> bool:
    counts = [] if options.library else sweep(options)
    if options.library or not options.calls:
        for name, registers in library_registers(options.build).items():
            print(f"{name:44}{registers:10}{verdict(registers)}")
            counts.append(registers)
    over = sum(count > LIMIT for count in counts)
    print(f"{len(counts) - over} of {len(counts)} kernels fit in {LIMIT} registers")
    return over == 0
