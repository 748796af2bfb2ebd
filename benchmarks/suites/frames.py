"""Taking the frames of pandas, polars and Arrow apart, for a model that does little else."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.naive_bayes import GaussianNB

import mixtura as mx
from benchmarks.harness import Row, timed

FORMS = {"pandas": lambda X: X, "polars": pl.from_pandas, "Arrow": pa.Table.from_pandas}


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for (n, d), (form, convert) in product([(300_000, 6), (500, 2000)], FORMS.items()):
        array, y = rng.normal(size=(n, d)), np.arange(n) % 2
        X, plain = convert(pd.DataFrame(array).add_prefix("x")), mx.GaussianNB().fit(array, y)
        models = mx.GaussianNB().fit(X, y), GaussianNB().fit(X, y)
        for size in (n, 1):
            (ours, found), (theirs, _) = (timed(partial(x.predict_proba, X[:size])) for x in models)
            work = f"GaussianNB predicts {size:,} × {d:,} from {form}"
            agrees = np.allclose(found, plain.predict_proba(array[:size]))
            yield Row(work, "scikit-learn", ours, theirs, 1, agrees, "as from an array")
