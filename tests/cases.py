"""Maxima that R and SciPy found on public tables, with their parameters."""

import pandas as pd
import pytest
import reference

import mixtura as mx

DENSITY_KINDS = "shape", "student", "noise", "partial_labels", "lca"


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


def fit_density(case, rows, **settings):
    """The mixture of a case that has no target, with default settings but for those given."""
    size, gate = case["n_components"], case.get("covariates") or None
    settings |= {"columns": case["columns"], "gate": gate}
    if case["kind"] == "lca":
        return mx.Mixture(mx.families.Categorical(), size, **settings).fit(
            rows.dropna(subset=gate or [])
        )
    if case["kind"] == "student":
        df = "shared" if case["df_mode"] == "shared" else "separate"
        return mx.StudentMixture(size, df=df, **settings).fit(rows)
    model = mx.GaussianMixture(size, case["shape"], noise=case["kind"] == "noise", **settings)
    return model.fit(rows, labels=rows.get(case.get("label_column")))
