"""The numbers by which kernels name routines; see include/gshmem/abi/calls.h.

Compiled kernels hold them, so they come from a list that is only appended to. Run as a program,
this appends the routines that have no number yet.
"""

from __future__ import annotations

from name_lists import compact, expand, lines_of
from routines import FOLDER, Routine, read_routines

LIST = FOLDER / "routine_numbers.txt"
FORMS = ("thread", "warp", "block", "stream")  # enum gshmemi_form
MOST_ROUTINES = 2**16 // len(FORMS) - 1
REMEDY = "run `scripts/abi add` and commit src/api/routine_numbers.txt"


def _plain_name(routine: Routine) -> str:
    return routine.name.removesuffix("_on_stream")


def _wanted(routines: list[Routine]) -> dict[str, None]:
    """The names that need a number, in the tables' order."""
    return dict.fromkeys(_plain_name(r) for r in routines if r.device or r.on_stream)


def read_list() -> dict[str, int]:
    numbers: dict[str, int] = {}
    for line in lines_of(LIST):
        first, _, pattern = line.partition(" ")
        names = expand(pattern)
        if first != str(len(numbers) + 1) or not numbers.keys().isdisjoint(names):
            raise SystemExit(
                f"{LIST}: the line that begins '{line[:40]}' repeats a name or does not start at "
                f"{len(numbers) + 1}. After a merge, keep the lines that were there first; then "
                + REMEDY
            )
        numbers.update((name, number) for number, name in enumerate(names, len(numbers) + 1))
    if len(numbers) > MOST_ROUTINES:
        raise SystemExit(f"{LIST}: a FIFO entry has room for only {MOST_ROUTINES} routines")
    return numbers


def _some(names: list[str]) -> str:
    return f"gshmem_{names[0]}" + (f" and {len(names) - 1} more" if len(names) > 1 else "")


class RoutineNumbers:
    """The list, checked against the tables."""

    def __init__(self, routines: list[Routine]) -> None:
        self.by_name = read_list()
        wanted = _wanted(routines)
        if lost := [name for name in self.by_name if name not in wanted]:
            raise SystemExit(
                f"{LIST}: the tables have lost {_some(lost)}; a routine is never removed or "
                "renamed, since programs call it"
            )
        if new := [name for name in wanted if name not in self.by_name]:
            raise SystemExit(f"there is no routine number for {_some(new)}; {REMEDY}")

    def call(self, routine: Routine, form: str) -> int:
        return self.call_of(_plain_name(routine), form)

    def call_of(self, name: str, form: str) -> int:
        return self.by_name[name] * len(FORMS) + FORMS.index(form)


def main() -> None:
    numbers = read_list()
    new = [name for name in _wanted(read_routines()) if name not in numbers]
    first = len(numbers) + 1
    with LIST.open("a") as file:
        for pattern in compact(new):
            print(first, pattern, file=file)
            first += len(expand(pattern))
    print(f"{len(new)} routines added to src/api/{LIST.name}")


if __name__ == "__main__":
    main()
