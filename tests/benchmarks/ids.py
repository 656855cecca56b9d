"""hashlayer.ids on one thread, beside ClickHouse, a hashlib loop and pandas.util.hash_array.

Usage: python tests/benchmarks/ids.py [clickhouse] [python] [inputs] [functions] [backends] [memory]
"""

import functools
import hashlib
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from chdb import session
from harness import medians, peak_growth, processor, show

import hashlayer as hl

COUNT = 10_000_000
FEW = COUNT // 10  # for what takes a microsecond an ID


@functools.cache
def integers():
    return np.random.default_rng(0).integers(0, 2**63, COUNT)


@functools.cache
def strings():
    """Such as "user_123456789012": 17 bytes, and one in ten shorter."""
    return pc.binary_join_element_wise("user", pa.array(integers() % 10**12).cast("string"), "_")


@functools.cache
def string_list():
    return strings().to_pylist()


def hashlib_loop(ids):
    md5, number = hashlib.md5, int.from_bytes
    return [number(md5(id.encode()).digest()[8:], "little") for id in ids]


def rates(cases, rounds=5):
    """Shows, and returns, millions of IDs a second for each name: (function, ids)."""
    found = {}
    for name, (function, ids) in cases.items():
        # The cases do not take turns. While a slow one runs, a virtual machine may hand its free
        # pages to the host, and winning back a result's 80 MB then takes as long as filling them.
        seconds = medians({name: functools.partial(function, ids)}, rounds)[name]
        found[name] = len(ids) / seconds / 1e6
        show(name, found[name], "M IDs/s")
    return found


def clickhouse():
    """ClickHouse's MD5 is vectorised. It reads a table in memory here, and keeps no result."""
    database = session.Session()
    database.query("SET max_threads = 1")
    ids = pa.table({"i": integers() % 10**12, "s": strings()})
    database.query("CREATE TABLE t (i Int64, s String) ENGINE = Memory")
    database.query("INSERT INTO t SELECT i, s FROM Python(ids)")
    for name, column, text, target in [
        ("Arrow strings", strings(), "s", 2.5),
        ("int64 below 10^12", ids["i"].to_numpy(), "toString(i)", 4),
    ]:
        first = database.query(f"SELECT lower(hex(MD5({text}))) FROM t LIMIT 1", "TSV").data()
        assert first.strip() == hl.ids.md5_hex(column[:1])[0]
        query = f"SELECT count() FROM t WHERE NOT ignore(MD5({text}))"
        calls = {
            name: functools.partial(hl.ids.md5_number, column),
            f"{name}, ClickHouse": functools.partial(database.query, query),
        }
        seconds = medians(calls, rounds=15)
        for case in calls:
            show(case, COUNT / seconds[case] / 1e6, "M IDs/s")
        ours, theirs = seconds.values()
        show(f"{name} / ClickHouse", theirs / ours, "x", at_least=target)


def python():
    ids = string_list()
    cases = {"list of str": (hl.ids.md5_number, ids), "list, hashlib loop": (hashlib_loop, ids)}
    ours, theirs = rates(cases, rounds=3).values()
    show("list of str / hashlib loop", ours / theirs, "x", at_least=20)

    hash_array = functools.partial(pd.util.hash_array, categorize=False)
    rates(
        {
            "int64, pandas.util.hash_array (not MD5)": (hash_array, integers()),
            "str objects, pandas.util.hash_array (not MD5)": (hash_array, np.array(ids, object)),
        },
        rounds=3,
    )


def inputs():
    numbers, texts, words = integers()[:FEW], strings()[:FEW], strings()[:FEW].to_pylist()
    uuids = [uuid.UUID(int=x * x) for x in numbers.tolist()]
    columns = {
        "int64": numbers,
        "int32": numbers.astype(np.int32),
        "float64": (numbers >> 20).astype(np.float64),
        "range": range(FEW),
        "Arrow string": texts,
        "Arrow string view": texts.cast(pa.string_view()),
        "Arrow dictionary": pa.DictionaryArray.from_arrays(numbers % 1000, texts[:1000]),
        "Arrow UUID": pa.array(uuids, pa.uuid()),
        "Arrow string, 100 bytes": pc.utf8_rpad(texts, 100),
        "Arrow string, 1000 bytes": pc.utf8_rpad(texts[: FEW // 10], 1000),
        "Arrow string, one in 10,000 of 10 kB": pa.array(
            [word if i % 10_000 else word * 600 for i, word in enumerate(words)]
        ),
        **{f"NumPy {kind}": np.array(words, kind) for kind in "SUTO"},
        "list of str": words,
        "list of int": numbers.tolist(),
        "list of int, half above 2**63": (numbers.astype(np.uint64) * 2).tolist(),
        "list of UUID": uuids,
    }
    rates({name: (hl.ids.md5_number, ids) for name, ids in columns.items()})


FUNCTIONS = {
    "md5": hl.ids.md5,
    "md5_hex": hl.ids.md5_hex,
    "md5_number": hl.ids.md5_number,
    "uniform": lambda ids: hl.ids.uniform(ids, salt="v1"),
    "sample": lambda ids: hl.ids.sample(ids, 0.1, salt="v1"),
    "split": lambda ids: hl.ids.split(ids, [0.8, 0.1, 0.1], salt="v1"),
    "split with labels": lambda ids: hl.ids.split(ids, [0.8, 0.2], salt="v1", labels=["a", "b"]),
    "bucket": lambda ids: hl.ids.bucket(ids, 1000, salt="v1"),
}


def functions():
    rates({f"{name}, int64": (call, integers()[:FEW]) for name, call in FUNCTIONS.items()})
    words = strings()[:10_000].to_pylist()
    loops = {name: functools.partial(map, call, words) for name, call in FUNCTIONS.items()}
    calls = {name: lambda loop=loop: list(loop()) for name, loop in loops.items()}
    for name, seconds in medians({**calls, "hashlib": lambda: hashlib_loop(words)}).items():
        show(f"{name}, one ID a call", seconds / len(words) * 1e6, "us")


def backends():
    for backend in hl.backends():
        hl.set_backend(backend)
        columns = {"int64": integers(), "Arrow strings": strings()}
        rates({f"{name}, {backend}": (hl.ids.md5_number, ids) for name, ids in columns.items()})
    hl.set_backend("auto")


def memory():
    columns = {"int64": integers(), "Arrow strings": strings(), "list of str": string_list()}
    for name, ids in columns.items():
        for function in ("md5_number", "split with labels"):
            growth, result = peak_growth(functools.partial(FUNCTIONS[function], ids))
            extra = max(growth - result.nbytes, 0) / 1e6
            show(f"memory beyond the result: {function}, {name}", extra, "MB", at_most=16)


if __name__ == "__main__":
    hl.set_num_threads(1)
    print(f"{processor()}, {hl.get_backend()}, one thread")
    parts = {f.__name__: f for f in (clickhouse, python, inputs, functions, backends, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
