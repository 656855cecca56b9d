"""Whatever a public call is given, its errors and warnings are printable and short."""

import functools
import io
import warnings

import numpy as np
import pytest

import hashlayer as hl
from support.saving import Affine, edit_manifest

LONGEST = 1500
CONTROLS = "\x1b[2J\x9b:"
LONG = "x" * 5000


class Loud:
    def __repr__(self):
        return CONTROLS + LONG


def awkward_values():
    texts = [CONTROLS, LONG, CONTROLS + LONG, "\ud800" + LONG, f"cuda:{LONG}", LONG.encode()]
    many = [[CONTROLS] * 2000, list(range(-1, 2000)), (0,) * 2000, {LONG: Loud()}, [LONG], [Loud()]]
    fields = np.dtype([(CONTROLS + LONG, "f4")])
    arrays = [fields, np.zeros(2, fields), np.array([LONG, LONG]), np.arange(2000)]
    return [*texts, *many, *arrays, 10**3000, -(10**3000), [10**3000], Loud()]


def call(function, /, *arguments, **options):
    return function, arguments, options


def attribute(owner, name):
    return call(functools.partial(setattr, owner, name), None)


def values_and_ids():
    x, ids, salted = np.ones(2, "f4"), [1, 2], {"salt": "v1", "missing": "raise"}
    yield call(hl.uniform_hash, x, out=None, device="cpu")
    yield call(hl.set_backend, None)
    yield call(hl.set_num_threads, "none")
    yield call(hl.DeviceArray, x, "cpu")
    yield call(hl.ids.uniform, ids, **salted)
    yield call(hl.ids.sample, ids, 0.5, **salted)
    yield call(hl.ids.split, ids, [0.5, 0.5], labels=["a", "b"], **salted)
    yield call(hl.ids.bucket, ids, 10, **salted)
    yield call(hl.ids.md5_hex, ids, prefix="")
    yield call(hl.ids.md5_number, ids, prefix="", byteorder="big")
    for lazy in (hl.ids.as_date, hl.ids.as_uuid, functools.partial(hl.ids.key, ids)):
        yield call(lambda column, lazy=lazy: hl.ids.md5(lazy(column)), ids)


def sql():
    common = {"salt": "v1", "dialect": "duckdb", "id_type": "text"}
    yield call(hl.sql.uniform, "id", **common)
    yield call(hl.sql.sample, "id", 0.5, **common)
    yield call(hl.sql.split, "id", [0.5, 0.5], labels=["a", "b"], **common)
    yield call(hl.sql.bucket, "id", 10, **common)
    yield call(hl.sql.key, "user", "day")
    yield call(hl.sql.uniform, hl.sql.key("user", "day"), **common)
    yield call(hl.sql.self_test, "duckdb")


def tables_and_weights():
    table, weights = hl.RandomTable(1), hl.Weights(CONTROLS + LONG, 2)
    yield call(hl.RandomTable, 1, "normal", "float32", "cpu")
    yield call(table.take, [1], slice(2), out=None)
    yield call(table.__getitem__, (0, 0))
    yield call(hl.Permutation, 5, 0, "cpu")
    yield call(hl.Permutation(5).__getitem__, 0)
    yield call(hl.Permutation(5).inverse, 0)
    yield call(hl.Weights, "w", 2, "float32", None, seed=0, grid=None, layout=None, device="cpu")
    yield call(weights.mutable_values, "float64")
    yield call(weights.gather, 0)
    for initializer, arguments in (
        (hl.init.Constant, [1]),
        (hl.init.Values, [[1, 2]]),
        (hl.init.NumpyFile, ["absent.npy"]),
        (hl.init.Uniform, [0, 1]),
        (hl.init.Normal, [0, 1]),
        (hl.init.TruncatedNormal, [0, 1, -2, 2]),
        (hl.init.GlorotNormal, [1, 1]),
    ):
        yield call(lambda *a, make=initializer: hl.Weights(LONG, 2, "f4", make(*a)), *arguments)


def layers():
    layer = hl.UniformHash(name=CONTROLS + LONG)
    layer.setup(3)
    yield call(hl.UniformHash, "float32", "data_parallel", "cpu", name="h")
    yield call(hl.RandomProjection, 2, 0, "float32")
    yield call(hl.RandomProjection(2), [1])
    yield call(layer.forward, np.ones((2, 2), "f4"), None)
    yield call(layer.backward, np.ones(2))
    yield call(layer.check_dtype, "float64")
    yield call(layer.locate, np.ones(2))
    yield call(hl.UniformHash().setup, 3)
    yield from (attribute(hl.UniformHash(), name) for name in ("name", "parents", "weights"))
    yield call(lambda name: hl.register_layer(name)(Affine), "taken")
    yield call(hl.register_layer("unused"), None)
    yield call(hl.create_layer, layer.type_name, device=None, parents=None, input_dims=None)
    yield call(lambda notes: Affine(notes=notes).to_config(), None)


def in_a_file(read, path, content):
    with open(path, "wb") as file:
        file.write(content)
    return read(path)


def in_a_manifest(keys, value):
    hl.save("edited", {"w": hl.Weights("w", 1), "h": hl.UniformHash(), "t": hl.RandomTable(1)})
    edit_manifest("edited", keys, value)
    hl.load("edited")


def files():
    yield call(hl.save, "absent/file", {})
    yield call(lambda key, item: hl.save("file", {key: item}), "key", {1})
    yield call(hl.load, "absent", grid=None, layout=None, device=None)
    for read in (
        hl.load,
        hl.Report.load,
        lambda path: hl.Weights("w", 2, "f4", hl.init.NumpyFile(path)),
    ):
        yield call(lambda read=read: in_a_file(read, CONTROLS, b"\x93NUMPY\1\0\3\0\x1b[H"))
    for keys in (
        ["version"],
        ["items", "w"],
        ["weights", 0, "array"],
        ["weights", 0, "dtype"],
        ["weights", 0, "initializer", "type"],
        ["layers", 0, "config", "type_name"],
        ["layers", 0, "config", CONTROLS + LONG],
        ["tables", 0, "distribution"],
    ):
        yield call(lambda keys=keys: in_a_manifest(keys, CONTROLS + LONG))


def ranks_and_reports():
    grid, x = hl.Grid("self"), np.ones((2, 2), "f4")
    a = hl.DistArray.scatter(x, grid, "data_parallel")
    counter, timer = hl.Counter("self"), hl.Timer("self")
    yield call(hl.Grid, "self", 1)
    yield call(hl.DistArray.scatter, x, grid, "data_parallel", root=0, device="cpu")
    yield call(hl.DistArray.from_local, x, (2, 2), grid, "data_parallel")
    yield call(hl.DistArray.from_blocks, x, grid, "data_parallel")
    yield call(grid.sum, x)
    yield call(hl.DistArray.load, "absent", grid, "data_parallel", device="cpu")
    yield call(a.redistribute, "model_parallel", None)
    yield call(a.gather, 0)
    yield call(a.save, "absent/file")
    yield call(hl.UniformHash(), a, None)
    yield call(hl.Counter, "self")
    yield call(hl.Timer, "self", sync=None, trace=False, annotate=None)
    yield call(hl.Timer("self", trace=True).save_trace, "absent/file")
    yield call(counter.add, CONTROLS + LONG, 2**63 - 1, "sum")
    yield call(timer.stop, "max")
    yield call(counter.aggregate, root=0)
    yield call(counter.aggregate_and_print, hl.TablePrinter(io.StringIO()))
    yield call(hl.JsonPrinter, None, None)
    yield call(counter.aggregate().save, "absent/file")
    yield call(counter.aggregate().compare, None)
    yield call(hl.Report.load, "absent")


def lbann():
    pytest.importorskip("google.protobuf")
    yield from (call(getattr(hl.lbann, name), "") for name in hl.lbann.__all__)
    for text in (CONTROLS, LONG):
        for fields in (text, f"{text} {{}}", f'name: "{text}" data_layout: "{text}"'):
            model = f"model {{ layer {{ {fields} uniform_hash {{}} }} }}".encode()
            yield call(lambda model=model: in_a_file(hl.lbann.read_model, CONTROLS, model))


def pytorch():
    """PyTorch words its own error for a bad device, and for what an operator cannot be given."""
    torch = pytest.importorskip("torch")
    x, named = torch.ones(2, 2), {"name": CONTROLS + LONG, "seed": 0}
    placed = named | {"step": 0, "index": ()}
    model = torch.nn.ModuleDict({CONTROLS + LONG: torch.nn.Linear(1, 1, device="meta")})
    yield call(hl.torch.RandomProjection, 2, 0, dtype=torch.float32)
    yield call(hl.torch.dropout, x, 0.5, **placed)
    yield call(functools.partial(hl.torch.rand, (2, 2)), **placed, dtype=None)
    yield call(hl.torch.BatchSampler, 8, 2, 1, seed=0, rank=0, world_size=1, start=0)
    yield call(
        hl.torch.init_, x, hl.init.Normal(), **named, global_shape=None, offset=None, region=None
    )
    yield call(hl.torch.fingerprint, model)
    yield call(lambda *given: enter(hl.torch.initializing(*given)), model, 0)


def enter(context):
    with context:
        pass


def variations(arguments, options):
    """The call as it is, and with each argument in turn replaced by each awkward value."""
    yield arguments, options
    for value in awkward_values():
        for i in range(len(arguments)):
            yield (*arguments[:i], value, *arguments[i + 1 :]), options
        for name in options:
            yield arguments, options | {name: value}


def messages_of(function, arguments, options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            function(*arguments, **options)
        except Exception as error:
            yield from (str(error), *getattr(error, "__notes__", ()))
    yield from (str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    "calls",
    [
        values_and_ids,
        sql,
        tables_and_weights,
        layers,
        files,
        ranks_and_reports,
        pytest.param(pytorch, marks=pytest.mark.heavy),
        pytest.param(lbann, marks=pytest.mark.heavy),
    ],
)
def test_no_argument_makes_a_message_long_or_unprintable(calls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults = set()
    for index, (function, *given) in enumerate(calls()):
        messages = [
            m for variation in variations(*given) for m in messages_of(function, *variation)
        ]
        assert messages, f"call {index} never fails, so it tests nothing"
        faults |= {
            (index, ascii(m[:40])) for m in messages if len(m) > LONGEST or not m.isprintable()
        }
    assert not faults, "\n".join(f"call {index}: {start}" for index, start in sorted(faults))
