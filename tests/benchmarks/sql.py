"""What hashlayer.sql's expressions cost in DuckDB, beside one bare MD5 a row, on one thread."""

import duckdb
from harness import medians, processor, show

import hashlayer as hl

ROWS = 500_000
BARE = "('0x' || substr(md5('split:v1:' || {}), 1, 13))::BIGINT"


def main():
    print(f"{processor()}: DuckDB {duckdb.__version__}, {ROWS:,} rows")
    connection = duckdb.connect(config={"threads": 1})
    connection.sql(f"CREATE TABLE t AS SELECT range AS id, 'user' || id AS name FROM range({ROWS})")
    for column, id_type in ("id", "integer"), ("name", "text"):
        expressions = {"bare": BARE.format(column)} | {
            parts: hl.sql.split(
                column, [1 / parts] * parts, salt="v1", id_type=id_type, dialect="duckdb"
            )
            for parts in (3, 20, 200)
        }
        # In a filter DuckDB would compute a repeated subexpression each time.
        queries = {name: f"SELECT count(*) FROM t WHERE {e} = 1" for name, e in expressions.items()}
        calls = {name: lambda q=q: connection.sql(q).fetchall() for name, q in queries.items()}
        seconds = medians(calls, rounds=3)
        bare = seconds.pop("bare")
        show(f"{id_type}: the bare MD5", bare / ROWS * 1e9, "ns/row")
        for parts, taken in seconds.items():
            show(f"{id_type}: a split of {parts} parts / the bare MD5", taken / bare, "x")


if __name__ == "__main__":
    main()
