"""The warnings for what a user's layer loses in a checkpoint."""

import itertools
import warnings

import numpy as np
import pytest

import hashlayer as hl
from support.saving import Affine, weights_of

_numbers = itertools.count()


@pytest.fixture
def path(tmp_path):
    with warnings.catch_warnings(action="error"):
        yield tmp_path / "model.npz"


def registered(cls):
    return hl.register_layer(f"tests.losses{next(_numbers)}")(cls)


def around(weights):
    inner = Affine()
    inner.weights = [weights]
    return inner


HOLDERS = [lambda w: w, lambda w: [1, (w,)], lambda w: {"a": w}, around]


@registered
class Forgetful(hl.Layer):
    def __init__(self, factor=0.1, axes=(0,), **options):
        super().__init__(**options)
        self.factor, self._axes = np.float32(factor), list(axes)


@pytest.mark.parametrize(("name", "value"), [("factor", 3), ("axes", [1])])
def test_an_argument_that_the_config_leaves_out_is_named_once_the_file_is_safe(path, name, value):
    with pytest.raises(RuntimeWarning, match=rf"has {name}=.*Forgetful.get_config\(\)"):
        hl.save(path, {"layer": Forgetful(**{name: value})})
    assert type(hl.load(path)["layer"]) is Forgetful


def test_an_argument_that_has_its_default_may_be_left_out(path):
    hl.save(path, {"layer": Forgetful()})
    assert hl.load(path)["layer"].factor == np.float32(0.1)


@pytest.mark.parametrize("hold", HOLDERS)
def test_weights_in_an_attribute_are_named_unless_the_file_has_them(path, hold):
    layer, weights = Affine(), hl.Weights("w", 2)
    layer.cycle = [layer]
    layer.cycle.append(layer.cycle)
    layer.part = hold(weights)
    with pytest.warns(RuntimeWarning, match="weights 'w' in self.part, which were not saved"):
        hl.save(path, {"layer": layer})
    hl.save(path, {"layer": layer, "w": weights})


@pytest.mark.parametrize("hold", HOLDERS)
def test_an_attribute_that_keeps_the_constructors_weights_is_named(path, hold):
    @registered
    class Stale(hl.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.weights = [hl.Weights("w", 2)]
            self.part = hold(self.weights[0])

    hl.save(path, {"layer": Stale()})
    with pytest.warns(RuntimeWarning, match="self.part .* and not the saved ones") as caught:
        hl.load(path)
    assert caught[0].filename == __file__


def test_setup_may_hand_the_saved_weights_to_an_inner_layer(path):
    @registered
    class Outer(hl.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.inner = around(hl.Weights("w", 2))
            self.weights = self.inner.weights

        def setup(self, input_dims):
            super().setup(input_dims)
            self.inner.weights = self.weights

    layer = Outer()
    layer.weights = [weights_of(np.float32([3, 4]))]
    layer.setup(2)
    hl.save(path, {"layer": layer})
    assert hl.load(path)["layer"].inner.weights[0].values.tolist() == [3, 4]


def test_a_setup_that_replaces_the_saved_weights_is_named(path):
    @registered
    class Eager(hl.Layer):
        def setup(self, input_dims):
            super().setup(input_dims)
            self.weights = [hl.Weights("w", input_dims)]

    layer = Eager()
    layer.setup(2)
    hl.save(path, {"layer": layer})
    with pytest.warns(RuntimeWarning, match=r"Eager.setup\(\) has replaced the saved weights 'w'"):
        hl.load(path)
