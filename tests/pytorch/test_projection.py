"""hashlayer.torch.RandomProjection."""

import pickle

import pytest

import hashlayer as hl
from hashlayer import reference
from support.tables import some_ids

pytestmark = pytest.mark.heavy
IDS = some_ids((3, 2))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def expected(torch, dtype="float32"):
    vectors = reference.random_projection(IDS, 5, 2**70, dtype if dtype == "float64" else "float32")
    return torch.from_numpy(vectors).to(getattr(torch, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_vectors_match_the_reference(torch, dtype, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a real GPU")
    module = hl.torch.RandomProjection(5, 2**70, dtype=getattr(torch, dtype))
    vectors = module(torch.tensor(IDS, device=device))
    torch.testing.assert_close(vectors, expected(torch, dtype).to(device), rtol=0, atol=0)


def test_the_module_has_no_state_and_can_be_pickled(torch):
    module = pickle.loads(pickle.dumps(hl.torch.RandomProjection(5, 2**70)))
    assert not module.state_dict()
    assert repr(module) == f"RandomProjection(dim=5, seed={2**70}, dtype=torch.float32)"
    assert torch.equal(module(torch.tensor(IDS)), expected(torch))


def test_it_compiles_into_one_graph_and_trains_what_follows(torch):
    linear = torch.nn.Linear(5, 1, bias=False)
    model = torch.nn.Sequential(hl.torch.RandomProjection(5, 2**70), linear)
    torch.compile(model, backend="aot_eager", fullgraph=True)(torch.tensor(IDS)).sum().backward()
    torch.testing.assert_close(linear.weight.grad[0], expected(torch).sum((0, 1)))


def test_the_operator_passes_opcheck_and_vmap(torch):
    module, ids = hl.torch.RandomProjection(5, 2**70), torch.tensor(IDS)
    torch.library.opcheck(torch.ops.hashlayer.random_projection, (ids.T, 5, "0", torch.float16))
    assert torch.equal(torch.vmap(module, 1, 1)(ids), expected(torch))


def test_mistakes_are_refused(torch):
    for device in "cpu", "meta":
        with pytest.raises(TypeError, match="must be integers"):
            hl.torch.RandomProjection(5)(torch.zeros(3, device=device))
    with pytest.raises(TypeError, match="dtype must be"):
        hl.torch.RandomProjection(5, dtype=torch.int8)
    with pytest.raises(ValueError, match="dim must be"):
        hl.torch.RandomProjection(0)


def test_with_no_dtype_it_follows_the_casts_of_a_model(torch):
    model = torch.nn.Sequential(
        hl.torch.RandomProjection(5, 2**70, dtype=None), torch.nn.Linear(5, 1)
    )
    ids = torch.tensor(IDS)
    assert torch.equal(model[0](ids), expected(torch))
    assert model.bfloat16()(ids).dtype == torch.bfloat16
    assert torch.equal(model[0](ids), expected(torch, "bfloat16"))
    assert torch.equal(
        pickle.loads(pickle.dumps(model.double()))[0](ids), expected(torch, "float64")
    )
    assert not model[0].state_dict()


def test_a_given_dtype_outlasts_casts(torch):
    assert hl.torch.RandomProjection(5).bfloat16()(torch.tensor(IDS)).dtype == torch.float32
