"""Runs scripts/skips.py on what CTest itself reports for a few made-up tests."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/skips.py"
TESTS = """
add_test(passes true)
add_test(gpu.n2 sh -c "seq 2000 && echo 'skipped: no GPU' && exit 77")
set_tests_properties(gpu.n2 PROPERTIES SKIP_RETURN_CODE 77)
"""


class Skips(unittest.TestCase):
    def verdict(self, allowed, more_tests=""):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "CTestTestfile.cmake").write_text(TESTS + more_tests)
            Path(folder, "list").write_text(allowed)
            run = {"cwd": folder, "stdout": subprocess.PIPE, "text": True}
            subprocess.run([os.environ.get("CTEST", "ctest"), "--output-junit", "a.xml"], **run)
            result = subprocess.run([sys.executable, SCRIPT, "list", "a.xml"], **run)
        return result.returncode, result.stdout.partition(",")[0]

    def test_a_listed_skip_passes(self):
        self.assertEqual(self.verdict("# Why.\n\ngpu.*   no GPU\n"), (0, ""))

    def test_another_test_or_reason_fails(self):
        for allowed in ("", "host.* no GPU", "gpu.* no launcher", "gpu.*"):
            self.assertEqual(self.verdict(allowed), (1, "gpu.n2 was skipped (no GPU)"))

    def test_a_disabled_test_fails(self):
        disabled = "set_tests_properties(passes PROPERTIES DISABLED ON)"
        verdict = self.verdict("gpu.* no GPU", disabled)
        self.assertEqual(verdict, (1, "passes was skipped (it gave no reason)"))


unittest.main()
