"""Tables of a comparison: each row beside the peers, and the speed targets."""

from __future__ import annotations

from statistics import geometric_mean

from contestants import OURS, SCENES
from results import Cell, Ratio, Results, quickest, ratio

# What programs do most, for a mean that the many sizes of plain copies do not swamp.
CORE_CELLS = {
    "p/heap/8",
    "g/heap/8",
    "fetch_add/heap/8",
    "fetch_add/global/8",
    "round_trip/heap/8",
    "barrier_all/heap/0",
    "reduce/heap/8",
    "reduce/heap/1048576",
    "put/heap/1048576",
    "iput/heap/4096",
}


# These stand beside MPI's calls, apart from the rows of the standard.
BEYOND_ROWS = {"avg_reduce", "any_reduce", "reduce_scatter", "scatter", "gather", "send_recv"}
APPLICATIONS = {"histogram", "index_gather", "sort"}
LARGE_COLLECTIVES = ("reduce", "broadcast", "fcollect", "alltoall")


def is_compared(cell: Cell) -> bool:
    return cell.row not in {"copy", *BEYOND_ROWS, *APPLICATIONS} and not cell.row.startswith("raw_")


def speedup(results: Results, peer: str, cell: Cell) -> Ratio | None:
    """The peer's time over ours. Where it has no teams, its active set stands in."""
    stand_in = cell._replace(row="sync_all" if cell.row == "team_sync" else cell.row + "_set")
    return ratio(results.of(peer, cell) or results.of(peer, stand_in), results.of(OURS, cell))


def speedups(results: Results, peer: str) -> dict[str, Ratio]:
    found = {str(c): speedup(results, peer, c) for c in results.cells(OURS) if is_compared(c)}
    return {name: each for name, each in found.items() if each}


def shown(found: Ratio) -> str:
    return f"{'' if found.same_distance else '~'}{found.value:.2f}"


def print_rows(results: Results) -> None:
    peers = [library for library in results.libraries if library != OURS]
    print(f"{'ns, and times ours':34}{OURS:>12}" + "".join(f"{peer:>22}" for peer in peers))
    for cell in results.cells(OURS):
        if cell.row.startswith("raw_copy"):
            continue
        line = f"{cell!s:34}{quickest(results.of(OURS, cell)):12.1f}"
        for peer in peers:
            found = speedup(results, peer, cell)
            line += f"{found.first_ns:13.1f}{shown(found):>9}" if found else " " * 22
        print(line.rstrip())
    for name in dict.fromkeys(f"{s.library}:{s.setting} in {s.cell}" for s in results.failures):
        print(f"failed: {name}")


def print_target(title: str, found: Ratio | float | None, relation: str, bound: float) -> None:
    if found is None:
        return
    value = found.value if isinstance(found, Ratio) else found
    text = shown(found) if isinstance(found, Ratio) else f"{value:.2f}"
    verdict = "met" if (value <= bound if relation == "<=" else value >= bound) else "MISSED"
    times = f"{found.first_ns:.1f} / {found.second_ns:.1f} ns" if isinstance(found, Ratio) else ""
    print(f"{title:62}{text:>8} {relation} {bound:<5g} {verdict:7}{times}".rstrip())


def print_worst(title: str, ratios: dict[str, Ratio], bound: float) -> None:
    ranked = sorted(ratios, key=lambda name: ratios[name].value)
    if ranked:
        print_target(f"{title}, worst of {len(ranked)}", ratios[ranked[0]], ">=", bound)
    below = [f"{name} {shown(ratios[name])}" for name in ranked if ratios[name].value < bound]
    if below:
        print(f"    {len(below)} below: {', '.join(below[:12])}{', ...' * (len(below) > 12)}")


def print_against(results: Results, peer: str, mean: float, worst: float) -> None:
    found = speedups(results, peer)
    core = {name: each for name, each in found.items() if name in CORE_CELLS}
    for kind, ratios in ("all", found), ("core", core):
        if ratios:
            value = geometric_mean(each.value for each in ratios.values())
            print_target(f"{peer} / ours, mean of {kind} {len(ratios)} rows", value, ">=", mean)
    print_worst(f"{peer} / ours", found, worst)


def print_against_mpi(results: Results) -> None:
    cells = [cell for cell in results.cells(OURS) if cell.row in BEYOND_ROWS]
    every = {str(cell): speedup(results, "openmpi", cell) for cell in cells}
    found = {name: each for name, each in every.items() if each}
    if found:
        mean = geometric_mean(each.value for each in found.values())
        print_target(f"MPI / ours, mean of {len(found)} rows", mean, ">=", 1)
    print_worst("MPI / ours", found, 1)


def print_limits(results: Results) -> None:
    def attempts(limit: str, memory: str, size: int) -> list[Cell]:
        cells = results.cells(OURS)
        return [c for c in cells if c.row.startswith(limit) and c[1:] == (memory, size)]

    limits = [
        ("p", 8, "raw_call", 8, 1.5),
        ("g", 8, "raw_call", 8, 1.5),
        ("fetch_add", 8, "raw_fetch_add", 8, 2),
        ("round_trip", 8, "raw_round_trip", 8, 1.1),
        ("barrier_all", 0, "raw_barrier", 0, 1.1),
        *((row, 8, "raw_barrier", 0, 1.5) for row in ("reduce", "broadcast", "fcollect")),
        ("alltoall", 8, "raw_barrier", 0, 1.5),
        ("reduce", 1 << 20, "raw_reduce", 1 << 20, 1.2),
        *(("any_reduce", mib << 20, "reduce", mib << 20, 1.5) for mib in (8, 16, 64)),
    ]
    for row, size, limit, limit_size, bound in limits:
        ours = results.of(OURS, Cell(row, "heap", size))
        raw = results.of(OURS, *attempts(limit, "heap", limit_size))
        print_target(f"{row} of {size} bytes / {limit}", ratio(ours, raw), "<=", bound)
    for row in "p", "g", "fetch_add":
        pair = (results.of(OURS, Cell(row, memory, 8)) for memory in ("global", "heap"))
        print_target(f"{row}: globals / heap", ratio(*pair), "<=", 1.05)
    copies = {
        str(cell): ratio(results.of(OURS, *attempts("raw_copy", *cell[1:])), results.of(OURS, cell))
        for cell in results.cells(OURS)
        if cell.row == "copy"
    }
    print_worst("raw_copy / copy", {name: each for name, each in copies.items() if each}, 0.95)


def print_targets(results: Results, scene: str) -> None:
    def against(peer: str, cell: Cell, bound: float) -> None:
        print_target(f"{peer} / ours, {cell}", speedup(results, peer, cell), ">=", bound)

    for cell in results.cells(OURS):
        if cell.row in APPLICATIONS:
            against("openmpi", cell, 1)
    if scene == "node":
        print_limits(results)
        print_against(results, "openmpi", 4.5, 1)
        for peer in results.libraries:
            if peer != OURS and not peer.startswith("openmpi"):
                print_against(results, peer, 2, 1)
    elif scene == "tcp":
        against("openmpi5", Cell("p", "heap", 8), 10)
        against("openmpi5", Cell("iput", "heap", 4096), 50)
        for row in "put", "get":
            against("openmpi5", Cell(row, "heap", 1 << 20), 2)
        for row in LARGE_COLLECTIVES:
            against("openmpi5", Cell(row, "heap", 1 << 20), 1.3)
        print_against(results, "openmpi5", 2, 0.95)
    elif scene == "crowd":
        against("openmpi", Cell("barrier_all", "heap", 0), 1)
    else:
        against("openmpi", Cell("start_stop", "heap", 0), 5)


def print_report(results: Results, scene: str, rows: bool) -> None:
    print(f"\n== {SCENES[scene].title} (~ marks samples at different distances)")
    if rows:
        print_rows(results)
        print()
    print_targets(results, scene)
    print_against_mpi(results)
