"""Runs the compiler and other programs for the parts of scripts/device-cost."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parent.parent
SKIPPED = 77


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == SKIPPED:
        print(done.stderr, end="", file=sys.stderr)
        raise SystemExit(SKIPPED)
    if done.returncode != 0:
        shown = " ".join(command)[:400]
        raise SystemExit(f"{shown} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return done.stdout + done.stderr


def nvcc_for(options: argparse.Namespace) -> list[str]:
    includes = [ROOT / "include", ROOT / "kernels", options.build / "include"]
    return [options.nvcc, *(f"-I{folder}" for folder in includes)]
