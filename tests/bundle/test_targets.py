"""The bundle's verdicts, on made-up figures."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parents[2] / "scripts/bundle/targets.py"
MIB = 1 << 20
COPY = "90% of a device-to-device copy from 1 MiB"
PEER = "No row behind NVSHMEM"


def table(*rows):
    lines = [f"{row},1,{size},{time},," for row, size, time in rows]
    return "\n".join(["row,pes,bytes,microseconds,share_of_copy,bus_gb_per_s", *lines, ""])


def report(*tables):
    """Its lines, with single spaces."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.csv") for number in range(len(tables))]
        for file, text in zip(files, tables):
            file.write_text(text)
        output = subprocess.check_output([sys.executable, TOOL, *files], text=True)
    return [" ".join(line.split()) for line in output.splitlines()]


class Targets(unittest.TestCase):
    def test_the_copy_target_holds_from_1_mib_for_bulk_transfers(self):
        lines = report(
            table(
                ("raw_copy", MIB - 4, 9.0),
                ("put_on_stream", MIB - 4, 90.0),
                ("raw_copy", MIB, 9.0),
                ("put_on_stream", MIB, 10.0),
                ("get_by_grid", MIB, 10.1),
                ("p_by_grid", MIB, 90.0),
            )
        )
        self.assertIn(f"put_on_stream {MIB - 4} 90.000 - - not judged", lines)
        self.assertIn(f"put_on_stream {MIB} 10.000 - 0.900 met not judged", lines)
        self.assertIn(f"get_by_grid {MIB} 10.100 - 0.891 MISSED not judged", lines)
        self.assertIn(f"p_by_grid {MIB} 90.000 - - not judged", lines)
        self.assertIn(f"{COPY}: MISSED (rows: 1 met, 1 missed, 0 not judged)", lines)
        self.assertIn(f"{PEER}: NOT JUDGED, for lack of figures", lines)

    def test_rows_are_matched_by_name_and_size(self):
        ours = table(("g", 8, 1.0), ("allreduce_block", 4, 2.02), ("allreduce_block", 8, 4.0))
        theirs = table(("allreduce_block", 8, 2.0), ("allreduce_block", 4, 2.0), ("g", 8, 1.0))
        lines = report(ours, "WARN: a line, among the rows\n" + theirs)
        self.assertIn("g 8 1.000 1.000 - 1.000 met", lines)
        self.assertIn("allreduce_block 4 2.020 2.000 - 1.010 MISSED", lines)
        self.assertIn("allreduce_block 8 4.000 2.000 - 2.000 MISSED", lines)
        self.assertIn(f"{PEER}: MISSED (rows: 1 met, 2 missed, 0 not judged)", lines)
        self.assertIn("Rows that are behind by at most 3%, which may be noise: 1", lines)

    def test_the_copy_is_not_a_contestant(self):
        ours = table(("raw_copy", MIB, 5.0), ("put_by_grid", MIB, 4.0))
        lines = report(ours, table(("raw_copy", MIB, 4.0), ("put_by_grid", MIB, 8.0)))
        self.assertIn(f"{COPY}: MET (rows: 1 met, 0 missed, 0 not judged)", lines)
        self.assertIn(f"{PEER}: MET (rows: 1 met, 0 missed, 0 not judged)", lines)

    def test_a_missing_or_wrong_row_never_counts_as_met(self):
        ours = table(("g", 8, 1.0), ("ring", 8, "wrong result"), ("p_and_quiet", 8, 1.0))
        theirs = table(("g", 8, 2.0), ("ring", 8, 2.0), ("fetch_add", 8, 2.0)) + "p_and_quiet,1,8,2"
        lines = report(ours, theirs)
        self.assertIn("ring 8 wrong result 2.000 - not judged", lines)
        self.assertIn("fetch_add 8 - 2.000 - not judged", lines)
        self.assertIn(f"{PEER}: INCOMPLETE (rows: 1 met, 0 missed, 3 not judged)", lines)

    def test_nothing_is_judged_on_the_simulator(self):
        lines = report(table(("g", 8, "not measured")), table(("g", 8, 1.0)))
        self.assertEqual(len(lines), 1)
        self.assertRegex(lines[0], "simulator.*no target is judged")


if __name__ == "__main__":
    unittest.main()
