"""Every function of NVSHMEM's is declared, and those for the host are symbols.

usage: test_names.py BUILD
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "../../src/api"))
from name_lists import expand, lines_of  # noqa: E402

IN_KERNELS = r".*_(warp|warpgroup|block)|nvshmemx_qp_(?!create).*|nvshmemx_(give|release)_smem"


def symbols_of(*arguments):
    listing = subprocess.check_output(["nm", "--defined-only", *arguments], text=True)
    return set(re.findall(r"(?m) T (\w+)", listing))


def main():
    build = Path(sys.argv[1])
    libraries = build / "lib/gshmem/nvshmem/lib"
    names = {n for line in lines_of(HERE / "nvshmem-3.9.1-functions.txt") for n in expand(line)}
    assert len(names) == 3488, len(names)
    for_kernels = {name for name in names if re.fullmatch(IN_KERNELS, name)}
    launches = {name for name in names if "collective_launch" in name}

    definitions = (build / "include/gshmem/nvshmem_device_api.h").read_text()
    missing = for_kernels - set(re.findall(r"(?m)(\w+)\(.*\) \{.*\}$", definitions))
    missing |= names - for_kernels - launches - symbols_of("-D", libraries / "libnvshmem_host.so")
    if sys.argv[2:] == ["with-cuda"]:
        missing |= launches - symbols_of(libraries / "libnvshmem_device.a")
        missing |= names - for_kernels - symbols_of(libraries / "libnvshmem.a")
    assert not missing, sorted(missing)
    assert not names & symbols_of("-D", build / "lib/libgshmem.so"), "it would shadow NVSHMEM"


main()
