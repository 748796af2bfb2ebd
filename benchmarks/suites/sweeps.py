"""Whole searches: 14 shapes and nine sizes beside Mclust.

The real tables are in the folder ``labelled`` of MIXTURA_REFERENCE_DATA. Times are of one core.
"""

import os
import shutil
import subprocess
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mixtura as mx
from benchmarks.harness import Row

MCLUST = """suppressMessages(library(mclust))
for (path in commandArgs(TRUE)) {
  rows <- read.csv(path); rows$truth <- NULL
  time <- system.time(fit <- Mclust(rows, verbose = FALSE))
  cat(sprintf("%.4f %.4f\\n", time[["user.self"]] + time[["sys.self"]], -fit$bic))
}"""


def seconds(model: Any, X: Any) -> float:
    start = time.process_time()
    model.set_params(random_state=0, n_jobs=1).fit(X)
    return time.process_time() - start


def beside_mclust() -> Iterator[Row]:
    folder = os.environ.get("MIXTURA_REFERENCE_DATA")
    paths = sorted(Path(folder, "labelled").glob("*.csv")) if folder else []
    if not paths or shutil.which("Rscript") is None:
        return
    run = subprocess.run(["Rscript", "-", *paths], input=MCLUST, capture_output=True, text=True)
    if run.returncode:
        return
    theirs, their_bic = np.loadtxt(run.stdout.splitlines()).T
    tables = [pd.read_csv(path).drop(columns="truth") for path in paths]
    mx.GaussianMixture(2, "all", n_init=1).fit(tables[0])  # compiles
    models = [mx.GaussianMixture(range(1, 10), "all") for _ in tables]
    ours = np.array(list(map(seconds, models, tables)))
    gain = their_bic - [model.bic() for model in models]
    note = (
        f"BIC worse on {(gain < -0.01).sum()}, better by over 2 on {(gain > 2).sum()}; "
        f"the median table's ratio is {np.median(theirs / ours):.2g}"
    )
    work = f"14 shapes, K from 1 to 9, {len(paths)} tables"
    yield Row(work, "Mclust", ours.sum(), theirs.sum(), 3, gain.min() > -0.01, note)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    yield from beside_mclust()
