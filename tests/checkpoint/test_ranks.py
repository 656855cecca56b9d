import errno
import itertools
import os
import tracemalloc
import warnings
from unittest import mock

import numpy as np
import pytest

import hashlayer as hl
from support.distributed import (
    LAYOUTS,
    assert_identical,
    grids,
    message_limit,
    noise,
    on_rank_0,
    raises_from,
    shared_folder,
)
from support.mpi import Ranks, run_ranks
from support.saving import Affine, edit_manifest, flip_a_bit_of, local_part, weights_of

ARRAYS = {
    "cube": noise((7, 3, 5)),
    "wide": noise((2, 61), "float64"),
    "one": noise((1,)),
    "empty": noise((0, 4)),
    "scalar": noise((), "float64"),
}
SIZES = (3, 4, 1)


def targets(comm):
    found = grids(comm)
    return [(found[0], None), (found[0], LAYOUTS[0])] + [(grid, LAYOUTS[1]) for grid in found]


def spread(grid, layout):
    return {
        name: weights_of(x, name, grid=grid, layout=layout if x.ndim else None)
        for name, x in ARRAYS.items()
    }


def assert_holds_all(loaded, grid, layout):
    assert list(loaded) == list(ARRAYS)
    for name, x in ARRAYS.items():
        weights, own_layout = loaded[name], layout if x.ndim else None
        assert (weights.shape, weights.grid, weights.layout) == (x.shape, grid, own_layout)
        assert_identical(weights.values, local_part(x, grid, own_layout))


def save_every_way(comm, folder):
    with message_limit(100):
        for index, (grid, layout) in enumerate(targets(comm)):
            hl.save(folder / f"{comm.size}-{index}.npz", spread(grid, layout))


def load_every_way(comm, folder):
    paths = sorted(folder.glob("*.npz"))
    with message_limit(300):
        for path, (grid, layout) in itertools.product(paths, targets(comm)):
            assert_holds_all(hl.load(path, grid=grid, layout=layout), grid, layout)
    return len(paths)


@pytest.mark.mpi
def test_any_rank_count_and_layout_loads_on_any_other(tmp_path):
    for size in SIZES:
        run_ranks(size, save_every_way, tmp_path)
    for size in (2, 4):
        assert run_ranks(size, load_every_way, tmp_path) == [12] * size
    for path in tmp_path.iterdir():
        assert_holds_all(hl.load(path), None, None)
        with np.load(path) as plain:
            for name, x in ARRAYS.items():
                assert_identical(plain[name], x)


three = Ranks(3)
X = noise((9, 40))


def sharded(comm, layout="data_parallel"):
    grid = hl.Grid(comm, comm.size)
    return grid, weights_of(X, grid=grid, layout=layout)


@three.test
def test_a_mixed_model_keeps_its_sharing_and_its_saved_layouts(comm):
    grid, matrix = sharded(comm, "model_parallel")
    first, second = Affine(name="a"), hl.UniformHash(device=f"cuda:{comm.rank}", name="b")
    first.weights = [matrix, weights_of(X[0], "replica", grid=grid)]
    second.weights = [matrix, weights_of(X[1 + comm.rank], "local"), sharded(comm)[1]]
    with shared_folder(comm) as folder:
        with pytest.warns(RuntimeWarning, match="replicas of weights 'local'"):
            hl.save(folder / "f", {"a": first, "b": second})
        a, b = hl.load(folder / "f", grid=grid, layout="saved").values()
    assert a.weights[0] is b.weights[0] and b.device == "cuda"
    layouts = ["model_parallel", None, None, "data_parallel"]
    for w, x, layout in zip(a.weights + b.weights[1:], [X, X[0], X[1], X], layouts, strict=True):
        assert w.layout == layout
        assert_identical(w.values, local_part(x, grid, layout))


@three.test
def test_the_bytes_do_not_depend_on_the_ranks(comm):
    with shared_folder(comm) as folder:
        with message_limit(100):
            hl.save(folder / "all", {"w": sharded(comm)[1]})
        alone = comm.Split(comm.rank)
        hl.save(folder / f"{comm.rank}", {"w": sharded(alone)[1]})
        assert (folder / "all").read_bytes() == (folder / f"{comm.rank}").read_bytes()


@three.test
def test_no_rank_holds_a_whole_array(comm):
    grid, whole = hl.Grid(comm, 3), 3 * 2**22
    weights = hl.Weights("w", (768, 4096), grid=grid, layout="data_parallel")
    with shared_folder(comm) as folder, message_limit(2**15):
        hl.save(folder / "f", {})  # imports the code
        tracemalloc.start()
        hl.save(folder / "f", {"w": weights})
        assert tracemalloc.get_traced_memory()[1] < whole / 8
        hl.load(folder / "f", grid=grid, layout="model_parallel")
        assert tracemalloc.get_traced_memory()[1] < whole / 3 + whole / 8
        tracemalloc.stop()


@three.test
def test_a_bad_file_raises_on_every_rank(comm):
    grid, weights = sharded(comm)
    damages = [
        (lambda path: os.truncate(path, 900), "truncated"),
        (lambda path: edit_manifest(path, ["version"], 3), "newer"),
        (lambda path: edit_manifest(path, ["weights", 0, "shape"], [40, 9]), "manifest says"),
        (lambda path: edit_manifest(path, ["layers", 0, "config", "type_name"], "x"), "nearest"),
    ]
    for row in X[:3]:  # each is another rank's block
        damages.append((lambda path, row=row: flip_a_bit_of(path, row.tobytes()), "checksum"))
    with shared_folder(comm) as folder, message_limit(160):
        for damage, words in damages:
            hl.save(folder / "f", {"w": weights, "h": hl.UniformHash(name="h")})
            on_rank_0(comm, damage, folder / "f")
            with pytest.raises(hl.CheckpointError, match=words):
                hl.load(folder / "f", grid=grid, layout="model_parallel")
        with pytest.raises(FileNotFoundError):
            hl.load(folder / "absent", grid=grid)


@three.test
def test_a_layer_that_one_rank_lacks_raises_on_every_rank(comm):
    from hashlayer._layers import registry

    grid, weights = sharded(comm)
    with shared_folder(comm) as folder, mock.patch.dict(registry._classes):
        hl.save(folder / "f", {"w": weights, "a": Affine(name="a")})
        if comm.rank == 2:
            del registry._classes["tests.affine_layer"]
        with raises_from(2, hl.CheckpointError, "no layer is registered"):
            hl.load(folder / "f", grid=grid)


@three.test
def test_a_full_disk_on_one_rank_raises_on_all_and_keeps_the_old_file(comm):
    items = {"w": sharded(comm)[1], "local": weights_of(X)}
    with shared_folder(comm) as folder, message_limit(160):
        hl.save(folder / "f", items)
        old, real = (folder / "f").read_bytes(), os.pwrite
        # Rank 0 writes 3 blocks and a header, then 9 blocks and a header, then twice more.
        for rank, calls in ((1, 0), (2, 2), (0, 3), (0, 6), (0, 13), (0, 15)):
            countdown = itertools.count(calls if comm.rank == rank else -1, -1)

            def pwrite(*arguments, countdown=countdown):
                if next(countdown) == 0:
                    raise OSError(errno.ENOSPC, "No space")
                return real(*arguments)

            with mock.patch("os.pwrite", pwrite), raises_from(rank, OSError, "No space"):
                hl.save(folder / "f", items | {"more": hl.RandomTable(1)})
            comm.Barrier()
            assert (folder / "f").read_bytes() == old and os.listdir(folder) == ["f"]
            comm.Barrier()


@three.test
def test_a_mistake_on_one_rank_raises_on_all(comm):
    (grid, weights), odd = sharded(comm), comm.rank == 1
    with shared_folder(comm) as folder:
        path = folder / "f"
        hl.save(path, {"w": weights})
        with raises_from(1, TypeError, "must be a Layer"):
            hl.save(path, {"x": {3} if odd else hl.RandomTable(1), "w": weights})
        for call, words in (
            (lambda: hl.save(path, {"v" if odd else "w": weights}), "the items"),
            (lambda: hl.save(path, {"w": weights, "t": hl.RandomTable(int(odd))}), r"tables\[0\]"),
            (lambda: hl.save(path, {"w": weights, "step": int(odd)}), "'step'"),
            (lambda: hl.save(folder / f"{odd}", {"w": weights}), "path"),
            (lambda: hl.load(path, grid=grid, layout=LAYOUTS[odd]), "layout"),
            (lambda: hl.load(path, grid=grid, device="tpu" if odd else "cpu"), "tpu"),
        ):
            with raises_from(1, ValueError, words):
                call()


@three.test
def test_weights_of_two_communicators_are_refused_in_any_order(comm):
    with shared_folder(comm) as folder:
        for other in (comm.Dup(), comm.Split(comm.rank // 2), comm.Split(comm.rank)):
            items = [("w", sharded(comm)[1]), ("e", sharded(other)[1])]
            with pytest.raises(ValueError, match="another communicator"):
                hl.save(folder / "f", dict(items[:: (-1) ** comm.rank]))
        assert not os.listdir(folder)


@three.test
def test_every_rank_is_warned_of_replicas_that_differ_and_rank_0s_are_saved(comm):
    grid, shard = sharded(comm)
    arrays = {"same": X, "scalar": X[0, 0, ...], "empty": X[:0], "drifts": X, "too": X[0]}
    items = {name: weights_of(x, name, grid=grid) for name, x in arrays.items()} | {"shard": shard}
    with shared_folder(comm) as folder, warnings.catch_warnings(action="error"):
        hl.save(folder / "f", items | {"no grid": weights_of(X)})
        items["drifts"].mutable_values("f4").view("u4")[-1, -1] ^= comm.rank == 2
        items["too"].mutable_values("f4").view("u4")[0] ^= comm.rank == 1
        with pytest.raises(RuntimeWarning, match=r"'drifts' .* and rank 2, .* 1 more.*grid\.sum"):
            hl.save(folder / "f", items | {"step": 2})
        loaded = hl.load(folder / "f", grid=grid)
    assert loaded["step"] == 2
    assert_identical(loaded["drifts"].values, X)


def move_shards_on_gpus(comm, path):
    grid = hl.Grid(comm, 2)
    hl.save(path, {"w": sharded(comm)[1]})
    hl.save(path, hl.load(path, grid=grid, layout="saved", device="cuda"))
    weights = hl.load(path, grid=grid, layout="model_parallel")["w"]
    assert_identical(weights.values.numpy(), local_part(X, grid, "model_parallel"))


@pytest.mark.mpi
@pytest.mark.gpu
def test_shards_on_gpus_are_saved_and_loaded(tmp_path):
    run_ranks(2, move_shards_on_gpus, tmp_path / "f")
