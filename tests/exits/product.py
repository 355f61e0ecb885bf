"""Ends jobs in every way, with everything in flight, on both kinds of memory and both layouts.

Without --case it runs the whole product, which takes a quarter of an hour.
"""

import argparse
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

LAUNCH = Path(__file__).parent.parent / "launch"


class Way(NamedTuple):
    status: int
    says: tuple[str, ...] = ("PE 0 started", "PE 1 started")
    may_give_up: bool = False  # the deadline may pass, and then a line says so


WORKED = ("PE 0 worked in a handler", "PE 1 worked in a handler")
CLEANED = ("PE 0 cleaned up", "PE 0 ran its last handler", "PE 1 started")
WAYS = {
    "finalize": Way(0),
    "return": Way(0),
    "exit_in_thread": Way(0),
    "handler_before_init": Way(0, WORKED),
    "handler_after_init": Way(0, WORKED),
    "destructor": Way(0, WORKED),
    "error": Way(3),
    "error_with_handler": Way(3, may_give_up=True),
    "global_exit_0": Way(0, CLEANED),
    "global_exit_7": Way(7, CLEANED),
    "global_exit_in_thread": Way(7, CLEANED),
    "global_exit_in_handler": Way(7, CLEANED),
    "global_exit_on_all": Way(7),
    "signal": Way(0, may_give_up=True),
    "signal_finalize": Way(0, may_give_up=True),
    # A PE that was interrupted while it sent cannot tell the others to flush.
    "signal_on_one": Way(0, ("PE 0 started",), may_give_up=True),
    "signal_in_own_code": Way(0, ("PE 0 started", "PE 1 finished")),
    "signal_global_exit": Way(7, CLEANED[:2]),
}
FLIGHTS = ["nothing", "puts", "waiter", "sender", "reader", "kernel"]
LAYOUTS = {"one_node": ["-n", "2"], "two_nodes": ["--nodes", "1+1"]}


class Case(NamedTuple):
    way: str
    flight: str
    memory: str
    layout: str
    launcher: str

    def is_valid(self) -> bool:
        """Finalize waits for kernels, and must follow other threads' transfers."""
        if self.flight == "kernel" and self.memory == "host":
            return False
        return self.way != "finalize" or self.flight not in ("sender", "kernel")


def run(case: Case, options: argparse.Namespace) -> int:
    way = WAYS[case.way]
    expect = ["--status", str(way.status), "--reject", "FAILED"]
    for line in way.says:
        expect += ["--expect", line]
    if not way.may_give_up and case.flight != "kernel":
        expect += ["--reject", "^gshmem: ", "--reject", "UCX +(ERROR|WARN)"]
    start = ["--launcher", case.launcher, *LAYOUTS[case.layout], "--timeout", "60"]
    if case.memory == "gpu":
        start += ["--gpu", "auto", "--simulator-dir", options.simulator]
    # A job that is to pass its deadline gets a short one, and a busy machine fails no other.
    is_short = way.may_give_up or case.flight == "kernel" or case.way == "signal_in_own_code"
    settings = [f"GSHMEM_EXIT_TIMEOUT={1 if is_short else 30}"]
    job = [LAUNCH / "run", *start, "--", "env", *settings, options.program, *case[:3]]
    result = subprocess.run(
        [LAUNCH / "expect", *expect, "--", *job],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    verdict = {0: "ok", 77: "skipped"}.get(result.returncode, "FAILED")
    print(verdict, ".".join(case), result.stdout if result.returncode else "", flush=True)
    return result.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the build's exits_leaver")
    parser.add_argument("--simulator", default="", help="the simulator's folder")
    parser.add_argument("--case", default="", help="words that a case must have, joined by dots")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    product = itertools.product(WAYS, FLIGHTS, ["host", "gpu"], LAYOUTS, ["oshrun", "prterun"])
    wanted = set(filter(None, options.case.split(".")))
    cases = [Case(*words) for words in product if wanted <= set(words) and Case(*words).is_valid()]
    if not cases:
        parser.error(f"no case has the words {options.case}")
    with ThreadPoolExecutor(options.jobs) as pool:
        statuses = list(pool.map(lambda case: run(case, options), cases))
    print(f"{statuses.count(0)} of {len(cases)} passed, {statuses.count(77)} skipped")
    return 1 if set(statuses) - {0, 77} else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
