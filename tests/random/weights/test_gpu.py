"""Weights that live on a GPU."""

import copy
import gc
import pickle

import numpy as np
import pytest

import hashlayer as hl
from hashlayer import reference
from support import assert_same_bits
from support.distributed import expected_shard, placements
from support.mpi import run_ranks
from support.tables import DTYPES, RANDOM

pytestmark = pytest.mark.gpu
SHAPE = (5, 3, 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_initializer_gives_the_values_of_the_reference(dtype, tmp_path):
    x = np.arange(60).reshape(SHAPE) / 7
    np.save(tmp_path / "x.npy", x)
    cases = {initializer: twin("w", SHAPE, dtype, 0) for initializer, twin in RANDOM.items()}
    cases |= {None: 0 * x, hl.init.Constant(3): 0 * x + 3, hl.init.Values(x): x}
    cases[hl.init.NumpyFile(tmp_path / "x.npy")] = x
    for initializer, expected in cases.items():
        w = hl.Weights("w", SHAPE, dtype, initializer, device="cuda")
        assert (type(w.values), w.device) == (hl.DeviceArray, "cuda:0")
        assert_same_bits(w.values, expected.astype(dtype))


def test_uniform_never_reaches_high():
    low, high = 1.0, 1.0 + 2.0**-21
    w = hl.Weights("w", (10, 64), initializer=hl.init.Uniform(low, high), device="cuda")
    assert_same_bits(w.values, reference.init_uniform("w", (10, 64), low, high))


def test_only_mutable_values_can_be_written_and_they_outlive_the_weights():
    w, x = hl.Weights("w", 3, device="cuda"), np.float32([1, 2, 3])
    values, mutable = w.values, w.mutable_values("float32")
    with pytest.raises(hl.WeightsTypeError):
        w.mutable_values("float64")
    del w
    gc.collect()
    with pytest.raises(ValueError, match="read-only"):
        hl.uniform_hash(hl.DeviceArray(x), out=values)
    hl.uniform_hash(hl.DeviceArray(x), out=mutable)
    assert_same_bits(values, reference.uniform_hash(x))


@pytest.mark.parametrize("route", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_stays_on_the_gpu_and_shares_nothing(route):
    w = hl.Weights("w", 3, initializer=hl.init.Normal(), device="cuda")
    twin = route(w)
    assert (twin, twin.device) == (w, "cuda:0")
    hl.uniform_hash(twin.values, out=twin.mutable_values("float32"))
    assert twin != w


def check_shards(comm):
    whole = reference.init_scaled("w", SHAPE, "he", "normal")
    for grid, layout in placements(comm):
        he = hl.init.HeNormal()
        w = hl.Weights("w", SHAPE, initializer=he, grid=grid, layout=layout, device="cuda")
        assert_same_bits(w.values, expected_shard(whole, grid, layout))
        gathered = w.gather(root=None)
        assert type(gathered) is hl.DeviceArray
        assert_same_bits(gathered, whole)


@pytest.mark.mpi
def test_gpu_shards_gather_to_the_reference():
    run_ranks(3, check_shards)
