import copy
import functools
import multiprocessing
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest

import hashlayer as hl
from support import assert_same_bits
from support.leaks import assert_no_leak
from support.saving import FORMS, Affine, assert_same_layer, layers_of


def repickle(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


ROUTES = [copy.copy, copy.deepcopy]
ROUTES += [functools.partial(repickle, protocol=n) for n in range(pickle.HIGHEST_PROTOCOL + 1)]


def other_things():
    weights = hl.Weights("w", (3, 2), "float64", hl.init.HeNormal(), seed="s")
    weights.mutable_values("float64")[0] = 7
    initializers = [hl.init.Normal(1, 2), hl.init.GlorotUniform(3, 4), hl.init.Values([1, 2])]
    return [weights, hl.RandomTable(7, "normal", "float64", "cuda:1"), *initializers]


@pytest.mark.parametrize("form", FORMS, ids="-".join)
def test_every_form_of_layer_comes_back(form):
    for layer in layers_of(form):
        for route in ROUTES:
            assert_same_layer(route(layer), layer)


def test_tables_initializers_and_weights_come_back():
    for route in ROUTES:
        assert list(map(route, other_things())) == other_things()


def test_everything_crosses_a_spawned_process():
    layers = [layer for form in FORMS for layer in layers_of(form)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        twins, others = pool.submit(copy.deepcopy, (layers, other_things())).result(60)
        result = pool.submit(layers[0], [[1.0, 2.0, 3.0]]).result(60)
    for twin, layer in zip(twins, layers, strict=True):
        assert_same_layer(twin, layer)
    assert others == other_things()
    assert_same_bits(result, hl.reference.uniform_hash(result.dtype.type([[1, 2, 3]])))


def test_a_copy_shares_weights_and_a_deep_copy_shares_its_own():
    first, second, weights = Affine(), hl.UniformHash(), other_things()[0]
    first.weights = second.weights = [weights]
    first.setup(3)
    assert copy.copy(first).weights[0] is weights and copy.copy(first).weights is not first.weights
    for route in (copy.deepcopy, repickle):
        a, b = route([first, second])
        assert a.weights[0] is b.weights[0] is not weights and a.output_dims == (2,)


class Slotted(hl.Layer):
    __slots__ = ("__dict__", "width")

    def __init__(self, width):
        super().__init__("float64")
        self.width, self.owner = width, self

    def compute_output_dims(self, input_dims):
        return (self.width,)


def test_an_unregistered_subclass_keeps_its_attributes_slots_and_cycles():
    layer = Slotted(4)
    layer.setup(2)
    for route in (copy.deepcopy, repickle):
        twin = route(layer)
        assert twin == layer and twin.owner is twin
        assert (twin.width, twin.output_dims) == (4, (4,))


class Locked(hl.Layer):
    def __getstate__(self):
        return {"count": self.count}

    def __setstate__(self, state):
        self.count, self.lock = state["count"], threading.Lock()


def test_a_subclass_may_choose_its_own_state():
    layer = Locked(name="locked")
    layer.count, layer.lock = 3, threading.Lock()
    for route in ROUTES:
        twin = route(layer)
        assert (twin.name, twin.count) == ("locked", 3) and twin.lock is not layer.lock


def test_copying_uses_up_no_default_name():
    layer = hl.UniformHash()
    repickle(layer)
    assert int(hl.UniformHash().name.removeprefix("layer")) == int(layer.name[5:]) + 1


@pytest.mark.memory
def test_nothing_leaks():
    layer = layers_of(FORMS[0])[0]
    dims = layer.input_dims
    assert_no_leak(lambda: repickle(layer), layer, dims)
    for bad in ((dims, [-1]), ([-1], dims)):
        assert_no_leak(lambda bad=bad: layer._set_dims(*bad), layer, dims, raises=ValueError)
