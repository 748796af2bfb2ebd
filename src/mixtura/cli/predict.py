"""``mixtura predict``."""

from collections.abc import Iterator
from itertools import chain

import pandas as pd

import mixtura as mx
from mixtura._text import counted
from mixtura.cli import console, results
from mixtura.cli.answers import answers, beside, forecasts
from mixtura.cli.models import set_for_run
from mixtura.cli.new_rows import NewRows, beneath, read_new_rows
from mixtura.cli.options import Parts, ReadingOptions
from mixtura.cli.outputs import check_outputs
from mixtura.data.levels import Unseen
from mixtura.estimators.inputs import read_with_unseen
from mixtura.estimators.protocols import (
    Formulated,
    OwnModel,
    Predictive,
    require,
    supports,
    unwrapped,
)
from mixtura.io.tables import Table
from mixtura.io.writing import is_typed, write_table

LEVEL = 0.95


def predict_table(
    path: str,
    reading: ReadingOptions,
    parts: Parts,
    output: str,
    level: float | None,
    jobs: int | None,
    force: bool,
) -> None:
    if output != "-":
        check_outputs({"--output": output}, [path, reading.table], force=force)
    saved = require(mx.load(path), OwnModel)
    model = beneath(saved)
    if level is not None and not supports(model, Predictive):
        raise ValueError(f"--level does not apply: {type(saved).__name__} gives no intervals.")
    if supports(saved, Formulated) and (left := saved.formula_.outcome) and not left.is_column:
        console.note(f"Predictions and intervals are of {saved.target_name_}, as in the formula.")
    # The threads are for this machine to choose, not for the one that made the fit.
    set_for_run(unwrapped(model), n_jobs=jobs)
    write_answers(saved, read_new_rows(saved, reading, parts), output, level or LEVEL)


def write_answers(
    saved: OwnModel, chunks: Iterator[tuple[Table, NewRows]], output: str, level: float = LEVEL
) -> None:
    def frames(first: tuple[Table, NewRows]) -> Iterator[pd.DataFrame]:
        unseen, place, n_strange = Unseen(), "", 0
        for table, rows in chain([first], chunks):
            with results.findings_held():
                added = answers(saved, rows, level)
                added |= forecasts(saved, rows, level, added)
            own = read_with_unseen(beneath(saved), rows.X)[1]
            unseen, place = unseen + own, place or (rows.place(own.first) if own else "")
            n_strange += rows.n_strange
            yield beside(table, added, typed=is_typed(output))
        said = [f"{unseen.finding} The first is in {place}."] if unseen else []
        if n_strange:
            blank = counted(n_strange, "row")
            said.append(f"A class that the fit never saw leaves {blank} without memberships.")
        if said:
            console.warn(" ".join(said))

    with console.without_repeats():
        table, _ = first = next(chunks)
        # The file is opened before the first frame is asked for, so a bad name costs no work.
        write_table(frames(first), output, separator=table.separator, decimal=table.decimal)
