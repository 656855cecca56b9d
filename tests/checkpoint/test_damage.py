"""A bad file ends in the right data or a CheckpointError."""

import contextlib
import errno
import io
import json
import os
import random
import struct
import sys
import tracemalloc
import zipfile
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from support.distributed import noise
from support.saving import Affine, edit_manifest, flip_a_bit_of, members_of, repack, weights_of

X = noise((3, 2))
MANIFEST = "manifest.json"


def contents():
    layer = Affine(name="affine")
    layer.weights = [weights_of(X, initializer=hl.init.Normal()), weights_of(X[0], "bias")]
    layer.setup(3)
    return {"w": layer.weights[0], "layer": layer, "table": hl.RandomTable(1)}


@pytest.fixture
def path(tmp_path):
    hl.save(tmp_path / "model.npz", contents())
    return tmp_path / "model.npz"


def assert_refused(path, words):
    with pytest.raises(hl.CheckpointError, match=words) as caught:
        hl.load(path)
    assert str(path) in str(caught.value) and len(str(caught.value)) < 1000


def npy(array=None, **header):
    stream = io.BytesIO()
    if array is None:
        fields = {"descr": "<f4", "fortran_order": False} | header
        np.lib.format.write_array_header_1_0(stream, fields)
    else:
        np.save(stream, array)
    return stream.getvalue()


def test_a_checkpoint_that_another_tool_packed_again_loads(path):
    repack(path, dict(reversed(members_of(path).items())))
    assert hl.load(path) == contents()


def test_every_truncation_is_refused(path):
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        assert_refused(path, "truncated")


def test_a_flipped_bit_in_any_byte_is_caught_or_harmless(path):
    original, expected, rng = path.read_bytes(), contents(), random.Random(1)
    spans = [(original.index(data), len(data)) for data in members_of(path).values()]
    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(original):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << rng.randrange(8)]), at)
            with contextlib.suppress(hl.CheckpointError):
                assert hl.load(path) == expected
                assert not any(start <= at < start + size for start, size in spans)
            os.pwrite(file.fileno(), bytes([byte]), at)


def test_mutated_files_give_the_right_data_or_an_error(path):
    original, expected, rng = path.read_bytes(), contents(), random.Random(2)
    extremes = [b"\0" * 8, b"\xff" * 8, b"\xff" * 7 + b"\x7f", b"PK\5\6", b"PK\1\2", b"\1\0"]
    with path.open("r+b", buffering=0) as file:
        for _ in range(1500):
            data = bytearray(original)
            for _ in range(rng.randrange(1, 4)):
                at = rng.randrange(rng.choice([0, original.index(b"PK\1\2")]), len(data))
                new = rng.choice([*extremes, rng.randbytes(rng.randrange(9))])
                data[at : at + rng.choice([len(new)] * 4 + [0, 1])] = new
            os.pwrite(file.fileno(), data, 0)
            file.truncate(len(data))
            with contextlib.suppress(hl.CheckpointError):
                assert hl.load(path) == expected


def places(value, keys=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*keys, key)
            yield from places(value[key], (*keys, key))


def test_any_value_anywhere_in_the_manifest_gives_the_right_arrays_or_an_error(path):
    members, outcomes = members_of(path), set()
    values = [..., None, True, -1, 2**64, 0.5, "", "\ud800" * 2000, [], [[0]], {}, {"type": []}]
    for keys in places(json.loads(members[MANIFEST])):
        for value in values:
            repack(path, members)
            edit_manifest(path, keys, value)
            try:
                loaded = hl.load(path)
                assert "w" not in loaded or loaded["w"].values.tobytes() == X.tobytes()
                outcomes.add("loaded")
            except hl.CheckpointError:
                outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}


@pytest.mark.parametrize(
    ("keys", "value", "words"),
    [
        (["version"], 3, "version 3, which is newer than 2.*upgrade"),
        (["version"], 2, "must have the fields.*'values'"),
        (["values"], [], "the manifest must have the fields"),
        (["items", "w"], ["values", 0], r"refers to values\[0\]"),
        (["version"], True, "positive integer"),
        (["format"], "other", "not that of a hashlayer checkpoint"),
        (["extra"], 1, "the manifest must have the fields"),
        (["items", "w"], ["weights", -1], r"item 'w' refers to weights\[-1\]"),
        (["items", "w"], ["format", 0], r"refers to format\[0\]"),
        (["layers", 0, "weights"], [2], r"layers\[0\] refers to weights\[2\]"),
        (["layers", 0, "config", "name"], ..., r"lacks \['name'\]"),
        (["layers", 0, "config", "input_dims"], [-1], "dims must be"),
        (["layers", 0, "config", "size"], 1, r"layers\[0\].*keyword"),
        (["tables", 0, "distribution"], "cauchy", r"tables\[0\].*cauchy"),
        (["weights", 0, "shape"], [2, 3], r"manifest says float32 of shape \(2, 3\).*\(3, 2\)"),
        (["weights", 0, "shape"], [3] * 10**5, "shape must be at most 64 lengths"),
        (["weights", 0, "dtype"], "float64", "manifest says float64.*says float32"),
        (["weights", 0, "array"], "other", "no array 'other'"),
        (["weights", 1, "array"], "w", "no array 'w' for them alone"),
        (["weights", 0, "layout"], "block", "not 'block'"),
        (["weights", 0, "device"], "tpu", "not 'tpu'"),
        (["weights", 0, "initializer", "type"], "Other", "initializer must be one of"),
    ],
)
def test_a_wrong_manifest_is_explained(keys, value, words, path):
    edit_manifest(path, keys, value)
    assert_refused(path, words)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        (MANIFEST, None, "no manifest.json.*np.load"),
        (MANIFEST, b'{"format": ', "not valid JSON"),
        (MANIFEST, b'"\xff"', "not valid JSON"),
        (MANIFEST, b'{"a": 1, "a": 1}', "key twice"),
        (MANIFEST, b"[NaN]", "NaN is no JSON number"),
        (MANIFEST, b"[" * 100_000, "limit of 32 levels"),
        (MANIFEST, b" " * (2**24 + 1), "limit of 16777216"),
        (MANIFEST, b'{"format": "hashlayer checkpoint", "version": 9, "new": 1}', "version 9"),
        ("w.npy", None, "no array 'w'"),
        ("w.npy", b"junk", "not a .npy file"),
        ("w.npy", npy(X)[:-1], "23 bytes of entries.*takes 24"),
        ("w.npy", npy(X) + b"\0", "25 bytes of entries.*takes 24"),
        ("w.npy", npy(X.view("i4")), "says int32"),
        ("w.npy", npy(X.view(">f4")), "says >f4"),
        ("w.npy", npy(np.asfortranarray(X)), "C order"),
        ("other.npy", npy(X), "'other.npy', which its manifest does not list"),
    ],
    ids=lambda value: f"{value}"[:16] if isinstance(value, str) else "",
)
def test_a_wrong_member_is_explained(name, data, words, path):
    members = members_of(path) | {name: data}
    repack(path, {name: data for name, data in members.items() if data is not None})
    assert_refused(path, words)


def test_other_files_are_explained(path):
    members = members_of(path)
    repack(path, members, compression=zipfile.ZIP_DEFLATED)
    assert_refused(path, "compressed")
    repack(path, members)
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("w.npy", members["w.npy"])
    assert_refused(path, "'w.npy' twice")
    path.write_bytes(npy(X))
    assert_refused(path, "not an .npz file")


@pytest.mark.parametrize(("data", "name"), [(X.tobytes(), "w.npy"), (b"affine", MANIFEST)])
def test_a_checksum_names_the_damaged_member(data, name, path):
    flip_a_bit_of(path, data)
    assert_refused(path, f"'{name}' is damaged: its checksum")


def test_an_unknown_layer_is_not_imported(path, tmp_path, monkeypatch):
    (tmp_path / "bait.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    name = "bait.affine_layer(float,DATA_PARALLEL,auto)"
    edit_manifest(path, ["layers", 0, "config", "type_name"], name)
    assert_refused(path, "no layer is registered as 'bait.*nearest is 'tests.affine_layer")
    assert "bait" not in sys.modules


def test_nothing_is_unpickled(path, tmp_path):
    class Bait:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    repack(path, members_of(path) | {"w.npy": npy(np.full((3, 2), Bait()))})
    assert_refused(path, "not object")
    assert not (tmp_path / "unpickled").exists()


def test_any_error_of_a_users_constructor_names_the_layer(path):
    with mock.patch.object(Affine, "__init__", side_effect=KeyError("mode")):
        assert_refused(path, r"layers\[0\]: KeyError\('mode'\)")


def test_a_failing_disk_is_not_blamed_on_the_file(path):
    failing = mock.patch("os.preadv", side_effect=OSError(errno.EIO, "Input/output error"))
    with failing, pytest.raises(OSError, match="Input/output"):
        hl.load(path)


def claim_a_vast_array(path):
    repack(path, members_of(path) | {"w.npy": npy(shape=(2**28,))})
    edit_manifest(path, ["weights", 1, "shape"], [2**28])


def claim_a_vast_member(path):
    claim_a_vast_array(path)
    data = bytearray(path.read_bytes())
    struct.pack_into("<2L", data, data.rindex(b"PK\1\2") + 20, 2**30 + 128, 2**30 + 128)
    path.write_bytes(data)


def claim_a_vast_directory(path):
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, data.rindex(b"PK\6\6") + 40, 2**24 + 1)
    path.write_bytes(data)


def name_an_unknown_layer(path):
    edit_manifest(path, ["layers", 0, "config", "type_name"], "unknown")


@pytest.mark.parametrize(
    "damage",
    [claim_a_vast_array, claim_a_vast_member, claim_a_vast_directory, name_an_unknown_layer],
)
def test_errors_come_before_any_large_allocation(damage, path):
    hl.save(path, {"big": hl.Weights("big", 2**22), "h": hl.UniformHash(), "w": weights_of(X)})
    damage(path)
    tracemalloc.start()
    try:
        assert_refused(path, "cannot load")
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()
