"""Random tables on a real GPU, beside torch.rand and torch.randn, timed by CUDA events."""

import torch
from gpu_uniform import COUNT, rates
from harness import show

import hashlayer as hl

PEERS = {"uniform": torch.rand, "normal": torch.randn}
WIDTH, NARROW = 1024, 16


def compare(distribution, dtype):
    table, peer = hl.RandomTable(0, distribution, dtype), PEERS[distribution]
    out = torch.empty(COUNT, dtype=getattr(torch, dtype), device="cuda")
    height = COUNT // WIDTH
    ids = torch.randint(2**62, (COUNT // NARROW,), device="cuda")
    # Each case's rows, last row and columns.
    cases = {
        "a block": (slice(height), height - 1, range(WIDTH)),
        f"IDs, {NARROW} columns": (ids, ids[-1].item(), range(NARROW)),
        "every other column": (slice(height), height - 1, range(1, 2 * WIDTH, 2)),
    }

    calls = {}
    for name, (rows, last, cols) in cases.items():
        block, index = out.view(-1, len(cols)), slice(cols.start, cols.stop, cols.step)
        calls[name] = lambda r=rows, c=index, b=block: table.take(r, c, out=b)
        out.fill_(-9)
        expected = hl.reference.table(0, [last], cols, distribution, dtype)
        assert calls[name]()[-1].cpu().numpy().tobytes() == expected.tobytes(), name

    peer_name = f"torch.{peer.__name__}"
    found = rates(calls | {peer_name: lambda: peer(COUNT, out=out)})
    for name, rate in found.items():
        show(f"{dtype} {distribution}, {name}", rate, "G/s")
    target = 0.5 if dtype == "float32" and "H100" in torch.cuda.get_device_name() else None
    show(
        f"  a block against {peer_name}", found["a block"] / found[peer_name], "x", at_least=target
    )


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} entries")
    for dtype in "float32", "float64":
        for distribution in PEERS:
            compare(distribution, dtype)
