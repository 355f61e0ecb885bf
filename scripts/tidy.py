"""Runs clang-tidy on C, C++ and CUDA files in parallel: tidy.py BUILD JOBS FILE...

clang-tidy cannot read nvcc's command lines, so each file gets a command made here from the
include folders and definitions that the build uses for it.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The one file that sees the routines' bodies, and so instantiates the device headers' templates.
# Reductions keep their bodies in every file, and are instantiated in those that use them.
WITH_BODIES = ROOT / "examples/ring_gpu.cu"
MOST_SECONDS = 900  # for one file
# Steps for each function. The default is 225,000, which a few loops use up to no purpose.
ANALYSER_BUDGET = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]


def preprocessor_flags(command: str) -> list[str]:
    flags: list[str] = []
    words = iter(shlex.split(command))
    for word in words:
        if word in ("-isystem", "-include"):
            flags += [word, next(words)]
        elif word.startswith(("-I", "-D", "-U", "-isystem", "-std=", "-mavx", "-mfma")):
            flags.append(word.replace("-isystem=", "-isystem"))
    # Assertions tell the analyser what cannot happen.
    return [flag for flag in flags if flag != "-DNDEBUG"]


def cuda_flags(build: Path, shims: Path) -> list[str]:
    """Has clang 14 parse a newer CUDA, as the device pass, which also sees the host code."""
    detected = next(build.glob("CMakeFiles/*/CMakeCUDACompiler.cmake")).read_text()
    toolkit = re.findall(r'CMAKE_CUDA_COMPILER_TOOLKIT_ROOT "(.*)"', detected)[0]
    # clang's own headers want texture references, which CUDA 12 removed.
    (shims / "texture_fetch_functions.h").touch()
    return [
        "-xcuda",
        "-std=c++17",
        "--cuda-device-only",
        "--cuda-gpu-arch=sm_86",
        f"--cuda-path={toolkit}",
        "-nocudalib",
        "-Wno-unknown-cuda-version",
        *("-Xclang", "-target-sdk-version=11.5"),  # else <<<>>> calls a launch API that is gone
        *("-Xclang", "-fcuda-allow-variadic-functions"),
        *("-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"),  # deep takes minutes
        "-D__CLANG_CUDA_TEXTURE_INTRINSICS_H__",
        f"-isystem{shims}",
        f"-isystem{toolkit}/include",
        f"-isystem{toolkit}/include/cccl",
    ]


def declare_device_routines(build: Path, folder: Path) -> None:
    """Copies the generated header without its thousands of bodies, which take most of the time."""
    name = "gshmem/gshmem_device_api.h"
    text = (build / "include" / name).read_text()
    text = re.sub(r"(?m)^friend .*\n", "", text)  # these are declared apart
    (folder / name).parent.mkdir(parents=True)
    (folder / name).write_text(re.sub(r"(?m)^(GSHMEMI_\w+ .*?\)) \{.*\}$", r"\1;", text))


def check(file: Path, flags: list[str]) -> bool:
    command = ["clang-tidy", "--quiet", str(file), "--", *flags]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"{file}: clang-tidy did not finish; a large designated initialiser can cause that")
        return False
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build, jobs = Path(sys.argv[1]), int(sys.argv[2])
    # The largest go first, so that the cores finish together.
    files = sorted((Path(name).resolve() for name in sys.argv[3:]), key=lambda f: -f.stat().st_size)
    files.sort(key=lambda file: file != WITH_BODIES)
    known = {
        Path(entry["file"]).resolve(): preprocessor_flags(entry["command"])
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    # For files that custom commands or tests compile.
    usual = [f"-I{ROOT / folder}" for folder in ("include", "kernels", "src", "tests/harness")]
    usual += [f"-I{build}/lib/gshmem/nvshmem/include"]
    usual += [f"-I{build}/include", "-D_GNU_SOURCE=", "-DGSHMEM_HEADER_WARNINGS"]

    with tempfile.TemporaryDirectory() as shims, ThreadPoolExecutor(jobs) as pool:
        for_cuda = cuda_flags(build, Path(shims))
        declare_device_routines(build, Path(shims, "brief"))
        commands = [
            (for_cuda if file.suffix == ".cu" else ANALYSER_BUDGET)
            + ([] if file == WITH_BODIES else [f"-I{shims}/brief"])
            + known.get(file, usual)
            for file in files
        ]
        results = list(pool.map(check, files, commands))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
