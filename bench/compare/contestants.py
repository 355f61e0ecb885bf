"""The libraries to compare: finding them, building the benchmark with each, and starting jobs."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ["-O2", "-falign-loops=64"]
OURS = "gshmem"
CONDA = ROOT / ".deps/openmpi"
# That Open MPI loads the UCX beside it, so all must: releases differ in speed over TCP.
SAME_UCX = ["--ucx", "conda"] if CONDA.exists() else []


@dataclass(frozen=True)
class Scene:
    """Where the PEs of a job are."""

    title: str
    launch: list[str]
    rows: str = "."  # unless --only is given


SCENES = {
    "node": Scene("2 PEs on one node", ["-n", "2"]),
    "tcp": Scene("2 nodes of 1 PE over TCP", ["--nodes", "1+1", *SAME_UCX]),
    "crowd": Scene(
        "8 PEs on 2 cores",
        ["-n", "8"],
        "^(barrier_all|lock_contended|(reduce|broadcast|alltoall)(_set)?)/heap/(0|8|65536)$",
    ),
    "startup": Scene("64 PEs that only start and stop", ["-n", "64"]),
}


@dataclass(frozen=True)
class Contestant:
    """A library in one setting. Of a library's settings, the quickest counts in each row."""

    library: str
    setting: str
    scenes: tuple[str, ...]
    benchmark: Path
    start_stop: Path
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.library}:{self.setting}"

    def start(self, scene: str, command: list[str], log: Path) -> subprocess.Popen[bytes]:
        run = [str(ROOT / "tests/launch/run"), *SCENES[scene].launch, "--"]
        if scene == "crowd":
            cores = sorted(os.sched_getaffinity(0))[:2]
            run = ["taskset", "-c", ",".join(map(str, cores)), *run]
        with log.open("w") as output:
            return subprocess.Popen(
                run + command,
                env={**os.environ, **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )


def compile_with(oshcc: Path, sources: list[Path], program: Path, flags: list[str]) -> Path:
    inputs = [oshcc, *sources, *(ROOT / "bench/host").glob("*.h")]
    if not program.exists() or program.stat().st_mtime < max(i.stat().st_mtime for i in inputs):
        program.parent.mkdir(parents=True, exist_ok=True)
        # conda-forge's wrapper names a compiler that its package does not bring.
        environment = {"OSHMEM_CC": "cc", **os.environ}
        command = [str(oshcc), *FLAGS, *map(str, sources), *flags, "-o", str(program), "-lrt"]
        if subprocess.run(command, env=environment, check=False).returncode:
            sys.exit(f"bench: {oshcc} could not build {program.name}")
    return program


def built_with(library: str, oshcc: Path, build: Path, flags: list[str]) -> Contestant:
    folder = build / "bench/peers" / library
    sources = sorted((ROOT / "bench/host").glob("*.c"))
    return Contestant(
        library,
        "default",
        ("node", "crowd", "startup"),
        compile_with(oshcc, sources, folder / "gshmem-bench", flags),
        compile_with(oshcc, [ROOT / "bench/start_stop.c"], folder / "start_stop", []),
        {"SHMEM_SYMMETRIC_SIZE": "256M"},
    )


def open_mpi_version(oshcc: Path) -> str | None:
    if not oshcc.exists():
        return None
    shown = subprocess.run([oshcc, "--showme:version"], capture_output=True, text=True, check=False)
    found = re.search(r"Open (?:MPI|SHMEM) (\d+)\.", shown.stdout + shown.stderr)
    return found[1] if found else None


def open_mpi(version: str, oshcc: Path, build: Path) -> list[Contestant]:
    base = built_with(f"openmpi{version}", oshcc, build, [])
    common = {
        **base.environment,
        "GSHMEM_OSHRUN": str(oshcc.with_name("oshrun")),
        # With its memory hooks, 4.1 crashes at exit.
        "OMPI_MCA_memory": "^patcher",
    }
    shared = {"UCX_TLS": "posix,self", "OMPI_MCA_sshmem": "ucx"}
    yielding = {"OMPI_MCA_mpi_yield_when_idle": "1"}
    tcp = {"UCX_TLS": "tcp,self"}
    settings = [
        ("default", ("node", "startup"), {}),
        ("posix", ("node", "startup"), shared),
        ("yield", ("crowd",), yielding),
        ("posix-yield", ("crowd",), {**shared, **yielding}),
        ("tcp", ("tcp",), tcp),
        ("tcp-eager", ("tcp",), {**tcp, "UCX_TCP_PUT_ENABLE": "n"}),
    ]
    return [
        replace(base, setting=name, scenes=scenes, environment={**common, **more})
        for name, scenes, more in settings
    ]


def find(build: Path, others: list[str], wanted: re.Pattern[str]) -> list[Contestant]:
    """Ours, and the peers whose library matches `wanted`. Each of `others` is NAME=OSHCC."""
    programs = build / "bin/gshmem-bench", build / "bench/bench_start_stop"
    found = [Contestant(OURS, "default", tuple(SCENES), *programs)]
    versions = set()
    for place in shutil.which("oshcc"), "/usr/bin/oshcc", CONDA / "bin/oshcc":
        oshcc = Path(place or "/usr/bin/oshcc")
        version = open_mpi_version(oshcc)
        if version and version not in versions and wanted.search(f"openmpi{version}"):
            versions.add(version)
            found += open_mpi(version, oshcc, build)
    for other in others:
        name, _, compiler = other.partition("=")
        path = shutil.which(compiler)
        if not re.fullmatch(r"[\w.-]+", name) or name == OURS or not path:
            sys.exit(f"bench: --peer needs a new NAME and an existing OSHCC, not '{other}'")
        found.append(built_with(name, Path(path), build, []))
    return found
