"""What the tests of the registry and of checkpoints share."""

import functools
import itertools
import json
import operator
import zipfile

import numpy as np

import hashlayer as hl
from support.distributed import expected_shard

FORMS = list(
    itertools.product(
        ["float32", "float64"], ["data_parallel", "model_parallel"], ["auto", "cpu", "cuda"]
    )
)


@hl.register_layer("tests.affine_layer")
class Affine(hl.Layer):
    """A user's layer: x @ weights[0] * scale. `notes` is any JSON."""

    def __init__(self, scale=1.0, notes=None, **options):
        super().__init__(**options)
        self.scale, self.notes = scale, notes

    def get_config(self):
        return {"scale": self.scale, "notes": self.notes}

    def compute_output_dims(self, input_dims):
        return self.weights[0].shape[1:] if self.weights else input_dims

    def forward_local(self, x, out):
        product = x @ self.weights[0].values if self.weights else x
        return np.multiply(product, self.dtype.type(self.scale), out=out)


def layers_of(form):
    """One layer of each class, with everything set that can be but weights."""
    options = dict(zip(["dtype", "layout", "device"], form, strict=True))
    layers = [
        hl.UniformHash(**options),
        hl.RandomProjection(5, "seed", **options),
        Affine(0.1, {"a": [1, None, "é"]}, **options),
    ]
    for layer in layers:
        layer.parents, layer.children = ["a", "b"], ["c"]
        layer.setup(3)
    return layers


def assert_same_layer(actual, expected):
    """They are equal, and where no GPU is needed, so are their results."""
    assert type(actual) is type(expected) and actual is not expected
    assert actual == expected and actual.output_dims == expected.output_dims
    if expected.device in ("auto", "cpu"):
        x = np.arange(12).reshape(4, 3)
        x = x if isinstance(expected, hl.RandomProjection) else x.astype(expected.dtype)
        assert actual(x).tobytes() == expected(x).tobytes()


def weights_of(x, name="w", **options):
    """Weights that hold the bits of `x`. With a grid, the reference cuts the shard."""
    weights = hl.Weights(name, x.shape, x.dtype, **options)
    weights.mutable_values(x.dtype)[...] = local_part(x, weights.grid, weights.layout)
    return weights


def local_part(x, grid, layout):
    return expected_shard(x, grid, layout) if layout else x


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, members, **options):
    """Writes an archive with Python's own writer, and so with right checksums."""
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def edit_manifest(path, keys, value):
    """Sets the value that the `keys` lead to, or removes it if `value` is `...`."""
    members = members_of(path)
    manifest = json.loads(members["manifest.json"])
    parent = functools.reduce(operator.getitem, keys[:-1], manifest)
    if value is ...:
        del parent[keys[-1]]
    else:
        parent[keys[-1]] = value
    repack(path, members | {"manifest.json": json.dumps(manifest)})


def flip_a_bit_of(path, data):
    """Damages the first byte of `data`, where the file has it."""
    content = bytearray(path.read_bytes())
    content[content.index(data)] ^= 4
    path.write_bytes(content)
