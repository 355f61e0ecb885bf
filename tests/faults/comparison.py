"""Whether the launcher goes wrong more often with gshmem than with the control.

This is a sequential sign test on pairs of jobs that suffer the same kill. Only pairs in which one
job went wrong count. If gshmem is no worse, each such pair is its loss with a chance of a half at
most. The likelihood ratio of "worse" to "equal" then reaches N with a chance of 1/N at most,
however the pairs are chosen and whenever the test stops (Ville's inequality). So a kill that
gshmem loses can be repeated, and even a short campaign convicts a fault that always happens.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

CONVICTING_RATIO = 1000
WORSE = (0.6, 0.7, 0.8, 0.9, 1.0)  # gshmem's share of the losses, if it is worse


@dataclass
class Comparison:
    pairs: int = 0
    both: int = 0
    only_gshmem: int = 0
    only_control: int = 0

    def gshmem_is_worse(self) -> bool:
        ratios = ((2 * p) ** self.only_gshmem * (2 - 2 * p) ** self.only_control for p in WORSE)
        return mean(ratios) >= CONVICTING_RATIO

    def add(self, goes_wrong: Callable[[], tuple[bool, bool]]) -> None:
        """`goes_wrong` runs one pair, and tells of gshmem's job and of the control's."""
        while not self.gshmem_is_worse():
            gshmem, control = goes_wrong()
            self.pairs += 1
            self.both += gshmem and control
            self.only_gshmem += gshmem and not control
            self.only_control += control and not gshmem
            if control or not gshmem:
                return

    def __str__(self) -> str:
        return (
            f"of {self.pairs} pairs, the launcher went wrong in {self.only_gshmem} with gshmem "
            f"alone, {self.only_control} with the control alone and {self.both} with both"
        )
