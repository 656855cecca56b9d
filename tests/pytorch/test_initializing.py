"""hashlayer.torch.initializing, on plain tensors. dtensor_process.py has the sharded ones."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference

pytestmark = pytest.mark.heavy
SHAPE = (6, 4)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def model(torch):
    model = torch.nn.Sequential(torch.nn.Linear(4, 6))
    model[0].weight.data.zero_()
    return model


def normal(mean=0, std=1, name="0.weight", shape=SHAPE):
    return reference.init_normal(name, shape, mean, std, seed=7)


def uniform(low=0, high=1):
    return reference.init_uniform("0.weight", SHAPE, low, high, seed=7)


def truncated(*arguments):
    return reference.init_truncated_normal("0.weight", SHAPE, *arguments, seed=7)


def assert_holds(tensor, expected):
    np.testing.assert_array_equal(tensor.detach().numpy(), expected)


def test_each_draw_is_init_with_the_parameters_name(torch, model):
    init, state = torch.nn.init, torch.get_rng_state()
    kept = init.trunc_normal_  # as a library holds it from its import on
    he, glorot = math.sqrt(2 / 4), math.sqrt(2 / 10)
    for draw, expected in [
        (init.normal_, normal()),
        (lambda w: torch.randn(SHAPE, out=w.data), normal()),
        (lambda w: init.normal_(w, 1, std=0.02), normal(1, 0.02)),
        (lambda w: w.data.normal_(std=3, generator=torch.Generator()), normal(0, 3)),
        (lambda w: w.detach().uniform_(), uniform()),
        (lambda w: model.state_dict()["0.weight"].uniform_(-2), uniform(-2)),
        (lambda w: init.uniform_(w, b=3), uniform(0, 3)),
        (init.kaiming_normal_, normal(0, he)),
        (init.kaiming_uniform_, uniform(-math.sqrt(3) * he, math.sqrt(3) * he)),
        (init.xavier_normal_, normal(0, glorot)),
        (init.xavier_uniform_, uniform(-math.sqrt(3) * glorot, math.sqrt(3) * glorot)),
        (lambda w: init.xavier_uniform_(w, gain=0), np.zeros(SHAPE)),
        (kept, truncated(0, 1, -2, 2)),
        (lambda w: init.trunc_normal_(w.data, 1, 2, 3, 3.5), truncated(1, 2, 3, 3.5)),
        (lambda w: init.normal_(init.uniform_(w), std=2).data.add_(1), normal(0, 2) + 1),
    ]:
        with hl.torch.initializing(model, seed=7):
            draw(model[0].weight)
        assert_holds(model[0].weight, expected)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_view_gets_the_numbers_of_its_place(torch, model):
    weight = model[0].weight
    for view in [
        lambda w: w[2:4],
        lambda w: w[-1],
        lambda w: w[3, 2],
        lambda w: w[::2, 1::2],
        lambda w: w.T[1:, None],
        lambda w: w.chunk(3)[1][:, 2:].unbind(1)[0],
        lambda w: w.view(3, 2, 4)[1],
        lambda w: w.reshape(-1)[4:12],
        lambda w: w.flatten()[1::4],
        lambda w: w[:0],
    ]:
        weight.data.zero_()
        with hl.torch.initializing(model, seed=7):
            torch.nn.init.normal_(view(weight))
        expected = torch.zeros(SHAPE)
        view(expected).copy_(view(torch.from_numpy(normal())))
        assert_holds(weight, expected)


def test_a_view_that_is_no_box_is_refused(torch, model):
    for view in torch.diagonal, lambda w: w.view(-1)[1:6], lambda w: w.view(2, 3, 4)[:, :2]:
        with hl.torch.initializing(model), pytest.raises(RuntimeError, match="not a slice"):
            view(model[0].weight.data).normal_()
    assert not model[0].weight.any()


def test_names_ignore_wrappers_and_tied_weights_take_the_first(torch):
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

    first, second = torch.nn.Linear(4, 6), torch.nn.Linear(4, 6)
    second.weight = first.weight
    second.register_buffer("noise", torch.empty(3), persistent=False)
    parts = {"module": checkpoint_wrapper(first), "b": torch.compile(second, backend="eager")}
    model = torch.compile(torch.nn.ModuleDict(parts), backend="eager")
    with hl.torch.initializing(model, seed=7):
        for tensor in second.weight, second.bias, second.noise:
            torch.nn.init.normal_(tensor)
    assert_holds(first.weight, normal(name="module.weight"))
    assert_holds(second.bias, normal(name="b.bias", shape=(6,)))
    assert_holds(second.noise, normal(name="b.noise", shape=(3,)))


def test_tensors_that_come_to_be_within_the_block_have_names(torch):
    model = torch.nn.Sequential(torch.nn.Embedding(6, 4, device="meta"), torch.nn.LazyLinear(2))
    with hl.torch.initializing(model, seed=7):
        model[0].reset_parameters()  # on the meta device there is nothing to draw
        model[0].to_empty(device="cpu").reset_parameters()
        x = model(torch.tensor([[[0]]]))
        torch.nn.functional.scaled_dot_product_attention(x, x, x)  # which draws nothing either
    assert_holds(model[0].weight, normal())
    assert_holds(model[1].weight, reference.init_uniform("1.weight", (2, 4), -0.5, 0.5, seed=7))


def test_a_draw_with_no_name_is_refused_with_the_remedy(torch, model):
    weight, state = model[0].weight.data, torch.get_rng_state()
    for draw in [
        lambda: weight.copy_(torch.randn_like(weight)),
        lambda: torch.normal(0.0, 1.0, SHAPE, out=weight),
        lambda: weight.clone().normal_(),
        torch.inference_mode()(lambda: weight.T.reshape(-1).normal_()),
        lambda: weight.bernoulli_(0.5),
        lambda: weight.exponential_(),
        lambda: torch.randperm(3),
        lambda: torch.nn.functional.dropout(weight),
        lambda: torch.nn.init.orthogonal_(weight),
        lambda: torch.nn.init.trunc_normal_(torch.empty(3)),
        lambda: torch.nn.Linear(2, 2),
    ]:
        with hl.torch.initializing(model), pytest.raises(RuntimeError, match=r"torch\.init_, rand"):
            draw()
    assert torch.equal(torch.get_rng_state(), state) and not weight.any()


def test_nothing_stays_patched_and_other_threads_are_left_alone(torch, model):
    before = dict(vars(torch.nn.init))
    with pytest.raises(KeyboardInterrupt), hl.torch.initializing(model):
        with hl.torch.initializing(model, seed=7):
            torch.nn.init.trunc_normal_(model[0].weight)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.nn.init.trunc_normal_, torch.zeros(9)).result().any()
        raise KeyboardInterrupt
    assert_holds(model[0].weight, truncated(0, 1, -2, 2))
    assert vars(torch.nn.init) == before
    assert torch.nn.init.trunc_normal_(torch.zeros(9)).any()


def test_a_placeholder_of_zero_3_is_refused(torch, model):
    weight = model[0].weight
    weight.data, weight.ds_shape = torch.empty(0), torch.Size(SHAPE)
    with hl.torch.initializing(model), pytest.raises(ValueError, match="GatheredParameters"):
        weight.data.normal_()


def test_mistaken_arguments_are_refused(torch, model):
    with pytest.raises(TypeError, match=r"torch\.nn\.Module"), hl.torch.initializing(None):
        pass
    with pytest.raises(TypeError, match="seed must be"), hl.torch.initializing(model, 0.5):
        pass
