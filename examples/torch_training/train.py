"""Trains a small model with DDP. Only the backend's name says gshmem:

    torchrun --standalone --nproc-per-node 2 train.py

If another rank dies, a call raises an exception here, and this rank saves a checkpoint.
"""

import argparse
import os
import signal
from datetime import timedelta

import torch
import torch.distributed as dist


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--backend", default="gshmem", help="or gloo, or nccl")
    parser.add_argument("--steps", type=int, default=101)
    parser.add_argument("--timeout", type=float, default=300, help="in seconds")
    options = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    dist.init_process_group(options.backend, timeout=timedelta(seconds=options.timeout))
    rank = dist.get_rank()

    torch.manual_seed(rank)
    layers = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
    model = torch.nn.parallel.DistributedDataParallel(layers.to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    # When one rank dies, torchrun sends the others SIGTERM, which must not cut the saving short.
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    for step in range(options.steps):
        inputs = torch.randn(256, 8, device=device)
        try:
            loss = torch.nn.functional.mse_loss(model(inputs), inputs.sin().sum(1, keepdim=True))
            optimizer.zero_grad()
            loss.backward()
            if stops:
                raise RuntimeError("it was asked to stop")
        except RuntimeError as error:
            torch.save({"step": step, "model": layers.state_dict()}, f"checkpoint-{rank}.pt")
            raise SystemExit(f"rank {rank} saved step {step}, because: {error}") from error
        optimizer.step()
        if rank == 0 and step % 20 == 0:
            print(f"step {step}: loss {loss.item():.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
