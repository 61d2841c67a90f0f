"""Parses, groups, joins and rolls a small table. Results are rounded, as nodes differ in the last bits."""

import io

import pandas


def work(number):
    rows = [f"node{row % 3},2024-01-{row + 1:02},{(row * 7 + number) % 10}.25" for row in range(12)]
    jobs = pandas.read_csv(io.StringIO("\n".join(["node,day,hours", *rows])), parse_dates=["day"])
    totals = jobs.groupby("node")["hours"].sum()
    assert totals.sum() == sum(float(row.split(",")[2]) for row in rows), totals
    joined = jobs.merge(totals.rename("total").reset_index(), on="node").sort_values("day")
    windows = jobs["hours"].rolling(3)
    return [
        totals.to_dict(),
        joined["total"].tolist(),
        jobs["day"].dt.dayofweek.tolist(),
        [[f"{value:.9g}" for value in series] for series in (windows.std(), windows.median(), windows.max())],
        jobs["hours"].to_json(),
    ]
