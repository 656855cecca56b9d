"""init_ on one CPU thread, beside PyTorch's own initializers. Both fill a tensor that exists."""

import torch
from harness import medians, processor, show

import hashlayer as hl

SIDE = 2048
COUNT = SIDE * SIDE


def compare(title, shape, initializer, peer, target=None):
    tensor = torch.ones(shape)

    def filling(backend):
        return lambda: (hl.set_backend(backend), hl.torch.init_(tensor, initializer, name="w"))

    calls = {backend: filling(backend) for backend in hl.backends()}
    seconds = medians(calls | {"peer": lambda: peer(tensor)})
    show(f"{title}, PyTorch's {peer.__name__}", COUNT / seconds["peer"] / 1e6, "M/s")
    for backend in calls:
        least = target if backend == "avx512" else None
        show(f"  {backend}", COUNT / seconds[backend] / 1e6, "M/s")
        show("    against PyTorch", seconds["peer"] / seconds[backend], "x", at_least=least)


if __name__ == "__main__":
    print(f"{processor()}, PyTorch {torch.__version__}, {COUNT:,} float32 entries, one thread")
    torch.set_num_threads(1)
    hl.set_num_threads(1)
    normal, truncated = hl.init.Normal(), hl.init.TruncatedNormal()
    compare("a matrix", (SIDE, SIDE), normal, torch.nn.init.normal_)
    compare("a 1-D tensor", (COUNT,), normal, torch.nn.init.normal_, target=1)
    compare(
        "a matrix, cut at 2 std", (SIDE, SIDE), truncated, torch.nn.init.trunc_normal_, target=15
    )
