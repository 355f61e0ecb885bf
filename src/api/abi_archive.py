"""Freezes today's device headers as the oldest of their ABI: abi_archive.py PROGRAM ARCHIVE.

The tests build PROGRAM with them, and run it on every later library. So the archive is made once,
when an ABI begins. To make it again would hide the very changes that those tests look for. It is an
archive, rather than a commit's name, since a clone may be shallow and history may be rewritten.

Of the generated API it holds only the routines that PROGRAM names.
"""

from __future__ import annotations

import io
import re
import sys
import tarfile
from pathlib import Path

from cuda_headers import device_pass_header, host_pass_header
from hidden_macros import hiding_headers
from routine_numbers import RoutineNumbers
from routines import FOLDER, read_routines

ROOT = FOLDER.resolve().parents[1]
COPIED = {
    "include": ["gshmem.h", "gshmem/common.h", "gshmem/cuda_api.h", "gshmem/abi/*"],
    "kernels": ["gshmem/**/*.cuh", "gshmem/**/*.h"],
}


def headers_for(program: Path) -> dict[str, str]:
    headers = {
        str(path.relative_to(ROOT / folder)): path.read_text()
        for folder, patterns in COPIED.items()
        for pattern in patterns
        for path in (ROOT / folder).glob(pattern)
    }
    routines = read_routines()
    numbers = RoutineNumbers(routines)
    named = set(re.findall(r"\bgshmem_(\w+?)(?:_warp|_block)?\b", program.read_text()))
    used = [routine for routine in routines if routine.name in named]
    headers["gshmem/gshmem_device_api.h"] = "\n".join([*device_pass_header(used, numbers), ""])
    headers["gshmem/gshmem_host_pass_api.h"] = "\n".join([*host_pass_header(used, numbers), ""])
    headers["gshmem/version.h"] = '#define GSHMEM_RELEASE "oldest"\n'
    return headers | dict.fromkeys(hiding_headers([], []), "")  # PROGRAM has no macros to hide


def main() -> None:
    program, target = map(Path, sys.argv[1:])
    with tarfile.open(target, "w:xz") as archive:
        for name, text in sorted(headers_for(program).items()):
            member = tarfile.TarInfo(name)  # without an owner or a date, so that it is reproducible
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    print(f"wrote {target.name}, {target.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
