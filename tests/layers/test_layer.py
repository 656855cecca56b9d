import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.reference import uniform_hash as expected
from support import assert_same_bits, random_bits, run_script
from support.leaks import assert_no_leak

FORMS = list(itertools.product(["float32", "float64"], ["data_parallel", "model_parallel"]))
DEVICES = ["auto", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize(("dtype", "layout"), FORMS)
@pytest.mark.parametrize("device", DEVICES)
def test_every_form_hashes_and_has_a_zero_gradient(dtype, layout, device):
    layer, x = hl.UniformHash(dtype, layout, device), random_bits((5, 3, 2), dtype)
    out = np.empty_like(x)
    assert layer.forward(x, out) is out
    for result in (layer(x), layer.forward(x=x), out):
        assert_same_bits(result, expected(x))
    assert_same_bits(layer.backward(x), np.zeros_like(x))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["auto", "cpu", "cuda:0"])
def test_gpu_arrays_stay_on_the_gpu(device):
    layer, x = hl.UniformHash(device=device), random_bits((5, 3))
    assert_same_bits(layer(hl.DeviceArray(x)).numpy(), expected(x))
    assert_same_bits(layer.backward(hl.DeviceArray(x)).numpy(), np.zeros_like(x))


def test_description():
    layer = hl.UniformHash(np.float64, "MODEL_PARALLEL", "GPU:2", name="h")
    assert isinstance(layer, hl.Layer) and layer.type == "uniform hash"
    assert (layer.dtype, layer.layout, layer.device) == (np.float64, "model_parallel", "cuda:2")
    assert (layer.parents, layer.children, layer.weights) == ([], [], [])
    assert layer.can_run_inplace is False
    assert layer.backprop_requirements is hl.Backprop.ERROR_SIGNALS
    assert repr(layer) == (
        "UniformHash(dtype='float64', layout='model_parallel', device='cuda:2', name='h')"
    )


def test_default_names_count_up():
    script = "print(*(hl.UniformHash(name=name).name for name in (None, 'own', None)))"
    assert run_script(script) == "layer0 own layer1"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"dtype": "float16"}, TypeError, "float32 or float64, not float16"),
        ({"layout": "block"}, ValueError, "'data_parallel' or 'model_parallel', not 'block'"),
        ({"device": "tpu"}, ValueError, "not 'tpu'"),
        ({"name": 3}, TypeError, "must be a str, not int"),
        ({"name": ""}, ValueError, "must not be empty"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        hl.UniformHash(**options)


def test_setup_fixes_the_shape_of_a_sample():
    layer = hl.UniformHash(name="h")
    assert layer.input_dims is layer.output_dims is None
    layer.setup([3, np.int64(2)])
    assert layer.input_dims == layer.output_dims == (3, 2)
    assert layer(np.zeros((0, 3, 2), "f4")).shape == (0, 3, 2)
    for shape in ((3, 2), (4, 2, 3), (4, 3, 2, 1), ()):
        for call in (layer, layer.backward):
            with pytest.raises(ValueError, match=r"'h' takes .* \(samples, \*\(3, 2\)\), not"):
                call(np.zeros(shape, "f4"))
    for dims, error in (([-1], ValueError), ([1.5], TypeError), (None, TypeError)):
        with pytest.raises(error, match="dims must be"):
            layer.setup(dims)
    assert layer.input_dims == (3, 2)
    layer.setup(4)
    assert layer.output_dims == (4,)


def test_arrays_are_never_cast_but_python_floats_take_the_dtype():
    layer = hl.UniformHash("float32", name="h")
    for x in (np.zeros(2), np.float64(0), [np.zeros(2)], np.ma.zeros(2)):
        for call in (layer, layer.backward):
            with pytest.raises(TypeError, match=r"'h' takes float32, not float64.*astype"):
                call(x)
    assert_same_bits(layer([0.1, 2]), expected(np.float32([0.1, 2])))
    assert type(layer(0.1)) is float and layer(0.1) == expected(np.float32(0.1))
    assert layer.backward(0.1) == 0


def test_out_may_not_overlap_the_input():
    layer, x = hl.UniformHash(), np.ones(8, "f4")
    for source, out in ((x, x), (x[1:], x[:-1]), (np.ma.array(x), np.ma.array(x))):
        with pytest.raises(ValueError, match="cannot run in place"):
            layer(source, out=out)
    assert (x == 1).all()
    assert_same_bits(layer(x[::2], out=x[1::2]), expected(np.ones(4, "f4")))


def test_links_are_checked_when_assigned():
    layer = hl.UniformHash()
    layer.parents, layer.children = ("a", "b"), iter(["c"])
    for name, value in (("parents", "ab"), ("children", [1]), ("weights", ["w"]), ("name", None)):
        with pytest.raises(TypeError, match=name):
            setattr(layer, name, value)
    for name in ("dtype", "layout", "device", "input_dims"):
        with pytest.raises(AttributeError):
            setattr(layer, name, None)
    with pytest.raises(AttributeError):
        del layer.parents
    assert (layer.parents, layer.children) == (["a", "b"], ["c"])


def test_copy_is_equal_and_independent():
    layer = hl.UniformHash("float64", device="cuda")
    layer.setup(3)
    layer.parents = ["a"]
    assert layer.copy() == layer and hash(layer.copy()) == hash(layer) and layer != "layer"
    for change in (
        lambda twin: twin.parents.append("b"),
        lambda twin: twin.children.append("b"),
        lambda twin: twin.setup(4),
        lambda twin: setattr(twin, "name", "other"),
    ):
        twin = layer.copy()
        change(twin)
        assert twin != layer


def test_forms_differ():
    layers = [hl.UniformHash(*form, d, name="h") for form in FORMS for d in ("cpu", "cuda")]
    assert len(set(layers)) == 8


class RowSum(hl.Layer):
    def compute_output_dims(self, dims):
        return dims[:-1]

    def forward_local(self, x, out):
        return np.sum(x, -1, out=out)


def test_base_class_checks_for_a_subclass():
    layer, x = RowSum(), np.ones((2, 3, 4), "f4")
    layer.setup((3, 4))
    assert layer.output_dims == (3,) and layer(x).tolist() == [[4] * 3] * 2
    assert layer.type == "RowSum" and hl.Backprop.WEIGHTS in layer.backprop_requirements
    with pytest.raises(TypeError, match="takes float32"):
        layer(x.astype("f8"))
    with pytest.raises(ValueError, match="cannot run in place"):
        layer(x, x[..., 0])
    with pytest.raises(NotImplementedError, match="RowSum must define backward_local"):
        layer.backward(x[..., 0])


def test_subclass_may_run_in_place():
    layer, x = type("InPlace", (hl.UniformHash,), {"can_run_inplace": True})(), np.ones(3, "f4")
    assert_same_bits(layer(x, x), expected(np.ones(3, "f4")))


def test_uninitialised_layer_raises():
    layer, x = hl.UniformHash.__new__(hl.UniformHash), np.zeros(1, "f4")
    calls = [lambda f=f: f(x) for f in (layer, layer.backward, layer.setup, layer.check_dtype)]
    calls += [layer.copy, layer.to_config, lambda: hash(layer), lambda: layer.forward_local(x, x)]
    calls += [lambda n=n: getattr(layer, n) for n in ("name", "dtype", "device", "type_name")]
    for call in [*calls, lambda: setattr(layer, "name", "h"), lambda: layer == layer]:
        with pytest.raises(TypeError, match="not initialised"):
            call()
    assert repr(layer) == "<uninitialised hashlayer.UniformHash>"


def test_second_initialisation_raises_and_changes_nothing():
    layer = hl.UniformHash(name="h")
    with pytest.raises(TypeError, match="initialised already"):
        layer.__init__("float64", name="other")
    assert layer == hl.UniformHash(name="h")


def test_a_cycle_through_a_layer_is_collected():
    layer = hl.UniformHash()
    layer.parents.append(layer)
    alive = weakref.ref(layer)
    del layer
    gc.collect()
    assert alive() is None


def test_eight_threads_on_one_layer():
    layer = hl.UniformHash()

    def work(seed):
        x = random_bits((20, 3), seed=seed)
        want = expected(x)
        for i in range(200):
            layer.setup(3)
            layer.name, layer.parents = f"n{i}", [f"p{i}"]
            assert layer.copy()(x).tobytes() == layer(x).tobytes() == want.tobytes()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.memory
def test_nothing_leaks():
    layer, rows, x = hl.UniformHash(), RowSum(), np.ones((2, 3), "f4")
    watched = (layer, rows, x, x.dtype, layer.name, hl.UniformHash)
    for call in (
        lambda: (layer.setup([3]), layer(x), layer.backward(x), rows(x), hl.UniformHash()),
        lambda: (layer.copy() == layer, repr(layer), layer.to_config(), layer.dtype),
    ):
        assert_no_leak(call, *watched)
    for call in (
        lambda: layer(x.T),
        lambda: layer(x, x),
        lambda: layer(x.view("i4")),
        lambda: rows(x.view("i4")),
        lambda: layer.setup([-1]),
        lambda: layer.__init__(),
        lambda: hl.UniformHash(name=x),
    ):
        assert_no_leak(call, *watched, raises=(TypeError, ValueError))


def test_a_vast_sequence_in_place_of_a_shape_is_refused_unread():
    with pytest.raises(ValueError, match="dims must be at most 63 lengths"):
        hl.UniformHash().setup(range(2**60))
    with pytest.raises(ValueError, match="shape must be at most 64 lengths"):
        hl.Weights("w", range(2**60))
