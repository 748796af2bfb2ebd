"""Each group's law, as a person would say it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.estimators.finder.figures import amounts, percent
from mixtura.estimators.finder.target import LawMembership
from mixtura.families.design import NUMERIC
from mixtura.families.responses.links import IDENTITY, LOGIT

MOST_EFFECTS = 3
SLIGHT = 0.1  # an effect of one standard deviation, as a share of the largest or of the noise


def law_sentences(
    mixture: Any, membership: LawMembership, target: str, units: dict[str, str]
) -> list[str]:
    """Of the group's largest component, at inputs that are average."""
    fit, unit = mixture.fit_, units.get(target, "")
    family = fit.model.family
    if family.n_predictors > 1:
        columns = listing((mixture.schema_.names[j] for j in family.columns_), most=5) or "nothing"
        return [f"The chances of each {target} depend on {columns}."] * (
            membership.group_of.max() + 1
        )
    inputs = family.linear_.inputs
    x = np.full((len(mixture.schema_), 1), np.nan)
    numbers = inputs.design.level == NUMERIC
    x[inputs.design.column[numbers], 0] = inputs.design.center[numbers]
    centres = family.predictor(fit.params.components, Block(x, range(1)))[:, 0]
    sentences = []
    for group in range(membership.group_of.max() + 1):
        k = int(np.argmax(np.where(membership.group_of == group, fit.shares, -1)))
        effects = list(_effects(mixture, membership, k, unit, units))
        level = _level(mixture, membership, k, centres[k], target, unit)
        at = " at average inputs" * bool(effects)
        moves = f"It {listing(effects)}" if effects else "No column moves it much"
        sentences.append(f"{level[0]}{at}{level[1]}. {moves}.")
    return sentences


def _level(
    mixture: Any, membership: LawMembership, k: int, centre: float, target: str, unit: str
) -> tuple[str, str]:
    """What the target is, and how far it scatters."""
    link = mixture.response_.link
    usual = float(membership.scale.inverse(link.inverse(np.array(centre))))
    if link is LOGIT:
        classes = vars(mixture).get("classes_")
        what = f"each of {target}" if classes is None else f"{target} = {classes.tolist()[1]}"
        return f"The chance of {what} is {percent(usual)}", ""
    per = " for a unit of exposure" * ("offset" in mixture.vectors_)
    said = f"{target} is about {amounts([usual], unit)[0]}{per}"
    if link is not IDENTITY:
        return said, ""
    ends = membership.scale.inverse(centre + mixture.sigma_[k] * np.array([-1, 1]))
    return said, f", give or take {amounts([float(f'{np.ptp(ends) / 2:.2g}')], unit)[0]}"


def _effects(
    mixture: Any, membership: LawMembership, k: int, unit: str, units: dict[str, str]
) -> Iterator[str]:
    linear, link = mixture.fit_.model.family.linear_, mixture.response_.link
    design, names, slopes = linear.design, mixture.schema_.names, mixture.coef_[k]
    is_level = design.level != NUMERIC
    sizes = np.abs(slopes) * np.where(is_level, 0.3, design.scale)
    noise = mixture.sigma_[k] if link is IDENTITY else 0.3
    plain = ~design.reading(design.bent) & (sizes > SLIGHT * max(sizes.max(initial=0), 2 * noise))
    is_relative = link is not IDENTITY or bool(membership.scale.function)
    for term in sorted(np.flatnonzero(plain), key=lambda term: -sizes[term])[:MOST_EFFECTS]:
        name = names[design.column[term]]
        step = 1.0 if is_level[term] else 10.0 ** np.floor(np.log10(design.scale[term]) + 0.5)
        change = slopes[term] * step
        size = amounts([float(f"{abs(change):.2g}")], unit)[0]
        if is_relative:
            ratio = np.expm1(min(change, 50))
            size = f"{float(f'{abs(ratio) * 100:.2g}'):,.10g}%" + " in odds" * (link is LOGIT)
        where = f"with each {amounts([step], units.get(name, ''))[0]} more of {name}"
        if is_level[term]:
            levels = mixture.schema_.levels[design.column[term]]
            where = f"where {name} is {levels[design.level[term]]} and not {levels[0]}"
        yield f"{'rises' if change > 0 else 'falls'} by {size} {where}"
    if len(design.bent):
        yield f"follows a curve in {listing((names[j] for j in design.bent), most=4)}"
