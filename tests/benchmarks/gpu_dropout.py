"""Dropout forward and backward on a real GPU, beside F.dropout. The targets are an H100's."""

import torch
import torch.nn.functional as F
from harness import gpu_rates, show

import hashlayer.torch as ht

P = 0.1


def held(forward):
    """The memory that a forward pass leaves allocated, over the size of its result."""
    before, result = torch.cuda.memory_allocated(), forward()
    return (torch.cuda.memory_allocated() - before) / result.nbytes


def compare(dtype, width, target=None):
    x = torch.randn(64, 1024, width, dtype=getattr(torch, dtype), device="cuda").requires_grad_()
    grad, samples = torch.ones_like(x), torch.arange(len(x), device="cuda") * 7
    site = {"name": "site", "step": torch.tensor(5, device="cuda"), "index": (samples,)}
    forwards = {"ours": lambda: ht.dropout(x, P, **site), "peer": lambda: F.dropout(x, P)}
    expected = ht.dropout(x[-1:].cpu(), P, name="site", step=5, index=(samples[-1].item(),))
    assert torch.equal(forwards["ours"]()[-1:].cpu(), expected), (dtype, width)

    calls = {name: lambda f=f: torch.autograd.grad(f(), x, grad) for name, f in forwards.items()}
    rates, title = gpu_rates(calls, x.numel()), f"{dtype} dropout, rows of {width}"
    show(f"{title}, both passes", rates["ours"], "G/s")
    show(f"{title}, against F.dropout", rates["ours"] / rates["peer"], "x", at_least=target)
    if target:
        memory = held(forwards["ours"]) / held(forwards["peer"])
        show(f"{title}, memory against F.dropout", memory, "x", at_most=0.99)


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, p = {P}")
    for dtype in "float32", "bfloat16", "float16":
        compare(dtype, 4096, target=1)
    compare("bfloat16", 4095)
