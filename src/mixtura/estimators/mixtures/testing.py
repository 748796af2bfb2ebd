"""The bootstrap test of each number of components that a mixture has tried."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixtura._random import generator
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.rows import Rows
from mixtura.em.fit import Fit
from mixtura.em.plan import Plan, SearchOptions
from mixtura.em.ratio_test import USUAL_RESAMPLES, ratio_test, repeated
from mixtura.em.replicates import MAX_RESAMPLES, Refit
from mixtura.findings import Setting, Text


def rows_to_test(options: SearchOptions, rows: Rows) -> Block:
    """It refuses before the fit what could not be tested after it."""
    if not isinstance(options.bootstrap_test, bool | np.bool_):
        check_number("bootstrap_test", options.bootstrap_test, 2, MAX_RESAMPLES, whole=True)
    if not isinstance(rows, Rows):
        why = " refits the rows hundreds of times in memory, so it cannot stream. Fit a sample."
        raise ValueError(Text(Setting("bootstrap_test"), why))
    repeated(block := Block.join(list(rows.blocks(1))))
    return block


def with_tests(fit: Fit, options: SearchOptions, block: Block) -> pd.DataFrame:
    """The selection with each size's p against one fewer. Of several shapes, the chosen one's."""
    table, asked = fit.selection, options.bootstrap_test
    count = USUAL_RESAMPLES if isinstance(asked, bool | np.bool_) else asked
    sizes, seed = table["n_components"], int(generator(options.random_state).integers(2**62))
    model = np.arange(len(table)) // sizes.nunique()
    fewest = 1 if block.label is None else max(block.label.max() + 1, 1)
    p_values = pd.Series(np.nan, table.index)
    for at, size in sizes[(model == model[table["chosen"]]) & (sizes > fewest)].items():
        plan = replace(Plan.of(options, [size - 1], fit.weight), verbose=False)
        refit = Refit(fit.model.family.schema_, fit.model, fit.params, fit.shares, plan, block)
        rng, running = np.random.default_rng([seed, size]), {"verbose": bool(options.verbose)}
        test = ratio_test(refit, count, rng, stops=True, n_jobs=options.n_jobs, **running)
        p_values[at] = test.p_value
    table = table.copy()
    table.insert(table.columns.get_loc("smallest") + 1, "bootstrap_p", p_values)
    return table
