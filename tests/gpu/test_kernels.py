"""The kernels and their launches, on host arrays and on GPU arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import VIEWS, assert_same_bits, gpu, random_bits, run_script
from support.gpu import Buffer, InterfaceArray

pytestmark = pytest.mark.gpu
both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
CHUNK_BYTES = 4 << 20  # of the pipeline


def periodic(count, dtype):
    period = random_bits(1009, dtype)
    return np.resize(period, count), np.resize(expected(period), count)


@pytest.mark.sanitizer
@both_dtypes
@pytest.mark.parametrize("offset", range(4))
def test_every_length_and_alignment_leaves_its_neighbours_alone(dtype, offset):
    x, want = periodic(1100, dtype)
    source = Buffer(x)
    for length in [*range(10), 255, 256, 257, 511, 512, 513, 1023, 1024, 1025, 1027]:
        part = slice(offset, offset + length)
        for place in (part, slice(4, 4 + length)):
            target, whole = Buffer(np.zeros_like(x), source.stream), np.zeros_like(x)
            out = InterfaceArray(target, lambda a, place=place: a[place])
            hl.uniform_hash(InterfaceArray(source, lambda a, part=part: a[part]), out=out)
            whole[place] = want[part]
            assert_same_bits(target.read(), whole)


@both_dtypes
def test_threads_stride_over_more_than_one_grid(dtype):
    x, want = periodic(300_001 if gpu.is_standin() else 40_000_001, dtype)
    assert_same_bits(hl.uniform_hash(hl.DeviceArray(x)).numpy(), want)
    assert_same_bits(hl.uniform_hash(InterfaceArray(x, lambda a: a[::-1])).numpy(), want[::-1])


@both_dtypes
def test_threads_that_take_several_strided_entries_leave_none_out(dtype):
    for count in gpu.counts_around_waves():
        x, want = periodic(count, dtype)
        assert_same_bits(hl.uniform_hash(InterfaceArray(x, lambda a: a[::-1])).numpy(), want[::-1])


@pytest.mark.sanitizer
@both_dtypes
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_host_views_go_through_the_gpu(dtype, view):
    x = view(random_bits((6, 8, 10), dtype).byteswap().view(np.dtype(dtype).newbyteorder()))
    result = hl.uniform_hash(x, device="GPU")
    assert type(result) is np.ndarray
    assert_same_bits(result, expected(x))


@both_dtypes
@pytest.mark.parametrize(("chunks", "extra"), [(1, 0), (1, 1), (3, -1), (4, 5)])
def test_pipeline_around_its_chunks_in_place(dtype, chunks, extra):
    x, want = periodic(chunks * CHUNK_BYTES // np.dtype(dtype).itemsize + extra, dtype)
    assert_same_bits(hl.uniform_hash(x, out=x, device="cuda"), want)


def test_host_array_may_exceed_gpu_memory():
    gpu.standin()
    script = """
        x = np.zeros(3_000_000)
        print((hl.uniform_hash(x, device="cuda") == hl.reference.uniform_hash(0.0)).all())
    """
    assert run_script(script, env={"STANDIN_MEMORY": str(16 << 20)}) == "True"


def test_the_gpu_does_the_work_that_it_is_given():
    driver, x = gpu.standin(), np.zeros(3)
    on_gpu = hl.DeviceArray(x)
    for source, device, launches in [(1.0, "cuda", 1), (x, "cuda", 1), (on_gpu, "cpu", 0)]:
        before = driver.standin_calls(b"cuLaunchKernel")
        result = hl.uniform_hash(source, device=device)
        assert driver.standin_calls(b"cuLaunchKernel") - before == launches
        assert type(result) is type(source)
        assert_same_bits(result, expected(source))


def test_eight_threads_at_once():
    def work(seed):
        x = random_bits(5000, seed=seed)
        for source in (x, hl.DeviceArray(x)):
            assert_same_bits(hl.uniform_hash(source, device="cuda"), expected(x))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))


def test_the_threads_context_is_left_as_it_was():
    def work():
        hl.uniform_hash(hl.DeviceArray(np.zeros(3))).numpy()
        hl.uniform_hash(np.zeros(3), device="cuda")
        with pytest.raises(hl.DeviceError):
            hl.DeviceArray(np.broadcast_to(0.0, 2**50))
        return gpu.create("cuCtxGetCurrent").value

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() is None


def test_plain_cuda_is_this_ranks_gpu():
    gpu.need_devices(2)
    script = "print(hl.DeviceArray([1.0]).device)"
    assert run_script(script, env={"OMPI_COMM_WORLD_LOCAL_RANK": "1"}) == "cuda:1"
    assert run_script(script, env={"SLURM_LOCALID": str(hl.cuda.device_count())}) == "cuda:0"


def test_more_than_two_to_the_32_entries():
    if gpu.is_standin():
        pytest.skip("takes a real GPU: the stand-in would need minutes")
    count, row = 2**32 + 2**16, random_bits(2**16)
    if hl._core.gpu_describe(0)[2] < 5 * count:
        pytest.skip("needs a GPU with 22 GB")
    repeated = InterfaceArray(row, lambda a: np.broadcast_to(a, (count >> 16, 2**16)))
    result = hl.uniform_hash(repeated)  # the strided kernel
    hl.uniform_hash(result, out=result)  # the dense one
    interface = result.__cuda_array_interface__
    address = interface["data"][0] + result.nbytes - row.nbytes
    interface |= {"shape": row.shape, "data": (address, True)}
    last_row = type("LastRow", (), {"__cuda_array_interface__": interface})()
    assert_same_bits(hl.DeviceArray(last_row).numpy(), expected(expected(row)))
