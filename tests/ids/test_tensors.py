"""Integer tensors give their own kind back, and on a GPU a kernel does the work."""

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import ids as reference
from support import gpu
from support.ids import INTEGER_DTYPES, NUMERIC_CALLS, assert_same, edge_integers

IDS = np.arange(-300, 300).reshape(20, 30) * 1001


def assert_gives(tensor, ids, to_numpy, calls=NUMERIC_CALLS):
    for name, arguments, keywords, *_ in calls:
        expected = getattr(reference, name)(ids, *arguments, **keywords)
        assert_same(to_numpy(getattr(hl.ids, name)(tensor, *arguments, **keywords)), expected)


def on_gpu(ids, calls):
    assert_gives(gpu.InterfaceArray(ids), ids, hl.DeviceArray.numpy, calls)


@pytest.mark.gpu
@pytest.mark.sanitizer
@pytest.mark.parametrize("producer", gpu.PRODUCERS)
@pytest.mark.parametrize(
    "select", [lambda a: a, lambda a: a.T[::-2, 1:], lambda a: a[3, 4, ...], lambda a: a[:0]]
)
def test_the_kernel_computes_every_function_for_any_layout(producer, select):
    assert_gives(producer(IDS, select), select(IDS), hl.DeviceArray.numpy)


@pytest.mark.gpu
@pytest.mark.sanitizer
@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_the_kernel_formats_integers_of_every_length_and_sign(dtype):
    on_gpu(edge_integers(dtype), [("md5", (), {})])


@pytest.mark.gpu
@pytest.mark.sanitizer
def test_the_kernel_takes_a_prefix_of_any_length():
    prefixes = [bytes(range(100, 100 + size)) for size in range(135)]
    on_gpu(edge_integers("int64")[::5], [("md5", (), {"prefix": prefix}) for prefix in prefixes])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_every_count_of_digits_follows_every_short_prefix_and_crosses_the_block(dtype):
    """Each word under 32 bytes has its own MD5, and IDs below 2^32 have their own formatting."""
    edges = [*(10**digits for digits in range(20)), 2**32, 2**63, 2**64]
    near = {sign * edge - step for edge in edges for sign in (1, -1) for step in (0, 1)}
    limits = np.iinfo(dtype)
    ids = np.array(sorted(x for x in near if limits.min <= x <= limits.max), dtype)
    on_gpu(ids, [("md5", (), {"prefix": bytes(range(255, 255 - size, -1))}) for size in range(97)])


@pytest.mark.gpu
def test_threads_that_take_several_ids_leave_none_out():
    period = edge_integers("int64")[::5][:97]
    expected = reference.bucket(period, 1000, salt=1)
    for count in gpu.counts_around_waves():
        result = hl.ids.bucket(hl.DeviceArray(np.resize(period, count)), 1000, salt=1)
        assert_same(result.numpy(), np.resize(expected, count))


@pytest.mark.gpu
@pytest.mark.parametrize("byteorder", ["little", "big"])
def test_the_kernel_reads_any_bytes_of_the_digest(byteorder):
    places = [{"start": start, "size": size} for size in (4, 8) for start in range(17 - size)]
    on_gpu(IDS[0], [("md5_number", (), {**place, "byteorder": byteorder}) for place in places])


@pytest.mark.gpu
@pytest.mark.sanitizer
@pytest.mark.parametrize("parts", [1, 257, 258, 600])
def test_the_kernel_takes_any_number_of_parts(parts):
    on_gpu(IDS, [("split", ([1 / parts] * parts,), {"salt": 1})])


@pytest.mark.gpu
def test_the_kernel_takes_any_number_of_buckets():
    on_gpu(IDS, [("bucket", (buckets,), {"salt": 1}) for buckets in (1, 3, 2**40 - 1, 2**40)])


@pytest.mark.gpu
@pytest.mark.parametrize("producer", gpu.PRODUCERS)
def test_the_kernel_waits_for_work_pending_on_the_ids(producer):
    buffer = gpu.Buffer(IDS)
    buffer.fill_late(1)
    assert_gives(producer(buffer), buffer.host, hl.DeviceArray.numpy, NUMERIC_CALLS[:1])


@pytest.mark.gpu
def test_strings_for_gpu_ids_come_back_in_numpy():
    labelled = ("split", ([0.5, 0.5],), {"salt": 1, "labels": ["a", "b"]})
    assert_gives(gpu.DLPackArray(IDS), IDS, lambda x: x, [("md5_hex", (), {}), labelled])


@pytest.mark.gpu
@pytest.mark.parametrize("function", [hl.ids.md5, hl.ids.md5_hex])
def test_gpu_floats_are_refused(function):
    with pytest.raises(TypeError, match="must hold integers, not float32"):
        function(gpu.InterfaceArray(np.ones(3, np.float32)))


@pytest.mark.heavy
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pytorch(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA, and a real GPU")

    def to_numpy(result):
        assert (type(result), result.device.type) == (torch.Tensor, device)
        return result.cpu().numpy()

    tensor = torch.tensor(IDS, dtype=torch.int32, device=device)
    assert_gives(tensor.T, IDS.T, to_numpy)
    assert_gives(tensor[0, 0], IDS[0, 0, ...], to_numpy)
    assert_gives(tensor[:0], IDS[:0], to_numpy)
    assert_same(hl.ids.md5_hex(tensor), reference.md5_hex(IDS))
    assert type(hl.ids.uniform(tensor, salt=1, missing="mask")) is torch.Tensor
    with pytest.raises(TypeError, match="must hold integers, not bool"):
        hl.ids.md5(tensor > 0)


@pytest.mark.heavy
@pytest.mark.gpu
def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        assert_gives(cupy.asarray(IDS).T, IDS.T, cupy.ndarray.get)


@pytest.mark.heavy
def test_jax_gives_exact_results_or_asks_for_x64():
    jax = pytest.importorskip("jax")

    def to_numpy(result):
        assert isinstance(result, jax.Array)
        return np.asarray(result)

    with jax.enable_x64(True):
        assert_gives(jax.numpy.asarray(IDS), IDS, to_numpy)
    with jax.enable_x64(False):
        assert_gives(jax.numpy.asarray(IDS), IDS, to_numpy, [("sample", (0.5,), {"salt": 1})])
        with pytest.raises(TypeError, match="x64"):
            hl.ids.uniform(jax.numpy.asarray(IDS), salt=1)
