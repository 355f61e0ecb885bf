"""Counts the slow events on the critical path of each collective and transfer, on the simulator.

Each figure is the largest among the job's GPUs. They are counts, never times.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from commands import FOLDER, ROOT, output_of

HELD = FOLDER / "counts.txt"
KIB = 1024
# The grids are then those of an H100.
MULTIPROCESSORS = 132
SERVICE_DEVICES = 100
# A call with this after its name is made with GSHMEM_MULTICAST=off.
UNICAST = "_unicast"
UNSET_FOR_TESTS = ["-u", "GSHMEM_TEST_NODES", "-u", "GSHMEM_TEST_PROFILE"]
GPU_COUNTS = range(8, 1, -1)
# A simulated peer is slow, which must not make a short wait take the path of a lasting one.
SHORT_WAITS = ["GSHMEM_KERNEL_SPINS=1000000000", "GPUSIM_CLOCK_DIVISOR=1000"]


class Row(NamedTuple):
    call: str
    form: str
    size: int

    def __str__(self) -> str:
        return f"{self.call}/{self.form}/{self.size}"


class Counts(NamedTuple):
    launches: int
    hops: int
    reads: int
    fences: int
    pcie: int
    blocks: int
    peer_read: int
    peer_written: int


Table = dict[tuple[str, int], Counts]  # by row and number of GPUs

SMALL = [8, 140, 4 * KIB]
ODD = [1, 139, 4 * KIB - 1]
ALLREDUCE = [*SMALL, 4 * KIB + 4, 16 * KIB - 4, 16 * KIB, 200_000, 200_004]
# The sizes on a stream. A block takes those up to 4 KiB.
SIZES = {
    "barrier": [0],
    "sync": [0],
    "allreduce": [*ALLREDUCE, 256 * KIB, 2048 * KIB],
    "allreduce_int8": ODD,
    "to_all": [8, 4 * KIB],
    "reduce_scatter": [8, 4 * KIB, 64 * KIB],
    "scan": [8, 4 * KIB],
    "broadcast": [8, 139, 4 * KIB - 1, 4 * KIB, 256 * KIB],
    "fcollect": [8, 139, 4 * KIB - 1, 4 * KIB, 64 * KIB],
    "alltoall": [8, 139, 4 * KIB - 1, 4 * KIB, 64 * KIB],
    "collect": [139, 4 * KIB],
    "alltoalls": [140],
    "scatter": [139, 4 * KIB],
    "gather": [139, 4 * KIB],
    "put": [8, 4 * KIB - 1, 256 * KIB],
    "get": [8, 4 * KIB - 1, 256 * KIB],
    "iput": [4 * KIB],
    "iget": [4 * KIB],
    "put_signal": [8, 4 * KIB],
    "quiet": [0],
}
OTHER_ROWS = [
    Row("allreduce", "block", 256 * KIB),
    Row("broadcast" + UNICAST, "stream", 256 * KIB),
    Row("send", "stream", 4 * KIB),
    Row("p", "stream", 4),
    Row("p", "thread", 4),
    Row("g", "thread", 4),
    Row("g_loop", "thread", 32),
    Row("g_relaxed_loop", "thread", 32),
    Row("fetch_add", "thread", 4),
]
ROWS = [
    Row(call, form, size)
    for call, sizes in SIZES.items()
    for form in ("stream", "block")
    for size in sizes
    if form == "stream" or size <= 4 * KIB
] + OTHER_ROWS

# The most launches, hops, reads and fences that a row may take; None for any number.
Budget = tuple[int, "int | None", "int | None", "int | None"]


def budget_of(row: Row) -> Budget | None:
    small = 16 * KIB if row.form == "stream" else 4 * KIB
    if row.call == "barrier":
        return (1, 1, 0, 1)
    if row.call in ("fcollect", "alltoall", "broadcast") and row.size <= 4 * KIB:
        return (1, 1, 0, 0)
    if row.call.startswith("allreduce") and row.size <= small:
        return (1, 1, 0, 0)
    if row.call.startswith("allreduce") and row.form == "stream":
        return (1, 2, 1, 2) if row.size <= 200 * KIB else (1, None, None, None)
    return None


def is_within(counts: Counts, budget: Budget) -> bool:
    return all(most is None or count <= most for count, most in zip(counts, budget))


def usual_rows(gpus: int) -> list[Row]:
    """Every row on 8 GPUs. On 6, those with a budget; on other numbers, a few of odd length."""
    if gpus == 8:
        return ROWS
    rows = [row for row in ROWS if budget_of(row) and row.size <= 200 * KIB]
    if gpus != 6:
        rows = [row for row in rows if row.size in (0, 140, 4095, 16380, 200_004)]
    return [*rows, Row("allreduce", "stream", 1024 * KIB + 4)] if gpus == 2 else rows


def held_rows(gpus: int) -> list[Row]:
    """Not the slowest, nor active sets, whose counts vary with the order in which PEs arrive."""
    return [
        row
        for row in usual_rows(gpus)
        if row.call != "to_all" and (gpus == 2 or row.size <= 256 * KIB)
    ]


def select(patterns: list[str]) -> list[Row]:
    """A whole row may have any size. Anything else is a regular expression for the usual rows."""
    rows = []
    for pattern in patterns:
        if whole := re.fullmatch(r"(\w+)/(\w+)/(\d+)", pattern):
            rows.append(Row(whole[1], whole[2], int(whole[3])))
            continue
        try:
            matches = [row for row in ROWS if re.match(pattern, str(row))]
        except re.error as error:
            raise SystemExit(f"{pattern} is not a regular expression: {error}") from error
        if not matches:
            raise SystemExit(f"{pattern} matches no row; they are like {ROWS[5]}")
        rows += matches
    return list(dict.fromkeys(rows))


def run_job(options: argparse.Namespace, rows: list[Row], gpus: int, *settings: str) -> Table:
    program = options.program or options.build / "bench/gpu/gshmem-counts"
    with tempfile.TemporaryDirectory() as scratch:
        output = output_of(
            # The held counts are for one node under the normal profile, whatever other tests use.
            *("env", *(UNSET_FOR_TESTS if options.check else [])),
            f"GPUSIM_COST_FILE={scratch}/meter",
            f"GPUSIM_DEVICES={gpus}",
            f"GPUSIM_SMS={options.sms}",
            # Weak ordering changes no count, and doubles the time.
            f"GPUSIM_WEAK_MEMORY={os.environ.get('GPUSIM_WEAK_MEMORY', 0)}",
            *([] if options.service else SHORT_WAITS),
            *settings,
            str(ROOT / "tests/launch/run"),
            *("-n", str(gpus), "--timeout", str(options.timeout), "--gpu", "simulator"),
            *("--simulator-dir", str(options.build / "tests/gpusim")),
            *("--", str(program), *map(str, rows)),
        )
    if options.raw:
        print(output, end="")
    devices: dict[str, list[Counts]] = {str(row): [] for row in rows}
    for label, text in re.findall(r"^cost (\S+) (.*)$", output, re.MULTILINE):
        fields = dict(field.split("=") for field in text.split())
        if "lost" in fields:
            raise SystemExit(f"the meter lost track of {label}; --raw shows why")
        if int(fields["device"]) < SERVICE_DEVICES or options.service:
            devices[label].append(Counts(*(int(fields[name]) for name in Counts._fields)))
    nothing = Counts(*(0 for _ in Counts._fields))
    return {
        (label, gpus): Counts(*(max(column) for column in zip(nothing, *lines)))
        for label, lines in devices.items()
    }


def measure(options: argparse.Namespace, rows: list[Row], gpus: int) -> Table:
    renamed = {row: row._replace(call=row.call.removesuffix(UNICAST)) for row in rows}
    table: Table = {}
    for settings in ([], ["GSHMEM_MULTICAST=off"]):
        if part := [row for row in rows if row.call.endswith(UNICAST) == bool(settings)]:
            counted = run_job(options, [renamed[row] for row in part], gpus, *settings)
            table.update({(str(row), gpus): counted[str(renamed[row]), gpus] for row in part})
    return table


def line_of(label: str, gpus: object, figures: tuple[object, ...]) -> str:
    cells = (f"{figure:>{len(name) + 2}}" for figure, name in zip(figures, Counts._fields))
    return f"{label:32}{gpus:>4}{''.join(cells)}"


HEADING = line_of("call/form/bytes", "gpus", Counts._fields)


def read_held() -> Table:
    lines = [line.split() for line in HELD.read_text().splitlines() if not line.startswith("#")]
    return {(label, int(gpus)): Counts(*map(int, rest)) for label, gpus, *rest in lines[1:]}


def write_held(measured: Table) -> None:
    table = {**(read_held() if HELD.exists() else {}), **measured}
    keys = [(str(row), gpus) for gpus in GPU_COUNTS for row in held_rows(gpus)]
    lines = [
        "# The tests hold these. `scripts/device-cost counts --update` rewrites them.",
        HEADING,
    ]
    lines += [line_of(*key, table[key]) for key in keys if key in table]
    HELD.write_text("\n".join(lines) + "\n")


def gpu_count(text: str) -> int:
    if not text.isdigit() or not 2 <= int(text) <= 16:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 2 to 16")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("rows", nargs="*", help="such as allreduce/stream/4100, or a pattern such as '.*/block'")
    add("--gpus", type=gpu_count, nargs="+", default=GPU_COUNTS, help="default: 8 down to 2")
    add("--sms", type=int, default=MULTIPROCESSORS, help="of each GPU; default: %(default)s")
    add("--raw", action="store_true", help="also print the meter's lines, one for each GPU")
    add("--service", action="store_true", help="include the service kernel and lasting waits")
    add("--program", type=Path, help="counts.cu as built elsewhere, such as for another release")
    add("--timeout", type=int, default=600, help="seconds for each job; default: %(default)s")
    held = parser.add_mutually_exclusive_group()
    held.add_argument(
        "--check", action="store_true", help=f"fail unless {HELD.name} and budgets hold"
    )
    held.add_argument("--update", action="store_true", help=f"write the figures to {HELD.name}")


def run(options: argparse.Namespace) -> bool:
    held = read_held() if options.check else {}
    problems = []
    print(f"{HEADING}  budget", flush=True)
    for gpus in options.gpus:
        usual = held_rows if options.check or options.update else usual_rows
        rows = select(options.rows) or usual(gpus)
        table = measure(options, rows, gpus)
        for row in rows:
            key = (str(row), gpus)
            line = line_of(*key, table[key])
            if options.check and held.get(key) != table[key]:
                was = line_of(*key, held[key]) if key in held else "nothing"
                problems.append(f"held    {was}\ncounted {line}")
            if budget := budget_of(row):
                limits = " / ".join("any" if most is None else str(most) for most in budget)
                line += f"  {limits} {'met' if is_within(table[key], budget) else 'MISSED'}"
                if options.check and not is_within(table[key], budget):
                    problems.append(f"{'':8}{line}")
            print(line, flush=True)
        if options.update:
            write_held(table)
    if problems:
        print(f"\n{'':8}{HEADING}", *problems, sep="\n", file=sys.stderr)
        print(
            "If a change of counts is meant, run scripts/device-cost counts --update",
            file=sys.stderr,
        )
    return not problems
