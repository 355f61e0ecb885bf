"""Counts the instructions of single host calls between two PEs on one node, with callgrind.

A count covers the library and the caller's few instructions for the call, and no waiting.
With --against, the status is 1 if a call takes over 3% more than in the other library.
With --gpu alone, it is 1 if the GPU changes a count, other than for a buffer from malloc.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
CALLS = re.findall(r"(?m)^COUNTED\((\w+),", (HERE / "instructions.c").read_text())
WARM_UP = 2  # the first calls bind symbols and fill the library's caches
TOLERANCE = 1.03
ONLY_ON_PE_0 = 'tool=$1; shift; [ "$PMIX_RANK" = 0 ] || tool=; exec $tool "$@"'


def count(build: Path, prefix: Path, gpu: bool) -> dict[str, int]:
    if not (prefix / "lib/libgshmem.so.0").exists():
        sys.exit(f"instructions: {prefix} has no lib/libgshmem.so.0")
    launch = [str(HERE.parent / "tests/launch/run"), "-n", "2", "--timeout", "300"]
    program = [str(build / "bench/bench_instructions")]
    if gpu:
        launch += ["--gpu", "auto", "--simulator-dir", str(build / "tests/gpusim")]
        program.append("--gpu")
    environment = {"GSHMEM_GPU": "on" if gpu else "off", "LD_LIBRARY_PATH": str(prefix / "lib")}
    with tempfile.TemporaryDirectory() as folder:
        tool = "valgrind --quiet --tool=callgrind --collect-atstart=no --combine-dumps=yes"
        tool += f" --callgrind-out-file={folder}/counts --toggle-collect=counted_*"
        tool += "".join(f" --dump-after=counted_{call}" for call in CALLS)
        command = [*launch, "--", "sh", "-fc", ONLY_ON_PE_0, "sh", tool, *program]
        if status := subprocess.run(command, env=os.environ | environment).returncode:
            sys.exit(status)
        dumps = Path(folder, "counts").read_text()

    samples = defaultdict(list)
    for call, total in re.findall(
        r"(?s)Trigger: --dump-after=counted_(\w+).*?totals: (\d+)", dumps
    ):
        samples[call].append(int(total))
    for call in CALLS:
        if len(set(samples[call][WARM_UP:])) != 1 or samples[call][-1] == 0:
            sys.exit(f"instructions: {call} has no exact count in {prefix}: {samples[call]}")
    return {call: samples[call][-1] for call in CALLS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="instructions", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="where the benchmark is built")
    parser.add_argument("--against", type=Path, metavar="PREFIX", help="another install or build")
    parser.add_argument("--gpu", action="store_true", help="attach a GPU, or the simulator, first")
    options = parser.parse_args()
    if not shutil.which("valgrind"):
        print("skipped: valgrind is not installed")
        return 77
    build = options.build.resolve()
    ours = count(build, build, options.gpu)
    if not options.against:
        print("\n".join(f"{call:<16}{ours[call]:>8}" for call in CALLS))
        plain = count(build, build, gpu=False) if options.gpu else ours
        unequal = [call for call in CALLS if ours[call] != plain[call] and "malloc" not in call]
        for call in unequal:
            print(f"instructions: {call} takes {plain[call]} without a GPU")
        return int(bool(unequal))
    theirs = count(build, options.against.resolve(), options.gpu)
    print(f"{'call':<16}{'this':>8}{'other':>8}{'change':>9}")
    for call in CALLS:
        print(f"{call:<16}{ours[call]:>8}{theirs[call]:>8}{ours[call] / theirs[call] - 1:>+9.1%}")
    return int(any(ours[call] > TOLERANCE * theirs[call] for call in CALLS))


if __name__ == "__main__":
    sys.exit(main())
