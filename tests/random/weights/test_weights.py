"""Weights in one process: the safe accessor, and weights as values."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits, run_script
from support.leaks import assert_no_leak
from support.tables import DTYPES


def he_weights(name="w", dtype="float32"):
    return hl.Weights(name, (3, 4), dtype, hl.init.HeNormal(), seed=5)


def test_weights_are_float32_zeros_on_the_cpu_by_default():
    w = hl.Weights("w", [2, 3])
    assert_same_bits(w.values, np.zeros((2, 3), "float32"))
    assert (w.name, w.shape, w.dtype, w.device) == ("w", (2, 3), np.float32, "cpu")
    assert (w.grid, w.layout, w.seed, w.initializer) == (None, None, 0, hl.init.Constant(0))
    assert w.index == (slice(0, 2, 1), slice(0, 3, 1))
    assert repr(w) == "<Weights 'w' shape=(2, 3) dtype=float32 device=cpu>"


def test_weights_without_a_grid_do_not_start_mpi():
    script = "import sys; hl.Weights('w', 2, initializer=hl.init.Normal()).gather()\n"
    assert run_script(script + "print('mpi4py' in sys.modules)") == "False"


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_values_cannot_be_written(shape):
    values = hl.Weights("w", shape).values
    assert values.shape == shape
    with pytest.raises(ValueError, match="read-only"):
        values[...] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        values.flags.writeable = True


@pytest.mark.parametrize("dtype", DTYPES)
def test_mutable_values_is_a_view_of_the_storage(dtype):
    w = hl.Weights("w", (2, 3), dtype)
    earlier = w.values
    w.mutable_values(np.dtype(dtype).type)[1] += 2
    assert earlier.tolist() == w.values.tolist() == [[0, 0, 0], [2, 2, 2]]


def test_changing_a_view_does_not_change_the_weights():
    w = hl.Weights("w", (2, 3))
    w.mutable_values("float32").flags.writeable = False
    assert w.mutable_values("float32").flags.writeable


def test_views_keep_the_storage_alive():
    expected = reference.init_scaled("w", (3, 4), "he", "normal", seed=5)
    views = he_weights().mutable_values("float32"), he_weights().values
    gc.collect()
    _reuse = [np.ones(12, "float32") for _ in range(100)]
    for view in views:
        assert_same_bits(view, expected)


@pytest.mark.parametrize(
    ("actual", "wanted", "names"),
    [
        ("float64", "float32", ("float", "double")),
        ("float32", float, ("double", "float")),
        ("float32", "int32", ("int32", "float")),
        ("float32", ">f4", (">f4", "float")),
    ],
)
def test_another_dtype_is_refused_by_name(actual, wanted, names):
    with pytest.raises(TypeError) as caught:
        hl.Weights("w", 1, actual).mutable_values(wanted)
    assert type(pickle.loads(pickle.dumps(caught.value))) is hl.WeightsTypeError
    assert str(caught.value).startswith(
        f'Weights object named "w" does not have weights of dynamic type "{names[0]}". '
        f'Its weights are of dynamic type "{names[1]}"'
    )


def test_gather_gives_a_copy():
    w = he_weights()
    assert_same_bits(w.gather(), w.values)
    assert not np.shares_memory(w.gather(root=None), w.values)
    with pytest.raises(ValueError, match="root must be a rank from 0 to 0"):
        w.gather(1)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"name": 3}, TypeError, "name must be a str"),
        ({"name": ""}, ValueError, "must not be empty"),
        ({"shape": (2, -1)}, ValueError, "no negative size"),
        ({"shape": (2.0,)}, TypeError, "sequence of ints"),
        ({"shape": (2**40, 2**40)}, ValueError, "entries"),
        ({"dtype": "int32"}, TypeError, "float32 or float64"),
        ({"seed": 0.5}, TypeError, "seed must be"),
        ({"layout": "data_parallel"}, ValueError, "needs a grid"),
        ({"grid": 4}, TypeError, "hashlayer.Grid"),
        ({"device": "tpu"}, ValueError, "device must be"),
    ],
)
def test_bad_arguments_are_refused(change, kind, message):
    with pytest.raises(kind, match=message):
        hl.Weights(**{"name": "w", "shape": 2} | change)


def out_of_band(w):
    buffers = []
    return pickle.loads(pickle.dumps(w, 5, buffer_callback=buffers.append), buffers=buffers)


@pytest.mark.parametrize(
    "route", [copy.copy, copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w)), out_of_band]
)
def test_a_copy_is_equal_and_shares_nothing(route):
    w = he_weights(dtype="float64")
    w.mutable_values("float64")[0, 0] = np.nan
    twin = route(w)
    assert (twin, hash(twin), twin.initializer, twin.seed) == (w, hash(w), hl.init.HeNormal(), 5)
    twin.mutable_values("float64")[0, 0] = 1
    assert twin != w


def test_weights_differ_by_name_shape_and_dtype():
    others = [hl.Weights("v", 2), hl.Weights("w", (2, 1)), hl.Weights("w", 2, "float64"), 0]
    assert hl.Weights("w", 2) not in others


def test_initialising_weights_again_changes_nothing():
    w = he_weights()
    w.__init__("other", 5)
    assert w == he_weights()


def test_eight_threads_can_share_weights():
    w = hl.Weights("w", (8, 100))

    def count(row):
        for _ in range(200):
            w.mutable_values("float32")[row] = w.values[row] + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(8)))
    assert (w.values == 200).all()


@pytest.mark.memory
def test_weights_leak_nothing():
    w = he_weights()
    assert_no_leak(lambda: (he_weights(), w.values, w.mutable_values("float32"), w.gather()), w)
    assert_no_leak(lambda: w.mutable_values("float64"), w, raises=hl.WeightsTypeError)


class Bias(hl.Layer):
    """Adds a learned vector to each sample."""

    def __init__(self, size, **options):
        super().__init__(**options)
        self.weights = [hl.Weights(f"{self.name}.bias", size, self.dtype, hl.init.Uniform())]

    def forward_local(self, x, out):
        return np.add(x, self.weights[0].values, out=out)

    def backward_local(self, grad):
        bias = self.weights[0].mutable_values(self.dtype)
        bias -= 0.5 * grad.mean(axis=0)
        return grad


def test_a_layer_can_own_and_update_weights():
    layer, x = Bias(3, dtype="float64", name="shift"), np.arange(12.0).reshape(4, 3)
    first = reference.init_uniform("shift.bias", (3,), 0, 1, "float64")
    assert_same_bits(layer(x), x + first)
    for _ in range(50):
        layer.backward(layer(x) - (x + [1, 2, 3]))  # noqa: RUF005
    assert layer.weights[0].values == pytest.approx([1, 2, 3])


def test_weights_that_layers_share_stay_shared_in_a_pickle():
    a, b = Bias(3), Bias(3)
    b.weights = a.weights
    twin_a, twin_b = pickle.loads(pickle.dumps([a, b]))
    assert twin_a == a
    assert twin_a.weights[0] is twin_b.weights[0] is not a.weights[0]
