"""Reports what gshmem's calls cost on a GPU, without one. With no part named: counts, then code."""

from __future__ import annotations

import argparse
from pathlib import Path

import code_size
import counts
import registers

PARTS = {"counts": counts, "code": code_size, "registers": registers}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/device-cost", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--nvcc", default="nvcc", help=argparse.SUPPRESS)
    parts = parser.add_subparsers(dest="part", required=True)
    for name, module in PARTS.items():
        summary = (module.__doc__ or "").splitlines()[0]
        module.add_options(parts.add_parser(name, help=summary, description=module.__doc__))
    options = parser.parse_args()
    raise SystemExit(0 if PARTS[options.part].run(options) else 1)


if __name__ == "__main__":
    main()
