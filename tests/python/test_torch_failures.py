"""What the example does under torchrun when a rank dies or stops."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

EXAMPLE = Path(__file__).parents[2] / "examples/torch_training/train.py"


def child_with_rank(parent, rank):
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    mark = b"\0RANK=%d\0" % rank
    return next(int(pid) for pid in children if mark in Path(f"/proc/{pid}/environ").read_bytes())


@pytest.mark.parametrize(
    ("blow", "cause"), [(signal.SIGKILL, "PE 1 has died"), (signal.SIGSTOP, "waited 5 s")]
)
def test_the_survivor_saves_a_checkpoint(blow, cause, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    job = subprocess.Popen(
        [*torchrun, "--nproc-per-node=2", EXAMPLE, "--steps=100000", "--timeout=5"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert any(line.startswith("step 20:") for line in job.stdout)
    victim = child_with_rank(job.pid, 1)
    os.kill(victim, blow)
    assert any("rank 0 saved step" in line for line in job.stdout if cause in line or print(line))
    if blow == signal.SIGSTOP:
        os.kill(victim, signal.SIGKILL)
    job.communicate(timeout=60)
    assert torch.load(tmp_path / "checkpoint-0.pt")["step"] >= 20
