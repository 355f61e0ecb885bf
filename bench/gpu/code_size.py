"""Reports what one call costs a kernel: registers, stack, SASS instructions and compile time."""

from __future__ import annotations

import argparse
import re
import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path

from commands import FOLDER, nvcc_for, output_of

COMPILE_TIME_TARGET = 3.0


@dataclass(frozen=True)
class Case:
    call: str
    p2p_only: bool
    target: tuple[int, int] | None  # registers and instructions


CASES = [
    Case("int_p", False, (20, 110)),
    Case("int_p", True, (12, 16)),
    Case("putmem_signal_block", False, (32, 550)),
    Case("putmem_signal_block", True, None),
    Case("barrier_all_block", False, (40, 1000)),
    Case("barrier_all_block", True, (26, 90)),
    Case("float_sum_reduce_block", False, (64, 3000)),
    Case("float_sum_reduce_block", True, None),
]


def instructions_in(listing: str) -> list[str]:
    """Without the padding, and the endless branch that precedes it."""
    lines = re.findall(r"^\s+/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", listing, re.MULTILINE)
    return [text for at, text in lines if text not in ("NOP", f"BRA {int(at, 16):#x}")]


def report_resources(nvcc: list[str], case: Case, folder: Path) -> None:
    name = case.call + (".p2p_only" if case.p2p_only else "")
    cubin = str(folder / f"{name}.cubin")
    defines = [f"-DCALL_{case.call}"] + (["-DGSHMEM_P2P_ONLY"] if case.p2p_only else [])
    log = output_of(*nvcc, *defines, "-cubin", "-Xptxas=-v", "-o", cubin)
    registers = int(re.findall(r"Used (\d+) registers", log)[0])
    stack = sum(map(int, re.findall(r"(\d+) bytes stack frame", log)))
    listing = output_of("cuobjdump", "-sass", cubin)
    (folder / f"{name}.sass").write_text(listing)
    code = instructions_in(listing)
    verdict = ""
    if case.target:
        met = stack == 0 and registers <= case.target[0] and len(code) <= case.target[1]
        verdict = f"{case.target[0]} / {case.target[1]} {'met' if met else 'MISSED'}"
    wide = sum(bool(re.search(r"\bLDG?\.E\S*\.128", text)) for text in code)
    print(f"{name:32}{registers:10}{stack:7}{len(code):14}{wide:15}  {verdict}", flush=True)


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_compile_times(nvcc: list[str], calls: list[str], rounds: int, folder: Path) -> None:
    defines = ["WITHOUT_GSHMEM"] + [f"CALL_{call}" for call in calls]
    commands = [[*nvcc, f"-D{define}", "-c", "-o", str(folder / "kernel.o")] for define in defines]
    samples = [[cpu_seconds(command) for command in commands] for _ in range(rounds)]
    plain, *others = (min(column) for column in zip(*samples, strict=True))
    print(f"\nCPU seconds to compile, best of {rounds}; {plain:.2f} without gshmem")
    for call, seconds in zip(calls, others, strict=True):
        verdict = "met" if seconds <= COMPILE_TIME_TARGET * plain else "MISSED"
        print(f"{call:32}{seconds:10.2f}{seconds / plain:7.1f}x  {COMPILE_TIME_TARGET}x {verdict}")


CALLS = list(dict.fromkeys(case.call for case in CASES))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calls", nargs="*", help=f"of {', '.join(CALLS)}; by default all")
    parser.add_argument("--arch", default="sm_90", help="the targets are for the default, sm_90")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 leaves it out")
    parser.add_argument("--keep", type=Path, help="a folder to leave the SASS listings in")


def run(options: argparse.Namespace) -> bool:
    for call in options.calls:
        if call not in CALLS:
            raise SystemExit(f"{call} is not one of {', '.join(CALLS)}")
    calls = options.calls or CALLS
    nvcc = [*nvcc_for(options), f"-arch={options.arch}", str(FOLDER / "one_call.cu")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print(f"{'call':32} registers  stack  instructions  16-byte loads  target")
        for case in CASES:
            if case.call in calls:
                report_resources(nvcc, case, folder)
        if options.rounds > 0:
            report_compile_times(nvcc, calls, options.rounds, Path(scratch))
    return True
