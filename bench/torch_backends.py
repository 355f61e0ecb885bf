"""Times the gshmem backend beside gloo, or with --device cuda beside NCCL, in one run:

    torchrun --standalone --nproc-per-node 2 bench/torch_backends.py

The backends take turns. Each figure is the median of 9 turns, on rank 0.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

TURNS = 9
Step = Callable[[], object]


def allreduce(group: Any, nbytes: int) -> Step:
    tensor = torch.zeros(nbytes // 4)
    return lambda: dist.all_reduce(tensor, group=group)


def ddp_step(group: Any) -> Step:
    """Four layers of 1,024 by 1,024, so 16 MiB of gradients, on batches of 32."""
    layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4)))
    model = torch.nn.parallel.DistributedDataParallel(layers, process_group=group)
    optimizer, inputs = torch.optim.SGD(model.parameters(), 0.01), torch.randn(32, 1024)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return step


def seconds_of(step: Step, repeats: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.set_default_device(device) if device == "cuda" else torch.set_num_threads(1)
    peer = "gloo" if device == "cpu" else "nccl"
    dist.init_process_group("gshmem")
    groups = [dist.new_group(backend=peer), dist.group.WORLD]
    cases = [
        ("allreduce, 8 B", 200, [allreduce(group, 8) for group in groups]),
        ("allreduce, 64 KiB", 200, [allreduce(group, 64 << 10) for group in groups]),
        ("allreduce, 16 MiB", 5, [allreduce(group, 16 << 20) for group in groups]),
        ("DDP step", 5, [ddp_step(group) for group in groups]),
    ]
    lines = [f"{dist.get_world_size()} ranks, microseconds{peer:>9}{'gshmem':>10}{'ratio':>8}"]
    for name, repeats, steps in cases:
        turns = [[seconds_of(step, repeats) for step in steps] for _ in range(1 + TURNS)][1:]
        theirs, ours = (1e6 * statistics.median(turn[i] for turn in turns) for i in range(2))
        lines.append(f"{name:<20}{theirs:10.1f}{ours:10.1f}{theirs / ours:8.1f}")
    if dist.get_rank() == 0:
        print("\n".join(lines))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
