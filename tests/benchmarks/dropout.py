"""Dropout and noise on the CPU, beside PyTorch's own. Both allocate their results."""

import timeit

import torch
import torch.nn.functional as F
from harness import medians, processor, show

import hashlayer as hl
import hashlayer.torch as ht

SHAPE = (8, 512, 1024)
COUNT = 2**22
P = 0.1
SITE = {"name": "site", "step": torch.tensor(5)}


def dropping(x, backend="auto", threads=1):
    index = (torch.arange(len(x)) * 7,)

    def call():
        hl.set_backend(backend)
        hl.set_num_threads(threads)
        return ht.dropout(x, P, index=index, **SITE)

    return call


def against_pytorch(dtype):
    x = torch.randn(SHAPE).to(getattr(torch, dtype))
    calls = {backend: dropping(x, backend) for backend in hl.backends()}
    seconds = medians(calls | {"peer": lambda: F.dropout(x, P), "copy": x.clone})
    show(f"{dtype}, F.dropout", COUNT / seconds["peer"] / 1e6, "M/s")
    show("  clone(), which only moves the memory", COUNT / seconds["copy"] / 1e6, "M/s")
    for backend in calls:
        target = 6 if backend == "avx512" and dtype in ("float32", "bfloat16") else None
        show(f"  {backend}", COUNT / seconds[backend] / 1e6, "M/s")
        show("    against F.dropout", seconds["peer"] / seconds[backend], "x", at_least=target)


def shapes():
    x = torch.randn(COUNT)
    calls = {f"rows of {n}": dropping(x[: COUNT // n * n].view(-1, n)) for n in (1, 8, 64, 197)}
    calls["transposed"] = dropping(x.view(SHAPE).transpose(1, 2))
    calls["on all threads"] = dropping(x.view(SHAPE), threads=None)
    for name, seconds in medians(calls, 5).items():
        show(f"float32, {name}", COUNT / seconds / 1e6, "M/s")


def training():
    x, grad, small = torch.randn(SHAPE, requires_grad=True), torch.randn(SHAPE), torch.ones(2, 8)
    ours, little = dropping(x), lambda: ht.dropout(small, P, name="site")
    pairs = {
        "forward and backward": (
            lambda: torch.autograd.grad(ours(), x, grad),
            lambda: torch.autograd.grad(F.dropout(x, P), x, grad),
        ),
        "rand": (lambda: ht.rand(SHAPE, **SITE), lambda: torch.rand(SHAPE)),
        "randn": (lambda: ht.randn(SHAPE, **SITE), lambda: torch.randn(SHAPE)),
    }
    for name, calls in pairs.items():
        seconds = medians(dict(enumerate(calls)), 5)
        show(f"float32 {name}, against PyTorch's", seconds[1] / seconds[0], "x")
    for name, call in {"ht.dropout": little, "F.dropout": lambda: F.dropout(small, P)}.items():
        show(f"{name} of 16 entries", min(timeit.repeat(call, number=200)) / 200 * 1e6, "us")


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"{processor()}, PyTorch {torch.__version__}, shape {SHAPE}, p = {P}, one thread")
    for dtype in "float32", "bfloat16", "float16", "float64":
        against_pytorch(dtype)
    shapes()
    training()
