"""Sets gshmem-bench-gpu's rows on one PE beside the targets: targets.py GSHMEM_CSV [NVSHMEM_CSV].

A bulk transfer of 1 MiB or more should reach 90% of a device-to-device copy's speed, and no row
should be slower than NVSHMEM's. A miss is reported, and is not a failure.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BASELINE = "raw_copy"
BULK_ROWS = re.compile(r"(put|get)_(on_stream|by_grid)")
BULK_FROM_BYTES = 1 << 20
LEAST_SHARE = 0.9
NOISE = 1.03
MET, MISSED, UNKNOWN = "met", "MISSED", "not judged"

# By row and bytes: microseconds, or the words that the benchmark printed in their place.
Times = dict[tuple[str, int], "float | str"]


def read_times(path: Path) -> Times:
    """Passes over other lines, since libraries print warnings among the rows."""
    rows = re.findall(r"(?m)^(\w+),1,(\d+),([^,\n]+),", path.read_text(errors="replace"))
    return {
        (row, int(size)): float(time) if re.fullmatch(r"\d+\.\d+", time) else time
        for row, size, time in rows
    }


@dataclass(frozen=True)
class Verdict:
    word: str
    ratio: float | None = None

    def __str__(self) -> str:
        return self.word if self.ratio is None else f"{self.ratio:.3f} {self.word}"


def _ratio(above: float | str | None, below: float | str | None) -> float | None:
    if isinstance(above, float) and isinstance(below, float) and min(above, below) > 0:
        return above / below
    return None


def against_copy(ours: Times, row: str, size: int) -> Verdict | None:
    if size < BULK_FROM_BYTES or not BULK_ROWS.fullmatch(row):
        return None
    share = _ratio(ours.get((BASELINE, size)), ours.get((row, size)))
    if share is None:
        return Verdict(UNKNOWN)
    return Verdict(MET if share >= LEAST_SHARE else MISSED, share)


def against_nvshmem(ours: Times, theirs: Times, row: str, size: int) -> Verdict | None:
    if row == BASELINE:
        return None
    slowness = _ratio(ours.get((row, size)), theirs.get((row, size)))
    if slowness is None:
        return Verdict(UNKNOWN)
    return Verdict(MET if slowness <= 1 else MISSED, slowness)


def _summary(target: str, verdicts: list[Verdict]) -> str:
    count = Counter(verdict.word for verdict in verdicts)
    if not count[MET] and not count[MISSED]:
        return f"{target}: NOT JUDGED, for lack of figures"
    whole = "MISSED" if count[MISSED] else "INCOMPLETE" if count[UNKNOWN] else "MET"
    rows = ", ".join(f"{count[word]} {word.lower()}" for word in (MET, MISSED, UNKNOWN))
    return f"{target}: {whole} (rows: {rows})"


def _shown(time: float | str | None) -> str:
    return f"{time:.3f}" if isinstance(time, float) else time or "-"


def report(ours: Times, theirs: Times) -> Iterator[str]:
    if "not measured" in ours.values():
        yield "The simulator ran the benchmark: nothing was timed, and no target is judged."
        return
    line = "{:<21}{:>9}{:>14}{:>14}{:>16}{:>18}".format
    yield line("row", "bytes", "gshmem us", "NVSHMEM us", "share of copy", "time / NVSHMEM's")
    copies, peers = [], []
    for key in {**ours, **theirs}:
        copy, peer = against_copy(ours, *key), against_nvshmem(ours, theirs, *key)
        copies += [copy] if copy else []
        peers += [peer] if peer else []
        times = _shown(ours.get(key)), _shown(theirs.get(key))
        yield line(*key, *times, str(copy or "-"), str(peer or "-"))
    yield ""
    yield _summary("90% of a device-to-device copy from 1 MiB", copies)
    yield _summary("No row behind NVSHMEM", peers)
    if close := sum(1 < (verdict.ratio or 0) <= NOISE for verdict in peers):
        yield f"Rows that are behind by at most 3%, which may be noise: {close}"


def main() -> None:
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    try:
        ours, theirs, *_ = [*(read_times(Path(name)) for name in sys.argv[1:]), Times()]
    except OSError as error:
        raise SystemExit(f"targets.py: {error}") from error
    print(*report(ours, theirs), sep="\n")


if __name__ == "__main__":
    main()
