"""Permutations on the CPU, beside PyTorch's and NumPy's. Each allocates its int64 result."""

import numpy as np
import torch
from harness import medians, processor, show

import hashlayer as hl

COUNT = 4_000_000


def taking(n, backend="auto", threads=1):
    def call():
        hl.set_backend(backend)
        hl.set_num_threads(threads)
        return hl.Permutation(n)[:COUNT]

    return call


def whole():
    generator = np.random.default_rng()
    peers = {
        "torch.randperm": lambda: torch.randperm(COUNT),
        "NumPy's permutation": lambda: generator.permutation(COUNT),
    }
    seconds = medians(peers | {"ours": taking(COUNT), "threads": taking(COUNT, threads=None)})
    show("a whole permutation", COUNT / seconds["ours"] / 1e6, "M/s")
    for name, target in zip(peers, (1.5, None), strict=True):
        show(f"  {name}", COUNT / seconds[name] / 1e6, "M/s")
        show("    against that", seconds[name] / seconds["ours"], "x", at_least=target)
    show("  on all threads", COUNT / seconds["threads"] / 1e6, "M/s")


def parts():
    calls = {"part of 2^34 items, which is tabulated": taking(2**34)}
    calls |= {f"part of 2^63 items, {backend}": taking(2**63, backend) for backend in hl.backends()}
    for name, seconds in medians(calls, 3).items():
        show(name, COUNT / seconds / 1e6, "M/s")
    hl.set_backend("auto")
    batches = medians({"steps": lambda: list(hl.torch.BatchSampler(10**9, 64, 1000))})["steps"]
    show("a BatchSampler's step, 64 of 10^9 samples", batches * 1000, "us")


if __name__ == "__main__":
    print(f"{processor()}, PyTorch {torch.__version__}, {COUNT:,} values, one thread")
    torch.set_num_threads(1)
    whole()
    parts()
