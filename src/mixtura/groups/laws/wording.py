"""What the finder chose for a table with a target, and why, in sentences."""

from collections.abc import Iterator

import numpy as np

from mixtura._text import counted, listing
from mixtura.groups.growth import Trial
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.bends import Bends
from mixtura.groups.settling import on_grouping


def _of_bends(bends: Bends, names: list[str], x: np.ndarray) -> Iterator[str]:
    if bends.logs:
        yield f"Some columns enter by their logarithms: {listing(names[j] for j in bends.logs)}."
    pairs = [(names[each.first], names[each.second]) for each in bends.products]
    if curved := [*(names[j] for j in bends.curves), *(a for a, b in pairs if a == b)]:
        yield f"Laws may bend along {listing(dict.fromkeys(curved))}."
    if crossed := [f"{a} with {b}" for a, b in pairs if a != b]:
        yield f"Some columns act together: {listing(crossed)}."
    for kink in bends.kinks:
        yield f"The slope along {names[kink.column]} may change at about {kink.start:,.4g}."
    for step in bends.steps:
        by = "" if step.by is None else f", by an amount that depends on {names[step.by]}"
        yield f"Laws may jump where {names[step.column]} reaches {step.rounded(x):,.10g}{by}."


def choices(attempt: LawAttempt, trial: Trial, group_of: np.ndarray) -> Iterator[str]:
    law, names = attempt.law(trial), list(map(repr, attempt.data.schema.names))
    if attempt.outcome.scale.function:
        yield "The target is modelled on a log scale, which fits it better."
    if law.is_bent:
        yield from _of_bends(attempt.given_bends, names, attempt.problem.pool.x)
    if law.zeros is not None:
        depends = f" How many depends on {listing(names[j] for j in law.zeros)}." * bool(law.zeros)
        yield f"More counts are 0 than a law explains, and those extra zeros are no group.{depends}"
    if law.slopes is not None:
        owns = (
            f"{'slope' if part.is_column else 'curve'} along {names[int(part.columns[0])]}"
            for part in law.slopes.parts
        )
        own = listing(["level", *owns])
        yield f"Each subject has its own {own}. Such differences by degrees are no groups."
    if attempt.outcome.heaped is not None and group_of.max() > 0:
        heaps = np.unique(np.asarray(attempt.problem.pool.y)[attempt.outcome.heaped])
        values = " or ".join(f"{heap:,.10g}" for heap in heaps)
        yield f"A target of exactly {values} shows no law, so the group of such a row is a guess."
    if trial.size > 1 and law.shared:
        yield f"All laws share the effect of {listing(names[j] for j in law.shared)}."
    if trial.size > 1 and law.gate:
        yield f"Which law a row follows depends on {listing(names[j] for j in law.gate)}."
    rows = "The rows are"
    if len(attempt.searched) < len(attempt.problem.evidence):
        rows = f"A sample of {len(attempt.searched):,} rows is"
    regressions = counted(trial.size, "regression")
    yield f"{rows} best described by {regressions}: {attempt.kind_of(trial)}."
    if law.slopes is not None and trial.size == 1 < attempt.growth.best().size:
        yield "More regressions fit more closely, but their subjects form only one bump."
    where = (
        "their subjects form one bump, however skewed, and not two"
        if trial.rows.block.groups is not None
        else "one law that may bend, widen and have skewed or heavy noise explains them as well, "
        "or where one is only a heap of equal values"
    )
    yield from on_grouping(group_of, f"regressions are joined where {where}")
