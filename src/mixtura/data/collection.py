"""Telling a Dask collection from a table in memory, without importing Dask."""

from typing import Any


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask.")


def refuse_dask(X: Any, reason: str, remedy: str = "") -> None:
    """`reason` says why all the rows must be in memory."""
    if is_dask(X):
        remedy = remedy or "Pass X.compute() if it fits in memory, or else a sample of its rows."
        raise TypeError(f"{reason}, so X cannot be a Dask collection. {remedy}")
