"""Lays out the GPU bundle: pack.py BUILD OSHRUN FOLDER [REGEX of the tests to take].

FOLDER/run        the one command
FOLDER/jobs.*     CTest's tests labelled gpu, example or bench, as calls of run's functions
FOLDER/source     the files of the checkout that those name, at their usual places
FOLDER/build      likewise for the build
FOLDER/include    gshmem's headers, for the node's compiler
FOLDER/python     the Python package, whose extension the node's compiler builds for its Python
FOLDER/runtime    the library, the launcher, PMIx, UCX, cudart and what they link
"""

from __future__ import annotations

import json
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
LABELS = {"gpu", "example", "bench"}
# run starts these itself, first, and keeps their figures.
BENCHMARKS = re.compile(r"bench\.gpu\.(one_process\.)?none\..*")
# The node's own: the driver must match its kernel, and the others its loader.
NODE_LIBRARIES = re.compile(r"(ld-.*|lib(c|m|dl|rt|util|resolv|pthread|stdc\+\+|gcc_s|cuda))\.so")
# The parts of Open MPI 4 that start processes on one node.
LAUNCHER_PLUGINS = re.compile(
    r"mca_((errmgr|ess|filem|grpcomm|iof|odls|oob|pmix|pstat|regx|rmaps|rml|routed|rtc|schizo"
    r"|shmem|state)_.*|plm_isolated|reachable_weighted)\.so"
)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def linked_libraries(file: Path) -> dict[str, Path]:
    """Maps the name of each library that `file` loads, and that the node may lack, to its path."""
    with file.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            return {}
    listing = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
    libraries = {}
    for name, place in re.findall(r"^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE):
        if NODE_LIBRARIES.match(Path(name).name):
            continue
        if place == "not found":
            sys.exit(f"gpu-bundle: {file} needs {name}, which is not on this machine")
        libraries[name] = Path(place)
    return libraries


def copy_file(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


@dataclass
class Job:
    name: str
    seconds: int
    environment: list[str]
    folder: str
    command: list[str]

    @property
    def has_launcher(self) -> bool:
        return ".none.n1." not in self.name

    def identity(self) -> tuple[str, ...]:
        """Equal for tests that differ only in what the simulator reads."""
        return (*(s for s in self.environment if not s.startswith("GPUSIM_")), *self.command)


def job_from(test: dict[str, Any]) -> Job | None:
    properties = {entry["name"]: entry["value"] for entry in test.get("properties", [])}
    labels = set(properties.get("LABELS", []))
    if (
        not labels & LABELS
        or labels & {"simulator", "cluster", "mpi", "python"}
        or properties.get("DISABLED")
        or BENCHMARKS.fullmatch(test["name"])
    ):
        return None
    if "command" not in test:
        sys.exit(f"gpu-bundle: the program of the test {test['name']} has not been built")
    for name in ("WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION"):
        if properties.get(name):
            sys.exit(f"gpu-bundle: {test['name']} sets {name}; use gshmem_add_job_test's EXPECT_*")
    # The bundle has one launcher.
    command = list(test["command"])
    if "--launcher" in command and command[command.index("--launcher") + 1] == "prterun":
        command[command.index("--launcher") + 1] = "oshrun"
    return Job(
        name=test["name"].replace(".prterun.", ".oshrun."),
        seconds=int(properties.get("TIMEOUT", 1500)),
        environment=properties.get("ENVIRONMENT", []),
        folder=properties["WORKING_DIRECTORY"],
        command=command,
    )


def select_jobs(build: Path, only: str) -> list[Job]:
    """Returns a variant of every program before a second of any, in case time runs out."""
    listing = json.loads(output_of("ctest", "--test-dir", build, "--show-only=json-v1", "-R", only))
    distinct: dict[tuple[str, ...], Job] = {}
    for job in filter(None, map(job_from, listing["tests"])):
        distinct.setdefault(job.identity(), job)

    variants: Counter[tuple[str, bool]] = Counter()
    turn = {}
    for job in distinct.values():
        family = re.sub(r"\.(oshrun|none)\.n\d+\..*", "", job.name), job.has_launcher
        turn[job.identity()] = variants[family]
        variants[family] += 1
    return sorted(distinct.values(), key=lambda job: turn[job.identity()])


class Bundle:
    def __init__(self, build: Path, folder: Path) -> None:
        self.folder = folder
        self.runtime = folder / "runtime"
        # The build comes first, since it may lie inside the checkout.
        self.trees = {str(build): "build", str(SOURCE): "source"}
        self.tree_pattern = "(" + "|".join(map(re.escape, self.trees)) + ")(?=/|$)"
        self.system_libraries: dict[str, Path] = {}

    def place_of(self, path: Path) -> Path | None:
        for tree, name in self.trees.items():
            if path.is_relative_to(tree):
                return self.folder / name / path.relative_to(tree)
        return None

    def carry(self, file: Path, target: Path | None = None) -> None:
        """Copies a file, by default to its usual place, and the libraries that it links."""
        target = target or self.place_of(file)
        assert target is not None
        if target.exists():
            return
        copy_file(file, target)
        for name, library in linked_libraries(file).items():
            self.system_libraries[name] = library
            if not (self.runtime / "lib" / name).exists():
                copy_file(library, self.runtime / "lib" / name)

    def relocate(self, word: str) -> str:
        """Carries what a word of a command names, and returns the word as bash text."""
        for match in re.finditer(self.tree_pattern + "[^:]*", word):
            path = Path(match[0])
            if path.is_file():
                self.carry(path)
        parts = re.split(self.tree_pattern, word)
        return "".join(
            f'"$bundle"/{self.trees[part]}' if part in self.trees else shlex.quote(part)
            for part in parts
            if part or len(parts) == 1
        )

    def write_jobs(self, file: str, function: str, jobs: list[Job]) -> None:
        lines = []
        for job in jobs:
            folder = self.place_of(Path(job.folder))
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            words = [job.name, str(job.seconds), job.folder, *job.environment, *job.command]
            lines.append(f"{function} " + " ".join(map(self.relocate, words)) + "\n")
        (self.folder / file).write_text("".join(lines))

    def carry_product(self, build: Path) -> None:
        """Takes what is loaded by name at run time, and so shows in no command."""
        for file in (SOURCE / "tests/launch").glob("*.sh"):
            self.carry(file)
        self.carry(SOURCE / "tests/launch/run")
        for program in ("gshmem-info", "gshmem-bench-gpu", "gshmem-bench-one-process"):
            self.carry(build / "bin" / program)
        for module in (build / "lib/gshmem").glob("*.so"):
            self.carry(module, self.runtime / "lib/gshmem" / module.name)
        for library in (build / "tests/gpusim").glob("*.so*"):
            self.carry(library)

    def carry_sources(self, build: Path) -> None:
        """Takes what the node's nvcc needs, and the parts of run."""
        include = self.folder / "include"
        for tree in (SOURCE / "include", build / "include"):
            shutil.copytree(
                tree, include, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.in")
            )
        shutil.copytree(SOURCE / "kernels/gshmem", include / "gshmem", dirs_exist_ok=True)
        # A linker script, since some tools refuse to unpack links.
        (self.runtime / "lib/libgshmem.so").write_text("INPUT(libgshmem.so.0)\n")
        for pattern in (
            "bench/gpu/bench.cu",
            "bench/gpu/*.cuh",
            "examples/ring_gpu.cu",
            "scripts/bundle/targets.py",
            "scripts/bundle/with_nvcc.sh",
            "scripts/bundle/with_torch",
        ):
            for file in SOURCE.glob(pattern):
                self.carry(file)

    def carry_python(self, build: Path) -> None:
        found = re.search(r"^nanobind_DIR:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M)
        if not found:
            return
        without_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(SOURCE / "python", self.folder / "python", ignore=without_caches)
        for part in ("include", "src", "ext"):
            shutil.copytree(Path(found[1]).parent / part, self.folder / "python/nanobind" / part)
        for file in ("tests/python/test_torch.py", "bench/torch_backends.py"):
            self.carry(SOURCE / file)

    def carry_launcher(self, oshrun: Path) -> None:
        info = output_of(oshrun.with_name("ompi_info"), "--path", "all", "--parsable")
        paths = {key: Path(path) for key, path in re.findall(r"^path:(\w+):(.*)$", info, re.M)}
        if not (paths["pkglibdir"] / "mca_plm_isolated.so").exists():
            sys.exit(f"gpu-bundle: {oshrun} is not Open MPI 4's; name one in GSHMEM_OSHRUN")
        self.carry(oshrun, self.runtime / "bin/oshrun")
        for plugin in paths["pkglibdir"].iterdir():
            if LAUNCHER_PLUGINS.fullmatch(plugin.name):
                self.carry(plugin, self.runtime / "lib/openmpi" / plugin.name)
        for text in paths["pkgdatadir"].glob("help-*.txt"):
            self.carry(text, self.runtime / "share/openmpi" / text.name)

        pmix = self.system_libraries["libpmix.so.2"].resolve().parent
        for plugin in pmix.glob("pmix/*.so"):
            self.carry(plugin, self.runtime / "lib/pmix" / plugin.name)
        for text in pmix.parent.glob("share/pmix/help-*.txt"):
            self.carry(text, self.runtime / "share/pmix" / text.name)

    def carry_ip(self) -> None:
        """For nodes without iproute2. Its libraries stay apart: system programs link them too."""
        ip = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
        if ip is None:
            sys.exit("gpu-bundle: cannot find ip; install iproute2")
        for name, file in {"ip": Path(ip), **linked_libraries(Path(ip))}.items():
            copy_file(file, self.runtime / "iproute2" / name)
        self.carry(SOURCE / "scripts/bundle/ip", self.runtime / "bin/ip")

    def describe(self, build: Path) -> None:
        commit = subprocess.run(
            ["git", "-C", SOURCE, "describe", "--always", "--dirty"], capture_output=True, text=True
        ).stdout.strip()
        settings = re.findall(
            r"^CMAKE_(BUILD_TYPE|CUDA_ARCHITECTURES):\w+=(.*)$",
            (build / "CMakeCache.txt").read_text(),
            re.MULTILINE,
        )
        facts = [f"commit {commit or 'unknown'}", " ".join(platform.libc_ver())]
        facts += [f"{name.lower()} {value}" for name, value in settings]
        (self.folder / "built").write_text(", ".join(facts) + "\n")


def main() -> None:
    build, oshrun, folder = map(Path, sys.argv[1:4])
    jobs = select_jobs(build, "".join(sys.argv[4:]) or ".")
    bundle = Bundle(build, folder)
    bundle.carry(SOURCE / "scripts/bundle/run", folder / "run")
    bundle.carry(SOURCE / "LICENSE", folder / "LICENSE")
    bundle.write_jobs("jobs.one_pe", "one_pe_job", [job for job in jobs if not job.has_launcher])
    bundle.write_jobs("jobs.several_pes", "job", [job for job in jobs if job.has_launcher])
    bundle.carry_product(build)
    bundle.carry_sources(build)
    bundle.carry_python(build)
    bundle.carry_launcher(oshrun)
    bundle.carry_ip()
    bundle.describe(build)
    print(f"{len(jobs)} jobs")


if __name__ == "__main__":
    main()
