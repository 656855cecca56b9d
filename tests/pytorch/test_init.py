"""hashlayer.torch.init_, on plain tensors and on DTensors in real torch.distributed processes."""

import itertools
import sys

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import ROOT
from support.gloo import run_worlds
from support.tables import RANDOM

pytestmark = pytest.mark.heavy
SHAPE = (4, 3, 5, 2)
GLOROT = hl.init.GlorotNormal()
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def assert_holds(tensor, expected):
    """`expected` is a NumPy array, of float32 for the half types."""
    torch = sys.modules["torch"]
    assert expected.dtype == ("float64" if tensor.dtype == torch.float64 else "float32")
    assert torch.equal(tensor.cpu(), torch.tensor(expected).to(tensor.dtype))


def every_initializer(dtype, folder):
    """Each, and the whole tensor that it gives."""
    dtype = dtype if dtype == "float64" else "float32"
    x = np.random.default_rng(0).normal(size=SHAPE)
    np.save(folder / "x.npy", np.asfortranarray(x))
    given = {hl.init.Values(x.ravel()): x, hl.init.NumpyFile(folder / "x.npy"): x}
    given[hl.init.Constant(0.1)] = np.full(SHAPE, 0.1)
    yield from ((initializer, whole.astype(dtype)) for initializer, whole in given.items())
    yield from ((initializer, twin("w", SHAPE, dtype, 3)) for initializer, twin in RANDOM.items())


@each_dtype
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_parameter_gets_the_numbers_of_weights(torch, dtype, device, tmp_path):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    for initializer, whole in every_initializer(dtype, tmp_path):
        for layout in torch.contiguous_format, torch.channels_last:
            options = {"dtype": getattr(torch, dtype), "device": device, "memory_format": layout}
            parameter = torch.nn.Parameter(torch.empty(SHAPE, **options))
            assert hl.torch.init_(parameter, initializer, name="w", seed=3) is parameter
            assert (parameter.requires_grad, parameter.grad_fn) == (True, None)
            assert_holds(parameter, whole)


@each_dtype
@pytest.mark.parametrize("shape", [(), (0, 3), (7,)])
def test_scalars_vectors_and_empty_tensors_are_filled(torch, dtype, shape, tmp_path):
    tensor = torch.empty(shape, dtype=getattr(torch, dtype))
    whole = reference.init_normal("w", shape, 0, 1, dtype if dtype == "float64" else "float32")
    np.save(tmp_path / "w.npy", whole)
    for initializer in (
        hl.init.Normal(),
        hl.init.Values(whole),
        hl.init.NumpyFile(tmp_path / "w.npy"),
    ):
        assert_holds(hl.torch.init_(tensor.zero_(), initializer, name="w"), whole)


def test_every_kind_of_block_matches_the_whole_and_spares_the_rest(torch):
    whole = RANDOM[GLOROT]("w", SHAPE, "float32", 0)
    for box in itertools.product(*([slice(0, n), slice(1, n), slice(1, 2)] for n in SHAPE)):
        tensor, expected = torch.zeros(SHAPE), np.zeros_like(whole)
        offset, expected[box] = [part.start for part in box], whole[box]
        hl.torch.init_(tensor[box], GLOROT, name="w", global_shape=SHAPE, offset=offset)
        assert_holds(tensor, expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_region_gets_the_wholes_numbers_and_spares_the_rest(torch, dtype, tmp_path):
    s = np.s_
    regions = [s[1:3], s[-1], s[..., 1], s[::3, 1, 1::2], s[:, ::2, ..., :9], s[:, :, ::5], s[2:2]]
    for (initializer, whole), region in itertools.product(
        every_initializer(dtype, tmp_path), regions
    ):
        tensor, expected = torch.zeros(SHAPE, dtype=getattr(torch, dtype)), np.zeros_like(whole)
        expected[region] = whole[region]
        assert_holds(hl.torch.init_(tensor, initializer, name="w", seed=3, region=region), expected)

        block, where = tensor.zero_()[1:, :, 2:], {"global_shape": SHAPE, "offset": (1, 0, 2, 0)}
        hl.torch.init_(block, initializer, name="w", seed=3, region=region, **where)
        assert_holds(block, expected[1:, :, 2:])


@pytest.mark.parametrize("limit", [1, 7, 20])
def test_a_block_that_is_staged_in_pieces_is_the_same(torch, monkeypatch, tmp_path, limit):
    monkeypatch.setattr(hl.torch._blocks, "PIECE", limit)
    for initializer, whole in every_initializer("bfloat16", tmp_path):
        block = torch.empty((3, 2, 4, 2), dtype=torch.bfloat16)
        hl.torch.init_(
            block, initializer, name="w", seed=3, global_shape=SHAPE, offset=(1, 0, 1, 0)
        )
        assert_holds(block, whole[1:, :2, 1:])


def test_a_block_of_a_vast_tensor_costs_only_itself(torch):
    where = {"global_shape": (2**40, 2**20), "offset": (2**39, 2**19)}
    block = hl.torch.init_(torch.empty(2, 3), hl.init.Uniform(), name="w", **where)
    assert_holds(block, reference.table("0:w", range(2**39, 2**39 + 2), range(2**19, 2**19 + 3)))


def test_autograd_notices_the_write(torch):
    parameter = torch.ones(3, requires_grad=True)
    loss = (parameter * parameter).sum()
    hl.torch.init_(parameter, GLOROT, name="w")
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_modes_and_the_generator_make_no_difference(torch):
    whole, state = RANDOM[GLOROT]("w", (2, 3), "float32", 0), torch.get_rng_state()
    with torch.inference_mode():
        assert_holds(hl.torch.init_(torch.empty(2, 3), GLOROT, name="w"), whole)
    real = torch.empty(2, 3, dtype=torch.float16)
    with torch.device("meta"):
        assert hl.torch.init_(torch.empty(2, 3), GLOROT, name="w").is_meta
        hl.torch.init_(real, GLOROT, name="w")
    assert_holds(real, whole)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"tensor": np.zeros(3)}, TypeError, "torch.Tensor"),
        ({"initializer": None}, TypeError, "hashlayer.init"),
        ({"initializer": hl.init.Values([1, 2])}, ValueError, "shape of the whole"),
        ({"name": None}, TypeError, "name must be a str"),
        ({"seed": 1.5}, TypeError, "seed must be"),
        ({"offset": (1, 0)}, ValueError, "does not lie within"),
        ({"global_shape": (6,)}, ValueError, "does not lie within"),
        ({"global_shape": (4, 3), "offset": (3, 0)}, ValueError, "does not lie within"),
        ({"global_shape": (4, 3), "offset": (-1, 0)}, ValueError, "does not lie within"),
        ({"global_shape": (4, 3), "offset": (1.0, 0)}, TypeError, "sequence of ints"),
        ({"region": (0, 0, 0)}, IndexError, "too many entries"),
        ({"region": (0, 3)}, IndexError, "index 3 for an axis of size 3"),
        ({"region": slice(None, None, -1)}, ValueError, "must be positive"),
        ({"region": [0, 1]}, TypeError, "not a list of rows"),
        ({"region": (None, 1)}, TypeError, "a slice or an int"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(torch, change, kind, message):
    tensor = torch.zeros(2, 3)
    with pytest.raises(kind, match=message):
        hl.torch.init_(**{"tensor": tensor, "initializer": GLOROT, "name": "w"} | change)
    assert not tensor.any()


def test_tensors_that_cannot_hold_the_numbers_are_refused(torch):
    with pytest.raises(TypeError, match=r"not torch\.int64"):
        hl.torch.init_(torch.zeros(3, dtype=torch.int64), GLOROT, name="w")
    with pytest.raises(ValueError, match="share memory"):
        hl.torch.init_(torch.zeros(3).expand(2, 3), GLOROT, name="w")


def test_a_placeholder_of_zero_3_is_refused_until_it_is_gathered(torch):
    parameter = torch.nn.Parameter(torch.empty(0))
    parameter.ds_shape = torch.Size([2, 3])  # DeepSpeed marks and empties a parameter so
    with pytest.raises(ValueError, match=r"shape \(2, 3\).*GatheredParameters"):
        hl.torch.init_(parameter, GLOROT, name="w")
    parameter.data = torch.empty(2, 3)
    hl.torch.init_(parameter, GLOROT, name="w")
    assert_holds(parameter, RANDOM[GLOROT]("w", (2, 3), "float32", 0))


def test_dtensors_on_1_to_4_processes_start_as_plain_tensors_do(torch):
    worlds = run_worlds(ROOT / "tests/pytorch/dtensor_process.py", "check_world", [1, 2, 3, 4])
    assert worlds == {size: [size] * size for size in (1, 2, 3, 4)}
