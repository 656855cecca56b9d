"""The uniform hash on a real GPU, beside a copy and torch.rand. The targets are an H100's."""

import timeit

import numpy as np
import torch
from harness import gpu_rates, medians, show

import hashlayer as hl

COUNT = 2**28
TARGETS = {"float32": 110, "float64": 100}
CALLS = 500  # fewer than the driver can queue, so the host never waits for the GPU


def large(dtype):
    x = torch.randn(COUNT, dtype=getattr(torch, dtype), device="cuda")
    out = torch.empty_like(x)
    cases = {"values": (x, out), "values, misaligned": (x[1:], out[:-1])}
    calls = {}
    for name, (source, target) in cases.items():
        calls[name] = lambda s=source, t=target: hl.uniform_hash(s, out=t)
        out.fill_(-1)
        expected = hl.reference.uniform_hash(source[::65_537].cpu().numpy())
        assert calls[name]()[::65_537].cpu().numpy().tobytes() == expected.tobytes(), name

    peers = {"copy": lambda: out.copy_(x), "torch.rand": lambda: torch.rand(COUNT, out=out)}
    for name, rate in gpu_rates(calls | peers, COUNT).items():
        show(f"{dtype} {name}", rate, "G/s", at_least=TARGETS[dtype] if name == "values" else None)


def small():
    x = torch.randn(1000, device="cuda")
    timers = [timeit.Timer(lambda f=f: f(x)) for f in (hl.uniform_hash, torch.neg)]
    times = [[], []]
    for _ in range(21):
        for timer, seconds in zip(timers, times, strict=True):
            torch.cuda.synchronize()
            seconds.append(timer.timeit(CALLS) / CALLS)
    ours, theirs = np.median(times, axis=1)
    show("a small tensor, host time", ours * 1e6, "us")
    show("a small tensor, host time against torch.neg", ours / theirs, "x", at_most=2)


def from_the_host():
    x = np.random.default_rng(0).random(COUNT // 4, "float32")
    out = np.empty_like(x)
    calls = {d: lambda d=d: hl.uniform_hash(x, out=out, device=d) for d in ("cuda", "cpu")}
    for device, seconds in medians(calls, 3).items():
        show(f"a NumPy array with device={device!r}", x.size / seconds / 1e9, "G/s")


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} values")
    large("float32")
    large("float64")
    small()
    from_the_host()
