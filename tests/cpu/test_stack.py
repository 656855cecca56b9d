"""Servers run many threads with small stacks, and a call must fit in one."""

import pytest

from support import run_script

CALLS = """
    import sys, threading, uuid

    texts = ["x" * (i % 300) for i in range(3000)]
    columns = [texts, np.array(texts), np.array(texts, "T"), np.arange(3000), np.arange(6e3)[::2]]
    columns += [range(3000), [uuid.UUID(int=1)] * 99, "one", 1, 10**40]
    columns += [hl.ids.key(texts, np.arange(3000), np.arange(3000).view("M8[D]"))]
    columns += [hl.ids.as_uuid([bytes(16)] * 99)]

    def work():
        hl.set_backend(BACKEND)
        for dtype in "float32", "float64":
            x = np.ones((99, 99), dtype)
            hl.uniform_hash(x[::2], out=x[1:51], device=DEVICE)
            hl.UniformHash(dtype, device=DEVICE).backward(hl.UniformHash(dtype)([1.5, 2]))
            hl.RandomProjection(33, dtype=dtype, device=DEVICE)([[1, 2], [3, 4]])
            hl.Weights("w", (99, 65), dtype, hl.init.HeNormal(), device=DEVICE)
            hl.Weights("w", (999,), dtype, hl.init.TruncatedNormal(), device=DEVICE)
            for distribution in "uniform", "normal":
                table = hl.RandomTable(0, distribution, dtype, DEVICE)
                table[:9, :1024], table[np.arange(999), 1:9:3], table[0, 0]
        hl.Permutation(999, 0, DEVICE)[:], hl.Permutation(2**60, 0, DEVICE)[np.arange(999)]
        arrays = [np.arange(99), np.ones((99, 65))]
        rows, x = map(hl.DeviceArray, arrays) if DEVICE == "cuda" else arrays
        hl._core.position_rows((0, 0), None, (), None, rows)
        hl._core.dropout(bytes(16), 1, 1, 0, rows, x, x)
        if DEVICE == "cuda":
            hl.ids.bucket(hl.DeviceArray(np.arange(9)), 10, salt=1)
        for ids in columns:
            hl.ids.bucket(ids, 10, salt=1), hl.ids.md5_hex(ids, prefix="p" * 70)
            hl.ids.split(ids, [0.5, 0.5], salt=1, labels=["a", "b"], missing="mask")

    if sys.version_info >= (3, 14):  # which keeps half of the stack, and cannot import in the rest
        work()
    threading.stack_size(64 * 1024)
    thread = threading.Thread(target=lambda: (work(), print("done")))
    thread.start()
    thread.join()
"""
pytestmark = pytest.mark.memory  # sanitizers make frames several times as large


def test_every_call_fits_in_64_kib(backend):
    assert run_script(f"    BACKEND, DEVICE = {backend!r}, 'cpu'{CALLS}") == "done"


@pytest.mark.gpu
def test_every_call_on_a_gpu_fits_in_64_kib():
    # The driver's start, which is not ours to size, happens on the main thread.
    start = "    BACKEND, DEVICE = 'auto', 'cuda'; hl.DeviceArray([1])"
    assert run_script(start + CALLS) == "done"
