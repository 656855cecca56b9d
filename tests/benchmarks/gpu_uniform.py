"""The uniform hash on a real GPU: each kernel variant beside its peers, timed by CUDA events."""

import ctypes
import statistics
import sys
import timeit
from pathlib import Path

import numpy as np
import torch
from harness import medians, show
from instructions import compile_cubin, compile_variants, report

import hashlayer as hl

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import assert_same_bits, gpu

COUNT = 2**28
BLOCK = 256
H100_TARGETS = {"float32": 100, "float64": 90}


def kernel(cubin, name, blocks, x, out):
    """A call that launches a kernel of `cubin` on PyTorch's default stream."""
    module = gpu.create("cuModuleLoadData", cubin)
    function = gpu.create("cuModuleGetFunction", module, name.encode())
    values = (ctypes.c_uint64 * 3)(x.data_ptr(), out.data_ptr(), COUNT), ctypes.c_int(x.itemsize)

    def launch():
        parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
        gpu.call("cuLaunchKernel", function, blocks, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)

    return launch


def rates(calls):
    """G values/s for each. They take turns, and the first round warms up."""
    times = {name: [] for name in calls}
    for _ in range(16):
        for name, call in calls.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            call()  # keeps the GPU busy, so that the host's time is not counted
            start.record()
            call()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end))
    return {name: COUNT / statistics.median(ms[1:]) / 1e6 for name, ms in times.items()}


def large(dtype, variants, baseline):
    x = torch.randn(COUNT, dtype=getattr(torch, dtype), device="cuda")
    out = torch.empty_like(x)
    blocks = min(256 * torch.cuda.get_device_properties(0).multi_processor_count, x.nbytes // 4096)
    hashes = {
        f"{name} kernel": kernel(cubin, f"hl_uniform_dense_{dtype}", blocks, x, out)
        for name, cubin in variants.items()
    }
    hashes["baseline kernel"] = kernel(baseline, "baseline", COUNT // BLOCK, x, out)
    hashes["hl.uniform_hash"] = lambda: hl.uniform_hash(x, out=out)
    for call in hashes.values():
        out.fill_(-1)
        call()
        sample = slice(None, None, 65_537)
        assert_same_bits(out[sample].cpu(), hl.reference.uniform_hash(x[sample].cpu()))

    found = rates(
        hashes
        | {
            "hl.uniform_hash, misaligned": lambda: hl.uniform_hash(x[1:], out=out[:-1]),
            "device-to-device copy": lambda: out.copy_(x),
            "torch.rand": lambda: torch.rand(COUNT, out=out),
        }
    )
    ours, on_h100 = found["hl.uniform_hash"], "H100" in torch.cuda.get_device_name()
    for name, rate in found.items():
        target = H100_TARGETS[dtype] if on_h100 and name == "hl.uniform_hash" else None
        show(f"{dtype} {name}", rate, "G/s", at_least=target)
    best = max(found[f"{name} kernel"] for name in variants)
    show("  hl.uniform_hash against the baseline", ours / found["baseline kernel"], "x", at_least=3)
    show("  hl.uniform_hash against the best bare kernel", ours / best, "x", at_least=0.98)


def small():
    x = torch.randn(1000, device="cuda")
    timers = [timeit.Timer(lambda f=f: f(x)) for f in (hl.uniform_hash, torch.neg)]
    calls = {t: lambda t=t: (t.timeit(500), torch.cuda.synchronize()) for t in timers}
    ours, theirs = medians(calls, 21).values()
    show("a small tensor, host time", ours / 500 * 1e6, "us")
    show("  against torch.neg", ours / theirs, "x time", at_most=2)


def from_the_host():
    x = np.random.default_rng(0).random(COUNT, "float32")
    out = np.empty_like(x)
    calls = {d: lambda d=d: hl.uniform_hash(x, out=out, device=d) for d in ("cuda", "cpu")}
    for device, seconds in medians(calls, 3).items():
        show(f"a NumPy array with device={device!r}", COUNT / seconds / 1e9, "G/s")


if __name__ == "__main__":
    architecture = "{}{}".format(*torch.cuda.get_device_capability())
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} values")
    cubins = compile_variants(architecture)
    general = compile_cubin(Path(__file__).with_name("baseline.cu"), architecture)
    with gpu.context():
        large("float32", cubins, general)
        large("float64", cubins, general)
    small()
    from_the_host()
    report(cubins, architecture)
