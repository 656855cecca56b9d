"""Tables and what is built on them, on a real GPU beside PyTorch. The targets are an H100's."""

import torch
from harness import gpu_rates, show

import hashlayer as hl

PEERS = {"uniform": torch.rand, "normal": torch.randn}
WIDTH, NARROW = 1024, 16
HEIGHT = 256 * (WIDTH - 1)  # so that rows of every width below fill the same memory
COUNT = HEIGHT * WIDTH


def compare(distribution, dtype):
    table, peer = hl.RandomTable(0, distribution, dtype), PEERS[distribution]
    out = torch.empty(COUNT, dtype=getattr(torch, dtype), device="cuda")
    ids = torch.randint(2**62, (COUNT // NARROW,), device="cuda")
    # Each case's rows, last row and columns.
    cases = {"a block": (slice(HEIGHT), HEIGHT - 1, range(WIDTH))}
    if dtype == "float32":
        cases |= {
            "an odd width": (slice(256 * WIDTH), 256 * WIDTH - 1, range(WIDTH - 1)),
            f"IDs, {NARROW} columns": (ids, ids[-1].item(), range(NARROW)),
            "every other column": (slice(HEIGHT), HEIGHT - 1, range(1, 2 * WIDTH, 2)),
        }

    calls = {}
    for name, (rows, last, cols) in cases.items():
        block, index = out.view(-1, len(cols)), slice(cols.start, cols.stop, cols.step)
        calls[name] = lambda r=rows, c=index, b=block: table.take(r, c, out=b)
        out.fill_(-9)
        expected = hl.reference.table(0, [last], cols, distribution, dtype)
        assert calls[name]()[-1].cpu().numpy().tobytes() == expected.tobytes(), name

    rates = gpu_rates(calls | {"peer": lambda: peer(COUNT, out=out)}, COUNT)
    title, target = f"{dtype} {distribution} table", 0.5 if dtype == "float32" else None
    for name in cases:
        show(f"{title}, {name}", rates[name], "G/s")
    ratio = rates["a block"] / rates["peer"]
    show(f"{title} against torch.{peer.__name__}", ratio, "x", at_least=target)


def truncated_normal():
    out, initializer = torch.empty(HEIGHT, WIDTH, device="cuda"), hl.init.TruncatedNormal()
    calls = {
        "ours": lambda: hl.torch.init_(out, initializer, name="w"),
        "peer": lambda: torch.nn.init.trunc_normal_(out),
    }
    expected = hl.reference.init_truncated_normal("w", (1, WIDTH), 0, 1, -2, 2)
    assert calls["ours"]()[0].cpu().numpy().tobytes() == expected.tobytes()
    rates = gpu_rates(calls, COUNT, rounds=5)
    show("float32 truncated normal", rates["ours"], "G/s")
    show("float32 truncated normal against trunc_normal_", rates["ours"] / rates["peer"], "x")


def permutation(n=2**26):
    p = hl.Permutation(n, 0, "cuda")
    assert p[n - 4 :].numpy().tolist() == hl.reference.permutation(n, 0, range(n - 4, n)).tolist()
    # Ours includes an allocation by the driver and a wait, which PyTorch's cache spares the peer.
    rates = gpu_rates(
        {"ours": lambda: p[:], "peer": lambda: torch.randperm(n, device="cuda")}, n, rounds=5
    )
    show("a whole permutation", rates["ours"], "G/s")
    show("a whole permutation against torch.randperm", rates["ours"] / rates["peer"], "x")


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} entries")
    for dtype in "float32", "float64":
        for distribution in PEERS:
            compare(distribution, dtype)
    truncated_normal()
    permutation()
