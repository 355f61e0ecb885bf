"""Does harm to jobs, and checks that each ends promptly with the cause or fails alike on all PEs.

It runs on the head node of a cluster of two; `campaign` starts it there.
"""

from __future__ import annotations

import argparse
import random
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from comparison import Comparison
from jobs import FaultError, Job, Outcome

Check = Callable[[Outcome], None]
Trials = Iterator[tuple[Job, Check]]

# The longest delay before the kill, in microseconds, on one node and on two.
PHASES = {
    "start": (40_000, 120_000),
    "growth": (5_000, 20_000),
    "collective": (20_000, 20_000),
    "lock": (5_000, 5_000),
    "finalize": (1_000, 10_000),
}
KILLED = r"signal 9|status 137|(gshmem|control): PE"


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise FaultError(complaint)


def ends_with(cause: str) -> Check:
    def check(outcome: Outcome) -> None:
        require(any(outcome.statuses), "it reported success")
        require(re.search(cause, outcome.output), f"nothing matches '{cause}'")

    return check


def ends_after_early_kill(outcome: Outcome) -> None:
    """The launcher kills the other PEs, so only it can give the cause."""
    require(any(outcome.statuses), "it reported success")
    if not re.search(KILLED, outcome.output):
        outcome.launcher_fault = outcome.launcher_fault or "gave a status but no cause"


class Campaign:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.random = random.Random(options.seed)

    def job(self, deed: str, victim: int, number: int = 0) -> Job:
        command = [self.options.victim, deed, str(victim), str(number)]
        early = deed.endswith(("_start", "stop_in_finalize")) or deed.startswith("lack_")
        return Job(self.options.starter, self.options.nodes, command, harmed_in_fence=early)

    def kills(self) -> Trials:
        for trial in range(self.options.count):
            phase, victim = list(PHASES)[trial % len(PHASES)], self.random.randrange(4)
            delay = self.random.randrange(PHASES[phase][self.options.nodes - 1])
            job = self.job(f"die_in_{phase}", victim, delay)
            if job.starter != "id":
                yield job, ends_after_early_kill if phase == "start" else ends_with(KILLED)
                continue
            # A PE that dies before it has come can only be waited for.
            if phase == "start":
                job.environment["GSHMEM_TIMEOUT"] = "3"

            def check(outcome: Outcome, phase: str = phase, victim: int = victim) -> None:
                for pe, status in enumerate(outcome.statuses):
                    spoke = f"gshmem: PE {pe}: " in outcome.output
                    no_id = phase == "start" and victim == 0 and status == 1
                    finished = phase == "finalize" and status == 0
                    require(
                        status == -9
                        if pe == victim
                        else (status == 1 and spoke) or no_id or finished,
                        f"PE {pe} ended with {status}" + ("" if spoke else ", and said nothing"),
                    )

            yield job, check

    def exits(self) -> Trials:
        for trial in range(self.options.count):
            status, pes = (0, 7)[trial % 2], 19 if trial % 10 == 1 else 4
            job = self.job("exit_globally", self.random.randrange(pes), status)
            job.pes = pes

            def check(outcome: Outcome, status: int = status, pes: int = pes) -> None:
                require(set(outcome.statuses) == {status}, f"its status was {outcome.statuses}")
                for pe in range(pes):
                    require(f"<words of PE {pe}>" in outcome.output, f"PE {pe}'s output is lost")
                require(not re.search("gshmem:|UCX", outcome.output), "it complained")

            yield job, check

    def hangs(self) -> Trials:
        """Without a launcher, nothing would end the PE that is stuck."""
        for deed, call in (("never_start", "init"), ("stop_in_finalize", "finalize")):
            job = self.job(deed, self.random.randrange(4))
            job.environment["GSHMEM_TIMEOUT"] = "2"
            yield job, ends_with(rf"shmem_{call}: waited 2 s .*PE {job.command[2]}")

    def cuts(self) -> Trials:
        """The launcher keeps its own route, as on a cluster with a management network."""

        def route(action: str) -> None:
            for here, there in ((0, 2), (1, 1)):
                command = f"ip -netns node{here} route {action} 10.77.0.{there} via 10.77.0.200"
                subprocess.run(command.split(), check=True)

        def cut(home: Path) -> None:
            deadline = time.monotonic() + 20
            while not (home / "ready").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            require((home / "ready").exists(), "it never started")
            (home / "ready").unlink()
            time.sleep(self.random.random() / 20)
            route("add")

        for _ in range(self.options.count):
            job = self.job("await_cut", 0)
            job.environment["GSHMEM_TIMEOUT"] = "2"
            job.meanwhile = cut
            yield job, ends_with(r"gshmem: PE \d: (\w+: waited 2 s .*PEs?|UCX: \w+ to PE) \d")
            route("delete")

    def shortages(self) -> Trials:
        def works_or_explains(cause: str) -> Check:
            def check(outcome: Outcome) -> None:
                if any(outcome.statuses):
                    ends_with(rf"gshmem: .*({cause})")(outcome)

            return check

        kinds = [
            ("lack_descriptors", range(4, 40), "ulimit -n"),
            ("lack_addresses", range(8, 800), "ulimit -v"),
            ("lack_file_size", range(1, 100), "ulimit -f"),
        ]
        for deed, limits, cause in kinds:
            for limit in self.random.sample(limits, min(self.options.count, len(limits))):
                yield self.job(deed, self.random.randrange(4), limit), works_or_explains(cause)

        def fills_what_is_free(outcome: Outcome) -> None:
            sizes = [int(size) for size in re.findall(r"got (\d+) MiB", outcome.output)]
            require(not any(outcome.statuses) and len(sizes) == 4, "it did not survive")
            require(200 <= sizes[0] * 4 // self.options.nodes <= 260, "it took another amount")
            require("too little free memory" in outcome.output, "it did not say why")

        # Really running out would harm whatever else this machine does.
        Path("/run/meminfo").write_text("MemAvailable: 262144 kB\nSwapFree: 0 kB\n")
        subprocess.run(["mount", "--bind", "/run/meminfo", "/proc/meminfo"], check=True)
        yield self.job("fill_heap", 0), fills_what_is_free
        subprocess.run(["umount", "/proc/meminfo"], check=True)


@dataclass
class Tally:
    seconds: list[float] = field(default_factory=list)  # of the jobs that ended as they should
    failures: int = 0
    launcher_faults: Counter[str] = field(default_factory=Counter)

    def run(self, job: Job, check: Check) -> bool:
        """Returns whether the launcher went wrong."""
        outcome = Outcome([], "", 0)
        try:
            outcome = job.run()
            require("FAILED" not in outcome.output, "a PE's own check failed")
            check(outcome)
        except FaultError as error:
            self.failures += 1
            print(f"FAILED: {job}: {error}\n{outcome.output}", flush=True)
            return False
        if outcome.launcher_fault:
            self.launcher_faults[outcome.launcher_fault] += 1
        else:
            self.seconds.append(outcome.seconds)
        return bool(outcome.launcher_fault)

    def report(self, title: str) -> bool:
        """Returns whether the jobs pass."""
        right, excused = len(self.seconds), sum(self.launcher_faults.values())
        print(
            f"{title}: {right} of {right + excused + self.failures} right; "
            f"the slowest took {max(self.seconds, default=0):.1f} s"
        )
        for fault, count in self.launcher_faults.items():
            print(f"  In {count}, every PE ended, but the launcher {fault}")
        # A short campaign may be unlucky twice.
        if too_few := right == 0 or excused > right + 2:
            print("FAILED: too few jobs ended as they should")
        return not (self.failures or too_few)


def run_with_control(trials: Trials, tally: Tally) -> bool:
    """Returns whether gshmem does no worse than the control in any phase."""
    controls, phases = Tally(), defaultdict(Comparison)

    def run_pair(job: Job, check: Check) -> tuple[bool, bool]:
        program = str(Path(job.command[0]).with_name("faults_control"))
        control = replace(job, command=[program, *job.command[1:]], harmed_in_fence=True)
        return tally.run(job, check), controls.run(control, check)

    for job, check in trials:
        phases[job.command[1]].add(partial(run_pair, job, check))
    for deed, comparison in phases.items():
        verdict = "FAILED: gshmem does worse in " * comparison.gshmem_is_worse()
        print(f"{verdict}{deed}: {comparison}")
    control_works = controls.report("the control")
    return control_works and not any(each.gshmem_is_worse() for each in phases.values())


def main() -> int:
    parser = argparse.ArgumentParser(prog="campaign", description=__doc__)
    parser.add_argument("starter", help="oshrun, prterun, or id for no launcher")
    parser.add_argument("victim", help="the program built from victim.c")
    parser.add_argument("harm", choices=["kills", "exits", "hangs", "cuts", "shortages"])
    parser.add_argument("--nodes", type=int, choices=[1, 2], default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.victim = str(Path(options.victim).resolve())
    if options.harm == "cuts" and options.nodes == 1:
        parser.error("cuts need --nodes 2")
    if options.harm == "hangs" and options.starter == "id":
        parser.error("hangs need a launcher")

    trials, tally, no_worse = getattr(Campaign(options), options.harm)(), Tally(), True
    if options.harm == "kills" and options.starter != "id":
        no_worse = run_with_control(trials, tally)
    else:
        for job, check in trials:
            tally.run(job, check)
    passed = tally.report(f"{options.harm}, {Path(options.starter).name}, {options.nodes} nodes")
    return 0 if passed and no_worse else 1


if __name__ == "__main__":
    sys.exit(main())
