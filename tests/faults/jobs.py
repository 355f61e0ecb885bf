"""Starts jobs inside tests/launch/cluster, and checks that they end and leave nothing behind.

Unlike tests/launch/run, it does nothing to end a job's processes: that is what is being tested.
"""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

DEADLINE_SECONDS = 30
LAUNCHER_PROCESSES = {"oshrun", "orted", "prterun", "prted", "sh"}


class FaultError(Exception):
    pass


@dataclass
class Outcome:
    statuses: list[int]  # the launcher's, or without one each PE's
    output: str
    seconds: float
    launcher_fault: str = ""  # what it did wrong although every PE ended


@dataclass
class Job:
    starter: str  # a launcher's path, or "id"
    nodes: int
    command: list[str]
    pes: int = 4
    environment: dict[str, str] = field(default_factory=dict)
    meanwhile: Callable[[Path], None] | None = None
    # PMIx 4.2's server can deadlock in its own shutdown if PEs die while a fence is open.
    harmed_in_fence: bool = False

    def __str__(self) -> str:
        words = " ".join([Path(self.command[0]).name, *self.command[1:]])
        return f"{Path(self.starter).name}, {self.pes} PEs on {self.nodes} nodes: {words}"

    def commands(self, session: Path) -> list[list[str]]:
        if self.starter == "id":
            (session / "id").touch()
            variables = ["env", f"TEST_ID_FILE={session}/id", f"TEST_SIZE={self.pes}"]
            return [
                [
                    "on-node",
                    f"node{pe * self.nodes // self.pes}",
                    shlex.join(["exec", *variables, f"TEST_RANK={pe}", *self.command]),
                ]
                for pe in range(self.pes)
            ]
        slots = -(-self.pes // self.nodes)
        hosts = ",".join(f"node{node}:{slots}" for node in range(self.nodes))
        launch = [self.starter, "--allow-run-as-root", "--bind-to", "none", "--host", hosts]
        launch += ["-n", str(self.pes), *self.command]
        return [["on-node", "node0", "exec " + shlex.join(launch)] if self.nodes == 1 else launch]

    def run(self) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            session, home = Path(folder), Path(folder) / "home"
            home.mkdir()
            environment = {**os.environ, **launcher_settings(session), **self.environment}
            environment |= {"TMPDIR": str(home), "HOME": str(home), "GSHMEM_GPU": "off"}
            with (session / "log").open("a+", errors="replace") as log:
                try:
                    outcome = self.start_and_wait(session, home, environment, log.fileno())
                    outcome.launcher_fault = outcome.launcher_fault or check_what_is_left(home)
                except FaultError as error:
                    log.seek(0)
                    raise FaultError(f"{error}\n{log.read()}") from None
                finally:
                    for pid in other_processes():
                        os.kill(pid, signal.SIGKILL)
                log.seek(0)
                outcome.output = log.read()
                return outcome

    def start_and_wait(
        self, session: Path, home: Path, environment: dict[str, str], log: int
    ) -> Outcome:
        processes = [
            subprocess.Popen(
                command, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            for command in self.commands(session)
        ]
        if self.meanwhile:
            self.meanwhile(home)
        start = time.monotonic()
        try:
            statuses = [
                each.wait(start + DEADLINE_SECONDS - time.monotonic()) for each in processes
            ]
        except subprocess.TimeoutExpired:
            left = list(other_processes().values())
            if self.harmed_in_fence and left and set(left) <= LAUNCHER_PROCESSES:
                return Outcome([-signal.SIGKILL], "", DEADLINE_SECONDS, launcher_fault="hung")
            raise FaultError(f"it has not ended after {DEADLINE_SECONDS} s: {left}") from None
        return Outcome(statuses, "", time.monotonic() - start)


def launcher_settings(session: Path) -> dict[str, str]:
    settings = {"PMIX_SERVER_TMPDIR": str(session), "PMIX_SYSTEM_TMPDIR": str(session)}
    for prefix, shell, runtime in (("OMPI_MCA", "rsh", "orte"), ("PRTE_MCA", "ssh", "prte")):
        settings[f"{prefix}_plm_{shell}_agent"] = "on-node"
        settings[f"{prefix}_plm_{shell}_no_tree_spawn"] = "1"
        settings[f"{prefix}_{runtime}_tmpdir_base"] = str(session)
        settings[f"{prefix}_odls_base_sigkill_timeout"] = "0"
    return settings


def other_processes() -> dict[int, str]:
    """The cluster has its own process numbers, so all but its first and this one are the job's."""
    assert b"launch/cluster\0--inside" in Path("/proc/1/cmdline").read_bytes()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            name, _, rest = (folder / "stat").read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        if int(folder.name) not in (1, os.getpid()) and rest[0] not in "ZX":
            found[int(folder.name)] = name
    return found


def check_what_is_left(home: Path) -> str:
    """Returns the launcher's fault, if it has one."""
    deadline = time.monotonic() + 10
    while processes := other_processes():
        if time.monotonic() > deadline:
            if set(processes.values()) <= LAUNCHER_PROCESSES:
                return "left its daemons"
            raise FaultError(f"it left processes: {list(processes.values())}")
        time.sleep(0.01)
    if files := [*home.iterdir(), *Path("/dev/shm").iterdir()]:
        raise FaultError(f"it left files: {files}")
    return ""
