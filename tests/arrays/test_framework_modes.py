"""PyTorch's compilers and allocators, and JAX's habits with memory.

These matter on a real GPU. Each test also runs on the CPU, so that its own code is known to work.
"""

import ctypes
import types

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import ROOT, assert_same_bits, gpu, random_bits, run_python
from support.ids import NUMERIC_CALLS, assert_same
from support.tables import FORMS, expected_vectors, some_ids

pytestmark = pytest.mark.heavy
IDS = some_ids((6, 5), "int32")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and gpu.is_standin():
        pytest.skip("PyTorch and JAX on CUDA need a real GPU, not the stand-in driver")
    return request.param


@pytest.fixture
def torch(device):
    module = pytest.importorskip("torch")
    if device == "cuda" and not module.cuda.is_available():
        pytest.skip("this PyTorch was built without CUDA")
    return module


@pytest.fixture
def jax(device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip("jax")
    if device == "cuda" and module.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU back end")
    with module.default_device(module.devices(device)[0]):
        yield module


def in_a_fresh_process(function, *arguments, env):
    """Allocators are chosen once in a process, by its environment."""
    script = f"import runpy, sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); "
    script += f"runpy.run_path({__file__!r})[{function.__name__!r}](*sys.argv[1:])"
    run_python("-c", script, *arguments, env=env, timeout=90)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor_gives_the_same_bits_on_every_call(torch, device, mode, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    uniform, projection = hl.torch.UniformHash(), hl.torch.RandomProjection(7, seed=3)

    def model(x, ids):  # inductor's own kernels come before ours and after them
        return -uniform(x.T * 2), -projection(ids + 1)

    torch.compiler.reset()
    compiled = torch.compile(model, mode=mode, fullgraph=True)
    for call in range(4):  # reduce-overhead warms up, records a CUDA graph, and then replays it
        x = np.arange(30, dtype="f4").reshape(6, 5) + call
        ids = IDS // (2 + call)
        torch.compiler.cudagraph_mark_step_begin()
        values, vectors = compiled(torch.tensor(x, device=device), torch.tensor(ids, device=device))
        assert_same_bits(values.cpu().numpy(), -reference.uniform_hash(x.T * 2))
        assert_same_bits(vectors.cpu().numpy(), -reference.random_projection(ids + 1, 7, 3))
    assert bool(replays) == (device == "cuda" and mode == "reduce-overhead")


def use_torchs_allocator(device, setting):
    import torch

    # 64 MB spans several of the pieces that an expandable segment is mapped in.
    period = random_bits(1009)
    x = torch.tensor(period, device=device).repeat(16_000)
    expected = torch.tensor(reference.uniform_hash(period), device=device).repeat(16_000)
    ids = torch.tensor(IDS, device=device)
    table = hl.RandomTable(1, "normal")
    assert torch.equal(hl.uniform_hash(x), expected)
    assert torch.equal(hl.uniform_hash(x[1::3]), expected[1::3])
    assert_same_bits(table[ids, :9].cpu().numpy(), expected_vectors(table, IDS, range(9)))
    buckets = hl.ids.bucket(ids, 10, salt=1).cpu().numpy()
    assert_same(buckets, reference.ids.bucket(IDS, 10, salt=1))
    if device == "cpu":
        return

    if setting == "backend:cudaMallocAsync":
        assert torch.cuda.get_allocator_backend() == "cudaMallocAsync"
    else:
        assert any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())

    # A bare address makes us ask the driver whose it is, and no context owns these.
    bare = types.SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    torch.cuda.synchronize()
    assert torch.equal(torch.from_dlpack(hl.uniform_hash(bare)), expected)

    # The input is freed, and its memory written again, while our kernel still waits in the stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(400_000_000)
        result = hl.uniform_hash(x.clone())
        torch.zeros_like(x)
        assert torch.equal(result, expected)

    graph, source = torch.cuda.CUDAGraph(), torch.zeros_like(x)
    with torch.cuda.graph(graph):
        replayed = hl.uniform_hash(source)
    source.copy_(x)
    graph.replay()
    assert torch.equal(replayed, expected)


@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_torchs_other_allocators(torch, device, setting):
    env = {"PYTORCH_CUDA_ALLOC_CONF": setting, "PYTORCH_ALLOC_CONF": None}
    in_a_fresh_process(use_torchs_allocator, device, setting, env=env)


def to_numpy(jax, result, source):
    assert isinstance(result, jax.Array) and result.devices() == source.devices()
    return np.asarray(result)


@pytest.mark.parametrize("ids", [IDS, IDS[0, 0, ...], IDS[:0]], ids=["matrix", "0-d", "empty"])
def test_jax_ids(jax, ids):
    with jax.enable_x64(True):
        x = jax.numpy.asarray(ids)
        for name, arguments, keywords, _ in NUMERIC_CALLS:
            result = getattr(hl.ids, name)(x, *arguments, **keywords)
            expected = getattr(reference.ids, name)(ids, *arguments, **keywords)
            assert_same(to_numpy(jax, result, x), expected)


@pytest.mark.parametrize(("distribution", "dtype"), FORMS)
def test_jax_tables(jax, distribution, dtype):
    table = hl.RandomTable(5, distribution, dtype)
    with jax.enable_x64(True):
        ids = jax.numpy.asarray(IDS)
        vectors = to_numpy(jax, table[ids, :9], ids)
    assert_same_bits(vectors, expected_vectors(table, IDS, range(9)))


def test_jax_empty_results_keep_their_shape_dtype_and_device(jax):
    x, ids = jax.numpy.zeros((3, 0), "float32"), jax.numpy.asarray(IDS)
    for result, shape in [
        (hl.uniform_hash(x), (3, 0)),
        (hl.RandomTable(5)[ids[:0], :9], (0, 5, 9)),
        (hl.RandomTable(5)[ids, :0], (6, 5, 0)),
        (hl.RandomProjection(7)(ids[:, :0]), (6, 0, 7)),
    ]:
        assert_same_bits(to_numpy(jax, result + 1, ids), np.empty(shape, "float32"))


def work_beside_jaxs_pool(device):
    import jax

    with jax.default_device(jax.devices(device)[0]):
        period = np.arange(1009, dtype="f4")
        x, ids = jax.numpy.tile(period, 4000).block_until_ready(), jax.numpy.asarray(IDS)
        if device == "cuda":
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            with gpu.context():
                gpu.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
            assert free.value < total.value / 2, "JAX has not preallocated"

        expected, double = np.tile(reference.uniform_hash(period), 4000), jax.jit(lambda a: 2 * a)
        for _ in range(5):  # each result is dropped while XLA may still be reading it
            doubled = double(hl.uniform_hash(x))
        assert_same_bits(to_numpy(jax, doubled, x), 2 * expected)
        vectors = to_numpy(jax, hl.RandomProjection(7)(ids), ids)
        assert_same_bits(vectors, reference.random_projection(IDS, 7, 0))

    # The pipeline's buffers must fit in what JAX has left.
    assert_same_bits(hl.uniform_hash(np.asarray(x), device=device), expected)


def test_jax_with_its_default_preallocation(jax, device):
    names = "PREALLOCATE", "MEM_FRACTION", "ALLOCATOR"
    env = {f"XLA_PYTHON_CLIENT_{name}": None for name in names}
    in_a_fresh_process(work_beside_jaxs_pool, device, env=env)
