"""Runs scripts/layers.py on small trees with one planted fault each."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/layers.py"
SOUND = {
    "src/coll/table.c": '#include "coll/sum/sum.h"\n#include <stddef.h>\n',
    "src/coll/sum/sum.h": '#include "coll/call.h"\n',
    "src/coll/call.h": '#include "base/error.h"\n',
    "src/base/error.h": "",
    "include/gshmem.h": "#include <gshmem/device/put.cuh>\n",
    "kernels/gshmem/device/put.cuh": "#include <gshmem/abi/state.h>\n",
    "include/gshmem/abi/state.h": "",
}


def calling(name, other):
    return f"void {other}(void);\nvoid {name}(void) {{ {other}(); }}\n"


class Layers(unittest.TestCase):
    def check(self, changes, *expected):
        with tempfile.TemporaryDirectory() as folder:
            root, commands = Path(folder), []
            for name, text in (SOUND | changes).items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text)
            for name in (name for name in changes if name.endswith(".c")):
                output = f"build/gshmem.dir/{name.removeprefix('src/')}.o"
                (root / output).parent.mkdir(parents=True, exist_ok=True)
                command = f"{os.environ.get('CC', 'cc')} -o {output} -c {name}"
                subprocess.run(command.split(), cwd=root, check=True)
                commands.append({"directory": folder, "command": command})
            (root / "compile_commands.json").write_text(json.dumps(commands))
            run = [sys.executable, SCRIPT, "--root", root] + [root] * bool(commands)
            result = subprocess.run(run, stdout=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, bool(expected), result.stdout)
        for text in expected:
            self.assertIn(text, result.stdout)

    def test_a_sound_tree_passes(self):
        self.check({"src/coll/a.c": calling("a", "b"), "src/base/b.c": calling("b", "abort")})

    def test_an_include_that_points_up(self):
        self.check(
            {"src/heap/a.h": '\n#  include "../coll/call.h"\n'},
            "points up the layers: src/heap/a.h:2 includes src/coll/call.h",
        )

    def test_an_installed_header_that_includes_a_private_one(self):
        self.check({"kernels/gshmem/device/a.cuh": '#include "base/error.h"\n'}, "points up")

    def test_a_folder_in_no_layer(self):
        self.check({"src/misc/a.h": ""}, "src/misc/a.h is in no layer")

    def test_a_cycle_of_files(self):
        ring = {f"src/rma/{a}.h": f'#include "{b}.h"\n' for a, b in ("ab", "bc", "ca", "da")}
        self.check(ring, "include cycle among src/rma/a.h, src/rma/b.h, src/rma/c.h;")

    def test_a_cycle_of_folders_whose_files_form_none(self):
        self.check(
            {
                "src/coll/scan/scan.h": '#include "coll/sum/sum.h"\n',
                "src/coll/sum/ring.h": '#include "coll/scan/scan.h"\n',
            },
            "include cycle among src/coll/scan, src/coll/sum;",
        )

    def test_a_cycle_across_the_two_folders_of_installed_headers(self):
        self.check(
            {"include/gshmem/abi/b.h": "#include <gshmem/device/put.cuh>\n"},
            "include cycle among include/abi, include/device;",
        )

    def test_a_cycle_of_objects(self):
        self.check(
            {"src/rma/a.c": calling("a", "b"), "src/rma/b.c": calling("b", "a")},
            "link cycle among src/rma/a.c, src/rma/b.c;",
            "src/rma/b.c uses a of src/rma/a.c",
        )

    def test_a_call_that_points_up(self):
        self.check(
            {"src/base/a.c": calling("a", "b"), "src/rma/b.c": calling("b", "abort")},
            "points up the layers: src/base/a.c uses b of src/rma/b.c",
        )


unittest.main()
