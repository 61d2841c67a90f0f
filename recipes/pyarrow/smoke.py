"""Computes on a small table, and writes and reads it as Parquet and CSV."""

import io
from decimal import Decimal

import pyarrow
from pyarrow import compute, csv, parquet


def check_errors_reach_python():
    try:
        parquet.read_metadata(io.BytesIO(b"not a Parquet file"))
    except (pyarrow.ArrowInvalid, OSError):
        return
    raise AssertionError("a damaged file was read")


def work(number):
    costs = [Decimal(row * 7 + number) / 4 for row in range(12)]
    table = pyarrow.table({"node": [f"nœud{row % 3}" for row in range(12)], "cost": costs})
    file = io.BytesIO()
    parquet.write_table(table, file)
    read = parquet.ParquetFile(file).read(use_threads=False)
    assert read.equals(table), read
    parsed = csv.read_csv(io.BytesIO(b"hours\n1.5\n-2e-300\n"), csv.ReadOptions(use_threads=False))
    return [
        compute.utf8_upper(read["node"]).to_pylist(),
        compute.value_counts(read["node"]).to_pylist(),
        compute.sum(read["cost"].cast(pyarrow.float64())).as_py(),
        read["cost"].to_pylist(),
        parsed.to_pydict(),
    ]
