"""Keys and missing="null", beside the plain call on one int64 column: one thread, 10 M rows."""

import ctypes
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from harness import medians, peak_growth, processor, show

import hashlayer as hl
from hashlayer.ids import as_date, as_uuid, key

ROWS = 10_000_000
bucket = partial(hl.ids.bucket, buckets=100, salt="v1")
FUNCTIONS = {
    "bucket": bucket,
    "sample": partial(hl.ids.sample, rate=0.1, salt="v1"),
    "labels": partial(hl.ids.split, fractions=[0.8, 0.2], salt="v1", labels=["train", "test"]),
}


def show_memory(what, call):
    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed pages unseen
    growth, result = peak_growth(call)
    size = result.estimated_size() if isinstance(result, pl.Series) else result.nbytes
    show(what, max(0, growth - size) / 1e6, "MB", at_most=16)


def keys(users, rng):
    days = rng.integers(19_000, 21_000, ROWS).astype("M8[D]")
    arrow = pa.array(users), pa.array(days)
    names = pa.array(["de", "fr", "us", "jp"]).take(rng.integers(0, 4, ROWS))
    raw = pa.Array.from_buffers(pa.binary(16), ROWS, [None, pa.py_buffer(rng.bytes(16 * ROWS))])
    cases = {
        "an int64 and a NumPy date": key(users, days),
        "an int64 and an Arrow date": key(*arrow),
        "an int64 and as_date() of a pandas column": key(users, as_date(pd.Series(days))),
        "an int64 and a short Arrow string": key(users, names),
    }
    others = {"dates alone": days, "as_uuid() of 16 bytes": as_uuid(raw)}
    calls = {name: partial(bucket, ids) for name, ids in {"": users, **cases, **others}.items()}
    seconds = medians(calls, rounds=5)
    show("one int64 column below 10^12", ROWS / seconds[""] / 1e6, "M/s")
    for name in *cases, *others:
        show(name, ROWS / seconds[name] / 1e6, "M/s")
        target = 0.3 if name in cases and "date" in name else None
        show("  of the int64 column's rate", seconds[""] / seconds[name], "x", at_least=target)
    show_memory("a key's memory beyond input and result", calls["an int64 and an Arrow date"])

    def joined_first():
        return bucket(pc.binary_join_element_wise(*(x.cast(pa.string()) for x in arrow), "/"))

    peer = medians({"": joined_first}, rounds=1)[""] / seconds["an int64 and an Arrow date"]
    show("a key, against joining the texts with pyarrow first", peer, "x faster")


def nulls(users, rng):
    """The plain call, which a null would stop, gets the same column with none."""
    makers = {
        "pandas": lambda mask: pd.Series(pd.arrays.IntegerArray(users, mask), copy=False),
        "polars": lambda mask: pl.Series(pa.array(users, mask=mask)),
        "pyarrow": lambda mask: pa.array(users, mask=mask),
    }
    for library, make in makers.items():
        whole, gappy = make(np.zeros(ROWS, bool)), make(rng.random(ROWS) < 0.01)
        for name, function in FUNCTIONS.items():
            with_nulls = partial(function, gappy, missing="null")
            seconds = medians({"plain": partial(function, whole), "null": with_nulls}, rounds=5)
            ratio = seconds["null"] / seconds["plain"]
            show(f"{library} {name}, 1% null: time of the plain call", ratio, "x", at_most=1.3)
            show_memory("  memory beyond input and result", with_nulls)


if __name__ == "__main__":
    hl.set_num_threads(1)
    print(f"{processor()}, {hl.get_backend()}, one thread, {ROWS:,} rows")
    generator = np.random.default_rng(0)
    numbers = generator.integers(0, 10**12, ROWS)
    keys(numbers, generator)
    nulls(numbers, generator)
