"""Laws for subjects with several rows each, whose differences by degrees are random effects.

Terms are chosen by generalised least squares, since a subject's rows are not so many witnesses.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from mixtura import _nested
from mixtura.data.block import Block
from mixtura.em.trends import trends
from mixtura.families.formula import Formula
from mixtura.families.random_effects.family import RandomEffects
from mixtura.families.random_effects.subjects import applied
from mixtura.groups.growth import Trial
from mixtura.groups.laws.bends import (
    MOST_CROSSED,
    MOST_IN_PRODUCT,
    ROWS_PER_TERM,
    Bend,
    Bends,
    Curve,
    Product,
)
from mixtura.groups.laws.least_squares import Key, by_chance, fitted, forward
from mixtura.groups.laws.regressors import Regressors
from mixtura.groups.laws.terms import MOST_GATED, MOST_OWN, MOST_TERMS, Terms

CHANCE = 0.01  # below which subjects are taken to differ in a level or a slope
MOST_SLOPES = 2
SUBJECTS_PER_EFFECT = 4
CURVES = 2, 3, 5, 9  # degrees of freedom


def changing(block: Block, columns: list[int]) -> list[int]:
    """Those that differ among the rows of some subject."""
    if block.groups is None:
        return []
    usual = block.groups.spread(block.units.x[columns])
    return [
        j for j, row in zip(columns, usual, strict=True) if (np.abs(block.x[j] - row) > 0).any()
    ]


def with_effects(terms: Terms, table: Regressors, block: Block) -> Terms | None:
    """The terms of a growth mixture, unless the subjects are all alike.

    Classes that differ in a slope make the subjects differ in it. So only such columns have a
    coefficient for each class, and the first of them have random slopes or curves too.
    """
    assert block.groups is not None
    assert block.y is not None
    sizes = np.minimum(block.groups.sizes, block.groups.sum(block.weights))
    moving = changing(block, list(table.lines))
    columns = list(dict.fromkeys(moving + [j for j in terms.columns if j in table.lines]))
    owners = [j for j in columns for _ in table.lines[j]]
    found = trends(table.of(columns)[1:], block.y, np.ones(len(block)), block.groups, MOST_OWN)
    found = [each for each in found if each.chance < CHANCE / len(moving or "-") ** each.power]
    if not found or (sizes > 1).sum() < SUBJECTS_PER_EFFECT:
        return None
    own = list(dict.fromkeys(owners[each.line] for each in found if each.power))
    own = [j for j in own if len(table.lines[j]) <= MOST_OWN]
    slopes = [j for j in own if len(table.lines[j]) == 1][:MOST_SLOPES]
    if sizes.mean() < 2.5:  # before and after: no row is left over to test a slope by
        own = [j for j in moving if len(table.lines[j]) == 1][:MOST_SLOPES] or own
    bent = [j for each in found if each.power == 2 and (j := owners[each.line]) in slopes]
    curves, curved = [Curve(j, 2) for j in bent], bent[:1]
    while slopes and (sizes > (q := len(slopes + curved) + 1)).sum() < SUBJECTS_PER_EFFECT * q:
        (curved or slopes).pop()
    kept = [each for each in terms.bends.others if each.columns <= {*moving}]
    logs = {j: log for j, log in terms.bends.logs.items() if j in {*moving} - {*slopes}}
    bends = Bends(logs, (*curves, *kept))
    effects = Formula.additive(slopes, dict.fromkeys(curved, 2))
    return Terms(own, [j for j in terms.columns if j not in own], bends, slopes=effects)


@dataclass(frozen=True)
class Whitener:
    """Makes the rows of a trial independent, under the mean covariance of some components."""

    z: np.ndarray  # (q, n)
    gain: np.ndarray  # (q, q, subjects), from a subject's sums to its scores
    root: np.ndarray  # (q, q, 1), from those to its effects
    block: Block

    @classmethod
    def of(cls, trial: Trial, components: list[int]) -> "Whitener":
        family, block = cast(RandomEffects, trial.model.family), trial.rows.block
        shares = trial.shares[components].sum(axis=1) + 1e-9
        params = _nested.take(trial.run.params.components, components)
        mean = _nested.each(lambda each: np.average(each, 0, shares)[None], params)
        # Without coefficients, gaps add nothing to the variances.
        posterior, terms = family.posterior(mean._replace(coef=0 * mean.coef), block)
        gain = np.einsum("abi,cb->aci", posterior.inverse[0], posterior.root[0, ..., 0])
        return cls(terms.z, gain, posterior.root[0], block)

    def parts(self, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the effects leave of lines (m, n), and the effects' scores (m, q, subjects)."""
        groups = self.block.groups
        assert groups is not None
        scores = applied(self.gain, groups.sum(lines[:, None] * self.z))
        return lines - (groups.spread(applied(self.root, scores)) * self.z).sum(axis=1), scores

    def __call__(self, lines: np.ndarray) -> np.ndarray:
        left, scores = self.parts(lines)
        return np.hstack([left, scores.reshape(len(lines), -1)])

    def products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of two lines, for each subject."""
        assert self.block.groups is not None
        left, scores = self.parts(np.array([first, second]))
        return self.block.groups.sum(left.prod(axis=0)) + scores.prod(axis=0).sum(axis=0)


def reconsidered(terms: Terms, plain: Regressors, trial: Trial) -> Terms:
    """The shared columns, the bends and the gate, in the light of a trial's classes and effects."""
    block, own = trial.rows.block, terms.own
    assert block.groups is not None
    assert block.y is not None
    table = Regressors(plain.schema, plain.x, plain.lines, terms.bends.logs)
    white, moving = Whitener.of(trial, list(range(trial.size))), changing(block, list(table.lines))
    classes, z = block.groups.spread(trial.shares), white(block.y[None])[0]
    room = min(MOST_TERMS, table.n / ROWS_PER_TERM)
    sloped = [j for j in own if terms.slopes and j in terms.slopes.columns]

    def select(
        given: np.ndarray, offered: dict[Key, np.ndarray], price: float, entry: float
    ) -> list[Key]:
        dearer = len(z) / table.n  # the scores are no further rows
        return forward(given, offered, z - fitted(given, z), dearer * price, dearer * entry, room)

    def by_class(lines: np.ndarray) -> np.ndarray:
        return (classes[:, None] * lines).reshape(-1, table.n)

    def of_bend(bend: Bend) -> np.ndarray:
        return white(by_class(bend.lines(table)) if bend.columns <= {*own} else bend.lines(table))

    def bends_of(j: int) -> list[Bend]:
        values = len(np.unique(table.lines[j][0])) * (len(table.lines[j]) == 1)
        is_narrow = len(table.lines[j]) <= MOST_IN_PRODUCT
        curves = [Curve(j, df) for df in CURVES[: None if j in moving else 2] if df < values]
        return [*curves, *(Product(a, j) for a in sloped if a != j and is_narrow)]

    # A column may show only in a curve, or only in the slope, as a treatment does.
    given, others = white(by_class(table.of(own))), [j for j in table.lines if j not in own]
    offered = {(j, ""): white(table.lines[j]) for j in others[:MOST_TERMS]}
    for j in others[:MOST_TERMS]:
        for bend in (each for each in bends_of(j) if each == Curve(j, 2) or len(each.columns) > 1):
            offered[j, repr(bend)] = np.vstack([offered[j, ""], of_bend(bend)])
    curved = [of_bend(each) for each in terms.bends.others if each.columns <= {*own}]
    start = np.vstack([given, *curved])
    chosen = select(start, offered, 2, by_chance(len(offered)))
    shared = list(dict.fromkeys(j for j, _ in chosen))
    if not own + shared:  # a law is of something
        shared = terms.shared[:1]

    columns = own + shared
    given = np.vstack([given, *(offered.get((j, ""), given) for j in shared)])
    offers = [each for j in columns[:MOST_CROSSED] if j in table.lines for each in bends_of(j)]
    offers += [each for each in terms.bends.others if each.columns <= {*columns}]
    bends = select(given, {each: of_bend(each) for each in offers}, np.log(table.n), 0)
    if trial.size == 1:  # classes may bend in opposite ways, and hide what moves their slopes
        crossed = [
            each for each in offers if len(each.columns - {*moving}) == 1 < len(each.columns)
        ]
        bends += [each for each in crossed if len(each.lines(table)) <= 3][:MOST_SLOPES]
        bends += [each for each in terms.bends.others if each in [Curve(j, 2) for j in own]]
    logs = {j: log for j, log in terms.bends.logs.items() if j in columns}
    steady = [j for j in table.lines if j not in moving]
    gate = _telling(Regressors(table.schema, block.units.x, steady), trial)
    return replace(terms, shared=shared, bends=Bends(logs, tuple(dict.fromkeys(bends))), gate=gate)


def _telling(subjects: Regressors, trial: Trial) -> list[int]:
    """The columns that tell the subjects of any class from the others."""
    gate: list[int] = []
    for shares in trial.shares if trial.size > 1 else ():
        room = MOST_GATED + 1 - len(given := subjects.of(gate))
        offered = {j: lines for j, lines in subjects.lines.items() if j not in gate}
        gate += forward(given, offered, shares, 2, by_chance(len(offered) * trial.size), room)
    return gate


def places(
    trial: Trial, components: list[int], own: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where each subject lies between two laws, from 0 at the `other` to 1, and how well its rows
    tell that."""
    block, gap = trial.rows.block, own - other
    assert block.groups is not None
    if trial.model.family.by_subject:
        white = Whitener.of(trial, components)
        pull, length = (white.products(gap, each) for each in (block.y - other, gap))
    else:
        pull, length = (block.groups.sum(gap * each) for each in (block.y - other, gap))
    return pull / (length + 1e-300), length
