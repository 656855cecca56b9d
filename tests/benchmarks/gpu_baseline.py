"""hl.uniform_hash on a real GPU, beside its bare kernels and a general-purpose MD5 kernel."""

import ctypes
import sys
from pathlib import Path

import torch
from harness import gpu_rates, show
from instructions import ROOT, VARIANTS, compile_cubin

import hashlayer as hl

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import assert_same_bits, gpu

COUNT = 2**28
BLOCK = 256


def kernel(cubin, name, blocks, x, out):
    """A call that launches a kernel of `cubin` on PyTorch's default stream."""
    module = gpu.create("cuModuleLoadData", cubin)
    function = gpu.create("cuModuleGetFunction", module, name.encode())
    values = (ctypes.c_uint64 * 3)(x.data_ptr(), out.data_ptr(), COUNT), ctypes.c_int(x.itemsize)

    def launch():
        parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
        gpu.call("cuLaunchKernel", function, blocks, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)

    return launch


def compare(dtype, variants, baseline):
    x = torch.randn(COUNT, dtype=getattr(torch, dtype), device="cuda")
    out = torch.empty_like(x)
    blocks = min(256 * torch.cuda.get_device_properties(0).multi_processor_count, x.nbytes // 4096)
    calls = {
        name: kernel(cubin, f"hl_uniform_dense_{dtype}", blocks, x, out)
        for name, cubin in variants.items()
    }
    calls["baseline"] = kernel(baseline, "baseline", COUNT // BLOCK, x, out)
    calls["ours"] = lambda: hl.uniform_hash(x, out=out)
    expected = hl.reference.uniform_hash(x[::65_537].cpu().numpy())
    for call in calls.values():
        out.fill_(-1)
        call()
        assert_same_bits(out[::65_537].cpu().numpy(), expected)

    rates = gpu_rates(calls, COUNT, rounds=7)
    for name in variants:
        show(f"{dtype} bare kernel, {name}", rates[name], "G/s")
    ours, best = rates["ours"], max(rates[name] for name in variants)
    show(f"{dtype} values against the best bare kernel", ours / best, "x", at_least=0.98)
    show(f"{dtype} values against a general MD5 kernel", ours / rates["baseline"], "x", at_least=3)


if __name__ == "__main__":
    architecture = "{}{}".format(*torch.cuda.get_device_capability())
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} values")
    source = ROOT / "cuda/uniform.cuh"
    cubins = {
        name: compile_cubin(source, architecture, "-x=cu", flag) for name, flag in VARIANTS.items()
    }
    general = compile_cubin(Path(__file__).with_name("baseline.cu"), architecture)
    with gpu.context():
        compare("float32", cubins, general)
        compare("float64", cubins, general)
