"""Maxima that R and SciPy found on public tables, with their parameters."""

import pandas as pd
import pytest
import reference


def cases(kind):
    """Those of one kind, such as "regression" or "shape"."""
    return [case for case in reference.expected("models") if case["kind"] == kind]


def each_case(kind):
    """Runs a test on each, as its argument `case`."""
    return pytest.mark.parametrize("case", cases(kind), ids=lambda case: case["id"])


def table(case):
    """Skips the test where the table is not distributed, and is absent."""
    folder, _, name = case["file"].partition("/")
    if folder == "outside":
        return pd.read_csv(reference.outside(name))
    return reference.table(case["file"])
