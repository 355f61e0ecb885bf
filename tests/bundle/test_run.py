"""The order and the report of the bundle's run, on a mock node: scripts stand in for the programs,
nvidia-smi, nvcc and the launcher. No rehearsal on the simulator takes the branches for a GPU."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NVCC = r"""
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\necho put_on_stream,1,1048576,8.0,,\n' >"$2" && chmod +x "$2"
"""


class Run(unittest.TestCase):
    def setUp(self):
        self.node = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.node)
        for folder in ("tests/launch", "scripts/bundle"):
            shutil.copytree(ROOT / folder, self.node / "source" / folder)
        shutil.copy(ROOT / "scripts/bundle/run", self.node)
        self.write("built", "for a test")
        self.write("jobs.one_pe", "one_pe_job alone 9 / sh -c 'test $GSHMEM_TIMEOUT = 30'")
        self.write("jobs.several_pes", "job together 9 / true")
        self.script("tools/nvidia-smi", "echo GPU 0: mock")
        self.script("tools/nvcc", NVCC)
        self.script("tools/python3", f'exec "{sys.executable}" "$@"')
        self.script("runtime/bin/oshrun", "exit 0")
        self.script("build/bin/gshmem-info", "echo mock")
        self.script("build/bin/gshmem-bench-one-process", "echo barrier_block,2,0,1.0,,")
        self.script(
            "build/bin/gshmem-bench-gpu",
            "echo raw_copy,1,1048576,5.0,,; echo put_on_stream,1,1048576,4.0,,",
        )
        self.write("nvshmem/include/nvshmem.h", "")
        self.write("nvshmem/lib/libnvshmem_device.a", "")

    def write(self, name, text):
        file = self.node / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
        return file

    def script(self, name, body):
        self.write(name, "#!/bin/sh\n" + body).chmod(0o755)

    def run_bundle(self, status):
        environment = {
            "PATH": f"{self.node}/tools:{os.environ['PATH']}",
            "NVSHMEM_HOME": str(self.node / "nvshmem"),
            "GSHMEM_TEST_NETWORK": "host",  # the mock launcher opens no socket
        }
        ended = subprocess.run(["./run"], cwd=self.node, env=environment, capture_output=True)
        report = (self.node / "gshmem-report/report.txt").read_text()
        self.assertEqual(ended.returncode, status, report + ended.stderr.decode())
        return report

    def test_one_pe_comes_first_and_is_compared_with_nvshmem(self):
        report = self.run_bundle(0)
        self.assertRegex(report, r"(?s)bench\.one_pe.*passed +\d+ s +alone.*together")
        self.assertRegex(report, r"(?s)passed +\d+ s +headers\.built_here.*NVSHMEM: MET.*together")
        self.assertRegex(report, r"put_on_stream +1048576 +4.000 +8.000 +1.250 met +0.500 met")

    def test_a_broken_launcher_costs_only_the_jobs_of_several_pes(self):
        self.script("runtime/bin/oshrun", "exit 1")
        report = self.run_bundle(1)
        self.assertRegex(report, r"NOT RUN .* together \(two PEs do not start")
        self.assertIn("4 passed, 0 failed, 0 skipped, 1 not run", report)

    def test_without_nvshmem_the_report_says_so(self):
        shutil.rmtree(self.node / "nvshmem")
        report = self.run_bundle(0)
        self.assertIn("NVSHMEM was not compared: neither", report)
        self.assertRegex(report, "from 1 MiB: MET.*\nNo row behind NVSHMEM: NOT JUDGED")

    def test_a_simulator_on_the_library_path_is_not_taken_for_a_gpu(self):
        self.script("build/bin/gshmem-info", "echo GPU 0: gpusim")
        report = self.run_bundle(0)
        self.assertIn("run on the SIMULATOR, not a GPU", report)
        self.assertIn("nothing was timed", report)
        self.assertNotIn("MET", report)


if __name__ == "__main__":
    unittest.main()
