"""Integer IDs on a real GPU. The target is an H100's. Results come from PyTorch's cache."""

import torch
from harness import gpu_rates, show

import hashlayer as hl

COUNT = 2**27
TARGET = "int64 IDs below 2^32, bucket", 60
SALT = "exp-42"

# Each case's bound on the IDs, function, arguments and salt.
CASES = {
    TARGET[0]: (2**32, "bucket", (1000,), SALT),
    "int64 IDs below 2^32, uniform": (2**32, "uniform", (), SALT),
    "int64 IDs below 2^32, split in three": (2**32, "split", ([0.8, 0.1, 0.1],), SALT),
    "int64 IDs below 2^32, bucket, a salt of 40 bytes": (2**32, "bucket", (1000,), "s" * 40),
    "int64 IDs below 2^62, bucket": (2**62, "bucket", (1000,), SALT),
}


def checked_call(bound, function, arguments, salt):
    ids = torch.randint(bound, (COUNT,), device="cuda")

    def call():
        return getattr(hl.ids, function)(ids, *arguments, salt=salt)

    twin = getattr(hl.reference.ids, function)
    expected = twin(ids[::65_537].cpu().numpy(), *arguments, salt=salt)
    assert call()[::65_537].tolist() == expected.tolist(), function
    return call


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {COUNT:,} IDs")
    calls = {name: checked_call(*case) for name, case in CASES.items()}
    for name, rate in gpu_rates(calls, COUNT).items():
        show(name, rate, "G/s", at_least=TARGET[1] if name == TARGET[0] else None)
