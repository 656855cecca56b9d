import json
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._layers import registry
from support import run_script
from support.saving import FORMS, Affine, assert_same_layer, layers_of

HASH = "uniform_hash_layer(float,DATA_PARALLEL,auto)"


@pytest.fixture(autouse=True)
def registry_is_restored():
    hl.registered_layers()
    with mock.patch.dict(registry._classes):
        yield


def names_of(*families):
    return sorted(
        f"{family}({dtype},{layout},{device})"
        for family in families
        for dtype in ("float", "double")
        for layout in ("DATA_PARALLEL", "MODEL_PARALLEL")
        for device in ("El::Device::CPU", "El::Device::GPU", "auto")
    )


def registered(name, base=hl.Layer, **members):
    return hl.register_layer(name)(type("Mine", (base,), members))


def test_a_fresh_process_lists_every_form_of_our_layers():
    listed = run_script("print(*hl.registered_layers())").split()
    assert listed == names_of("random_projection_layer", "uniform_hash_layer")


def test_a_fresh_process_builds_our_layers_and_keeps_their_names():
    script = """
        try:
            hl.register_layer("random_projection_layer")(type("Mine", (hl.Layer,), {}))
        except ValueError:
            layer = hl.create_layer("random_projection_layer(double,DATA_PARALLEL,auto)", dim=2)
            print(type(layer).__name__)
    """
    assert run_script(script) == "RandomProjection"


@pytest.mark.parametrize(
    ("form", "name"),
    [
        (("float32", "data_parallel", "gpu"), "(float,DATA_PARALLEL,El::Device::GPU)"),
        (("float64", "model_parallel", "cpu"), "(double,MODEL_PARALLEL,El::Device::CPU)"),
        (("float64", "data_parallel", "auto"), "(double,DATA_PARALLEL,auto)"),
    ],
)
def test_names_are_lbanns(form, name):
    assert hl.UniformHash(*form).type_name == f"uniform_hash_layer{name}"
    assert hl.RandomProjection(1, 0, *form).type_name == f"random_projection_layer{name}"
    for spelling in (name, name.replace(",", ", ")):
        layer = hl.create_layer(f"uniform_hash_layer{spelling}", name="h")
        assert layer == hl.UniformHash(*form, name="h")


def test_one_declaration_registers_every_form():
    before = hl.registered_layers()
    cls = registered("my_own_layer")
    assert sorted(set(hl.registered_layers()) - set(before)) == names_of("my_own_layer")
    for name in names_of("my_own_layer"):
        layer = hl.create_layer(name)
        assert (type(layer), layer.type_name, layer.type) == (cls, name, "my own")


@pytest.mark.parametrize("form", [*FORMS, ("float32", "data_parallel", "cuda:3")], ids="-".join)
def test_a_config_round_trips_through_json(form):
    for layer in layers_of(form):
        config = layer.to_config()
        assert json.loads(json.dumps(config, allow_nan=False)) == config
        assert_same_layer(hl.create_layer(**config), layer)


def test_a_config_is_a_copy_in_plain_types():
    layer = Affine(np.float32(0.5), {"pair": (np.int64(1), np.True_), "list": []})
    config = layer.to_config()
    assert json.dumps([config["scale"], config["notes"]["pair"]]) == "[0.5, [1, true]]"
    config["notes"]["list"].append(1)
    config["parents"].append("p")
    assert layer.notes["list"] == layer.parents == []


@pytest.mark.parametrize("name", ["uniform_hash_layer", "random_projection_layer"])
def test_a_duplicate_name_is_refused(name):
    before = hl.registered_layers()
    with pytest.raises(ValueError, match=f"registered as '{name}' already"):
        registered(name)
    assert hl.registered_layers() == before and type(hl.create_layer(HASH)) is hl.UniformHash


def test_one_of_eight_threads_wins_a_name():
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(registered, "contested") for _ in range(8)]
    (winner,) = (attempt.result() for attempt in attempts if attempt.exception() is None)
    assert type(hl.create_layer("contested(float,DATA_PARALLEL,auto)")) is winner


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: hl.register_layer(Affine), TypeError, "takes a name"),
        (lambda: hl.register_layer("a(b)"), ValueError, "must be like"),
        (lambda: hl.register_layer("a")(int), TypeError, "subclass of hashlayer.Layer"),
        (lambda: hl.register_layer("a")(hl.Layer), TypeError, "subclass of hashlayer.Layer"),
        (lambda: hl.register_layer("a")(Affine), ValueError, "already, as 'tests.affine_layer'"),
        (lambda: hl.create_layer(hl.UniformHash), TypeError, "must be a str"),
        (lambda: hl.create_layer(HASH, device="cpu"), ValueError, "does not agree"),
        (lambda: hl.create_layer(HASH, dtype="float64"), TypeError, "fixes the dtype"),
        (lambda: hl.create_layer(HASH, seed=1), TypeError, "keyword"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    "typo", [HASH.replace("hash", "hsah"), HASH.lower(), HASH[:-1], HASH.replace("t,", "t32,")]
)
def test_an_unknown_name_suggests_the_nearest(typo):
    with pytest.raises(ValueError) as caught:
        hl.create_layer(typo)
    assert f"the nearest is {HASH!r}" in str(caught.value)


def test_an_unregistered_subclass_does_not_pass_for_its_parent():
    layer = type("Other", (hl.UniformHash,), {})()
    with pytest.raises(TypeError, match=r"Other is not registered.*register_layer"):
        layer.to_config()


ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    ("config", "error", "words"),
    [
        ([], TypeError, "must return a dict"),
        ({"dtype": "float32"}, ValueError, r"leave out \['dtype'\]"),
        ({"a": [np.ones(2)]}, TypeError, r"\['a'\]\[0\] must be ready for JSON"),
        ({"a": {1: 2}}, TypeError, "dict with str keys"),
        ({"a": float("nan")}, ValueError, "nan, which JSON cannot hold"),
        ({"a": ENDLESS}, ValueError, "holds itself"),
        ({"a": 1}, TypeError, "could not be rebuilt.*'a'"),
    ],
)
def test_a_config_that_could_not_be_loaded_is_refused(config, error, words):
    with pytest.raises(error, match=words):
        registered("mine", get_config=lambda self: config)().to_config()


def test_a_constructor_that_drops_the_form_is_found_out():
    registered("deaf", __init__=lambda self, **options: hl.Layer.__init__(self))
    with pytest.raises(TypeError, match="must pass dtype, layout and device on"):
        hl.create_layer("deaf(double,DATA_PARALLEL,auto)")
