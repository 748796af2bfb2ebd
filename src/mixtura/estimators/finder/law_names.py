"""What tells one group's law from the others', in a few words."""

from typing import Any

import numpy as np

from mixtura.families.design import NUMERIC
from mixtura.families.responses.links import IDENTITY

FLAT = 0.2  # of the steepest group's slope
DIFFERENT = 0.5  # noises, by which two laws part over one standard deviation of a column
LINK_NOISE = 0.6  # stands for the noise where a link leaves none


def law_names(mixture: Any, group_of: np.ndarray, target: str) -> list[str]:
    """By the straight term whose slope differs most between groups; empty if none does."""
    fit, n_groups = mixture.fit_, group_of.max() + 1
    family, nothing = fit.model.family, [""] * n_groups
    if family.n_predictors > 1 or n_groups == 1:
        return nothing
    design = family.linear_.design
    members = (group_of == np.arange(n_groups)[:, None]) * fit.shares
    members /= members.sum(axis=1, keepdims=True)
    is_number = design.level == NUMERIC
    effects = members @ mixture.coef_ * np.where(is_number, design.scale, 0.5)
    spans = np.ptp(effects, axis=0) * ~design.reading(design.bent)
    noise = (members @ mixture.sigma_).mean() if mixture.response_.link is IDENTITY else LINK_NOISE
    if spans.max(initial=0) <= DIFFERENT * noise:
        return nothing
    term = int(spans.argmax())
    j, slopes = design.column[term], effects[:, term] / np.abs(effects[:, term]).max()
    name = mixture.schema_.names[j]
    if not is_number[term]:
        name = f"{name} = {mixture.schema_.levels[j][design.level[term]]}"
    return [f"{target} {_trend(slope, slopes)} with {name}" for slope in slopes]


def _trend(slope: float, slopes: np.ndarray) -> str:
    if abs(slope) < FLAT:
        return "hardly moves"
    alike = np.abs(slopes[slopes * np.sign(slope) >= FLAT])
    pace = {alike.max(): " steeply", alike.min(): " gently"} if np.ptp(alike) > FLAT else {}
    return ("rises" if slope > 0 else "falls") + pace.get(abs(slope), "")
