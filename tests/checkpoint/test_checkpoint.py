import json
import os
import shutil
import struct
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from hashlayer._checkpoint import manifest
from hashlayer._checkpoint.contents import Contents
from support import assert_same_bits, random_bits, run_script
from support.distributed import message_limit, noise
from support.leaks import assert_no_leak
from support.saving import (
    FORMS,
    Affine,
    assert_same_layer,
    edit_manifest,
    flip_a_bit_of,
    layers_of,
    members_of,
    weights_of,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def round_trip(path, items, **options):
    hl.save(path, items)
    return hl.load(path, **options)


@pytest.mark.parametrize("form", FORMS, ids="-".join)
def test_every_form_of_layer_comes_back(form, path):
    items = {layer.name: layer for layer in layers_of(form)}
    loaded = round_trip(path, items)
    assert list(loaded) == list(items)
    for key, layer in items.items():
        assert_same_layer(loaded[key], layer)


def test_tables_come_back(path):
    tables = {"a": hl.RandomTable(-(2**70)), "b": hl.RandomTable("7", "normal", "f8", "cuda:1")}
    loaded = round_trip(path, tables)
    assert loaded == tables and [table.seed for table in loaded.values()] == [-(2**70), "7"]
    assert_same_bits(loaded["a"][:3, :5], tables["a"][:3, :5])


@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2), (2**40, 0), (7, 3, 5), (1,) * 64])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_weights_keep_every_bit(shape, dtype, path):
    x = noise(shape, dtype)
    with message_limit(40):
        loaded = round_trip(path, {"key": weights_of(x, "name", seed="s")})["key"]
    assert (loaded.name, loaded.seed, loaded.grid, loaded.device) == ("name", "s", None, "cpu")
    assert (loaded.shape, loaded.mutable_values(dtype).tobytes()) == (shape, x.tobytes())
    with np.load(path) as plain:
        assert (plain["key"].shape, plain["key"].tobytes()) == (shape, x.tobytes())


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_threads_agree_with_zipfile_on_the_checksum(count, threads, path):
    threads(count)
    x = random_bits(2**21 + 2**19 + 3)
    assert_same_bits(round_trip(path, {"w": weights_of(x)})["w"].values, x)
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None


def test_plain_values_come_back_in_jsons_types_and_in_their_places(path):
    given = {"step": np.int64(7), "h": hl.UniformHash(), "none": None, "on": np.True_, "one": 1}
    given |= {"run": {"betas": (0.9, np.float32(0.5)), "seed": 2**70, "note": "é\ud800", "z": -0.0}}
    expected = {"step": 7, "h": given["h"], "none": None, "on": True, "one": 1}
    expected |= {"run": {"betas": [0.9, 0.5], "seed": 2**70, "note": "é\ud800", "z": -0.0}}
    assert repr(round_trip(path, given)) == repr(expected)


def test_nothing_is_a_checkpoint_too(path):
    assert round_trip(path, {}) == {}


def test_what_is_shared_stays_shared_and_is_written_once(path):
    shared, twin = (weights_of(noise((3, 2))) for _ in range(2))
    first, second, table = Affine(), hl.UniformHash(), hl.RandomTable(1)
    first.weights, second.weights = [shared], [twin, shared, shared]
    first.setup(3)
    items = {"a": first, "b": second, "again": first, "w": shared, "t": table, "u": table}
    loaded = round_trip(path, items)
    assert loaded == items and len(members_of(path)) == 3
    assert loaded["a"] is loaded["again"] and loaded["t"] is loaded["u"]
    assert [w is loaded["w"] for w in loaded["a"].weights + loaded["b"].weights] == [1, 0, 1, 1]
    assert loaded["a"].output_dims == (2,)  # which it finds from its weights


def test_initializers_are_kept_but_not_run(path, tmp_path):
    np.save(tmp_path / "start.npy", np.ones(4))
    initializers = [hl.init.NumpyFile(tmp_path / "start.npy"), hl.init.Constant(float("nan"))]
    initializers += [hl.init.Values([1, 2, 3, 4]), hl.init.HeNormal(9)]
    hl.save(path, {repr(i): hl.Weights("w", 4, initializer=i) for i in initializers})
    (tmp_path / "start.npy").unlink()
    with mock.patch.object(hl.RandomTable, "_fill", side_effect=AssertionError):
        assert [w.initializer for w in hl.load(path).values()] == initializers


def test_a_large_values_initializer_is_not_written_a_second_time(path):
    x = np.arange(50_000, dtype="f4")
    items = {"w": hl.Weights("w", x.shape, initializer=hl.init.Values(x))}
    loaded = round_trip(path, round_trip(path, items))
    assert loaded == items and loaded["w"].initializer is None
    assert path.stat().st_size < x.nbytes + 2000


def test_numpy_finds_arrays_under_their_keys_or_else_their_names(path):
    layer = hl.UniformHash()
    layer.weights = [weights_of(np.float32([1]), "inner"), weights_of(np.float32([2]), "a/b.c")]
    hl.save(path, {"layer": layer, "a/b.c": weights_of(np.float32([3]))})
    with np.load(path) as plain:
        found = dict(plain)
    assert json.loads(found.pop("manifest.json"))["version"] == 1
    assert {key: x.item() for key, x in found.items()} == {"a/b.c": 3, "inner": 1, "a/b.c~2": 2}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("keys", "found"),
    [
        (["head:0", "head_0"], ["head_0"]),
        (["a", "a.npy"], ["a.npy"]),
        (["x" * 201, "x" * 200], ["x" * 200]),
        (["a:", "a;", "a_~2"], []),
    ],
    ids=["replaced", "suffix", "cut", "numbered"],
)
def test_numpy_never_finds_another_array_under_a_key_or_a_name(keys, found, order, path):
    arrays = {key: weights_of(np.float32([i]), key) for i, key in list(enumerate(keys))[::order]}
    layer = hl.UniformHash()
    layer.weights = list(arrays.values())
    for items in (arrays, {"layer": layer}):
        assert round_trip(path, items) == items
        with np.load(path) as plain:
            answers = {key: plain[key].item() for key in keys if key in plain}
        assert answers == {key: keys.index(key) for key in found}


def test_a_second_key_of_shared_weights_is_no_other_arrays_name(path):
    shared, other = weights_of(np.float32([1])), weights_of(np.float32([2]))
    hl.save(path, {"embed": shared, "head_0": shared, "head:0": other})
    with np.load(path) as plain:
        assert plain.files[1:] == ["embed", "head_0~2"]


def test_any_text_is_a_key_and_no_member_escapes_its_folder(path):
    keys = ["", "..", "../../x", "/etc/x", "a/", "a//b", "a\\b", "C:", "\0", "é", "è", "\ud800"]
    keys += ["a", "a.npy", "a.npy.npy", "b.npy", "b", "manifest.json", "x" * 70_000]
    keys += ['"]}' * 50, '\\"' + "[" * 50]
    items = {key: weights_of(np.float32([i])) for i, key in enumerate(keys)}
    assert round_trip(path, items) == items
    with np.load(path) as plain:
        assert [plain[name].item() for name in plain.files[1:]] == list(range(len(keys)))
    for name in members_of(path):
        assert name.isascii() and name == os.path.normpath(name) and name[0] not in "./"


def test_entries_are_aligned_for_mapping(path):
    hl.save(path, {"k" * n: weights_of(noise((n,), seed=n)) for n in range(2, 70)})
    content = path.read_bytes()
    assert {content.index(noise((n,), seed=n).tobytes()) % 64 for n in range(2, 70)} == {0}


def test_equal_items_give_equal_bytes(path):
    items = {"w": weights_of(noise((9, 4))), "h": hl.UniformHash()}
    loaded, first = round_trip(path, items), path.read_bytes()
    hl.save(os.fsencode(path), loaded)
    assert path.read_bytes() == first


@pytest.mark.skipif(not shutil.which("unzip"), reason="needs Info-ZIP's unzip")
def test_unzip_finds_no_fault(path):
    hl.save(path, {"w": weights_of(noise((9, 4)))})
    done = subprocess.run(["unzip", "-t", path], capture_output=True, text=True)
    assert done.returncode == 0 and "No errors detected" in done.stdout


def test_members_beyond_4_gib_are_found(path):
    from hashlayer import _io
    from hashlayer._checkpoint import archive

    members = [archive.place("hole", 2**32 + 5, 0)]
    members.append(archive.place("after", 0, members[0].end))
    with _io.replacing(path) as file:
        for member in members:
            file.write(member.header, archive.local_header(member))
        file.write(members[-1].end, archive.directory(members))
    with zipfile.ZipFile(path) as plain, _io.reading(path) as file:
        assert plain.getinfo("hole").file_size == 2**32 + 5 and plain.read("after") == b""
        assert list(archive.read_members(file).values()) == members
        assert struct.unpack("<L", archive.read(file, file.size - 6, 4)) == (2**32 - 1,)


def test_device_overrides_every_saved_device(path):
    items = dict(zip("abc", layers_of(("float64", "model_parallel", "cuda:5")), strict=True))
    loaded = round_trip(path, items | {"t": hl.RandomTable(1, device="cuda")}, device="CPU")
    assert loaded.pop("t") == hl.RandomTable(1, device="cpu")
    for layer, wanted in zip(
        loaded.values(), layers_of(("float64", "model_parallel", "cpu")), strict=True
    ):
        wanted.name = layer.name
        assert_same_layer(layer, wanted)


@pytest.mark.gpu
def test_gpu_weights_return_to_the_gpu_unless_told_otherwise(path):
    x = noise((5, 3))
    hl.save(path, {"w": weights_of(x)})
    on_gpu = hl.load(path, device="gpu")
    for device, expected in ((None, "cuda:0"), ("cuda:0", "cuda:0"), ("cpu", "cpu")):
        loaded = round_trip(path, on_gpu, device=device)["w"]
        assert loaded.device == expected
        assert_same_bits(loaded.values if device == "cpu" else loaded.values.numpy(), x)
    with pytest.raises(hl.DeviceError):
        hl.load(path, device="cuda:99")


@pytest.mark.gpu
def test_weights_from_a_gpu_that_is_absent_take_another(path):
    hl.save(path, {"w": hl.Weights("w", 2)})
    edit_manifest(path, ["weights", 0, "device"], "cuda:99")
    assert hl.load(path)["w"].device == "cuda:0"


def test_a_gpu_checkpoint_loads_where_there_is_no_gpu(path):
    layer = hl.UniformHash(device="cuda")
    layer.weights = [weights_of(np.float32([4]))]
    hl.save(path, {"h": layer})
    edit_manifest(path, ["weights", 0, "device"], "cuda:1")
    script = f"""
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            for device in (None, "cpu"):
                layer = hl.load({str(path)!r}, device=device)["h"]
                print(layer.device, layer.weights[0].values, len(caught))
        print(caught[0].filename, "saved on a GPU" in str(caught[0].message))
    """
    printed = run_script(script, env={"CUDA_VISIBLE_DEVICES": "", "STANDIN_DEVICES": "0"})
    assert printed.splitlines() == ["cuda [4.] 1", "cpu [4.] 1", "<string> True"]


@pytest.mark.parametrize(
    ("items", "error", "words"),
    [
        (lambda: hl.UniformHash(), TypeError, "must be a mapping"),
        (lambda: {1: hl.UniformHash()}, TypeError, "keys must be str, not int"),
        (lambda: {"x": np.ones(2)}, TypeError, "must be a Layer.*'x'.*arrays in Weights"),
        (lambda: {"x": {"y": [1, float("nan")]}}, ValueError, r"'x'\['y'\]\[1\] is nan"),
        (lambda: {"x": {1: 2}}, TypeError, "str keys"),
        (lambda: {"x": nested(31)}, ValueError, "limit of 32 levels"),
        (lambda: {"x": (loop := []).append(loop) or loop}, ValueError, "limit of 32 levels"),
        (lambda: {"x": [["x" * 10**6] * 10] * 10**4}, ValueError, "limit of 16777216"),
        (lambda: {"x": {"y": hl.UniformHash()}}, TypeError, "nested items"),
        (lambda: {"x": hl.Layer()}, TypeError, "not registered"),
        (lambda: {"x": Affine(notes=np.ones(2))}, TypeError, "ready for JSON"),
        (lambda: {"x": Affine(notes="x" * 2**24)}, ValueError, "limit of 16777216"),
        (lambda: {"x": Affine(notes=nested(29))}, ValueError, "limit of 32 levels"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(items, error, words, path):
    path.write_bytes(b"old")
    with pytest.raises(error, match=words):
        hl.save(path, items())
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_nesting_up_to_the_limit_is_fine(path):
    assert round_trip(path, {"x": Affine(notes=nested(28))})["x"].notes == nested(28)
    assert round_trip(path, {"x": nested(30)}) == {"x": nested(30)}


def test_too_many_layers_are_refused_before_one_is_described(path):
    layers = {str(i): hl.UniformHash() for i in range(400)}
    with (
        mock.patch.object(manifest, "MAX_BYTES", 50_000),
        mock.patch.object(Contents, "_layer_record", side_effect=AssertionError),
        pytest.raises(ValueError, match="limit of 50000"),
    ):
        hl.save(path, layers)


def test_large_configs_are_refused_as_soon_as_they_fill_the_manifest(path):
    layers = {str(i): Affine(notes="x" * 2**23) for i in range(2)} | {"never reached": hl.Layer()}
    with pytest.raises(ValueError, match="limit of 16777216"):
        hl.save(path, layers)


@pytest.mark.parametrize(
    "make",
    [
        lambda: hl.UniformHash(name="a"),
        lambda: hl.RandomTable(0, "normal", device="cpu"),
        lambda: hl.Weights("a", 1),
        lambda: 0,
        lambda: {"": [[[""] * 9, {}]]},
    ],
    ids=["layers", "tables", "weights", "numbers", "nested"],
)
def test_the_early_checks_refuse_nothing_that_fits(make, path):
    items = {chr(ord("#") + i): make() for i in range(50)}
    hl.save(path, items)
    size = len(members_of(path)["manifest.json"])
    with mock.patch.object(manifest, "MAX_BYTES", size):
        assert round_trip(path, items) == items
    with mock.patch.object(manifest, "MAX_BYTES", size - 1), pytest.raises(ValueError):
        hl.save(path, items)


def test_bad_arguments_to_load(path):
    hl.save(path, {})
    for options, error, words in (
        ({"layout": "data_parallel"}, ValueError, "needs a grid"),
        ({"layout": "block"}, ValueError, "not 'block'"),
        ({"layout": 1}, TypeError, "not 1"),
        ({"device": "tpu"}, ValueError, "not 'tpu'"),
        ({"grid": "world"}, TypeError, "must be a hashlayer.Grid"),
    ):
        with pytest.raises(error, match=words) as caught:
            hl.load(path, **options)
        assert not isinstance(caught.value, hl.CheckpointError)
    with pytest.raises(FileNotFoundError):
        hl.load(path.with_name("absent.npz"))
    with pytest.raises(IsADirectoryError):
        hl.load(path.parent)


def test_a_local_checkpoint_starts_no_mpi_and_may_be_saved_at_exit(path):
    script = f"""
        import atexit, sys
        hl.set_num_threads(2)
        w = hl.Weights("w", 2**20, initializer=hl.init.Constant(2))
        atexit.register(lambda: print(hl.load({str(path)!r}) == dict(w=w), "mpi4py" in sys.modules))
        atexit.register(hl.save, {str(path)!r}, dict(w=w))
    """
    assert run_script(script) == "True False"


def test_eight_threads_on_one_path_always_see_a_whole_file(path):
    def work(seed):
        for _ in range(5):
            hl.save(path, {"w": weights_of(np.full(999, seed, "f4"), str(seed))})
            loaded = hl.load(path)["w"]
            assert (loaded.values == int(loaded.name)).all()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.memory
def test_nothing_leaks(path):
    layer, bad = hl.UniformHash(), path.with_name("bad.npz")
    layer.weights = [weights_of(noise((3,)))]
    hl.save(bad, {"h": layer})
    flip_a_bit_of(bad, noise((3,)).tobytes())
    descriptors = len(os.listdir("/proc/self/fd"))
    with mock.patch("os.fsync", lambda _: None):
        assert_no_leak(lambda: round_trip(path, {"h": layer}), layer, *layer.weights, calls=100)
    assert_no_leak(lambda: hl.load(bad), raises=hl.CheckpointError, calls=100)
    assert len(os.listdir("/proc/self/fd")) == descriptors
