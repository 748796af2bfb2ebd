"""Components that each choose among several classes: latent class choice models."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.regression import set_gate_log_density
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.data.schema import ColumnList
from mixtura.families.allowance import Allowance
from mixtura.families.base import Review, Term, Total
from mixtura.families.design import MAX_TERMS
from mixtura.families.expert_review import Seen, undetermined
from mixtura.families.experts import Experts, Newton, Uncertainty
from mixtura.families.formula import Formula
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.gates import all_pairs, softmax_curvature
from mixtura.families.indicators import Terms
from mixtura.families.probabilities import draw_from
from mixtura.families.responses import Response
from mixtura.families.responses.links import LOGIT
from mixtura.findings import Finding, Setting, Text

MAX_CLASSES = 50  # a pass takes a Gram matrix for each pair
FEW = 3  # rows, in a class that may well be a slip of the pen


class Choice(Response):
    """One of several classes. It has a predictor for each, and so a family of its own."""

    name, title, link = "multinomial", "multinomial", LOGIT
    discrete = True


class ChoiceParams(NamedTuple):
    coef: np.ndarray  # (K, (C - 1) (1 + p)): the log-odds of each later class against the first


class ChoiceRows(NamedTuple):
    terms: Terms
    chosen: np.ndarray  # (C, n) 1 at each row's class


class Multinomial(Experts):
    """P(y = c) is the softmax of ``intercept[k, c] + coef[k, c] · x`` over the named `classes`.

    Each component is a gate whose target is known, so the gate's kernels serve.
    """

    newton = True
    records = (ChoiceParams, Uncertainty)
    outcome = Choice()

    def __init__(
        self,
        classes: tuple[str, ...],
        columns: ColumnList | Formula | None = None,
        shared: ColumnList | None = None,
        penalty: float = 0.0,
    ) -> None:
        self.classes = classes
        self.columns = columns
        self.shared = shared
        self.penalty = penalty

    @property
    def n_predictors(self) -> int:
        return len(self.classes) - 1

    def inspect(self, data: Dataset) -> None:
        if "offset" in data.labels:
            problem = " shifts one log-odds, so it needs two classes, and there are "
            raise ValueError(Text("The ", Setting("offset"), f"{problem}{len(self.classes)}."))
        super().inspect(data)
        if len(self.classes) > MAX_CLASSES or len(self.is_shared_) > MAX_TERMS:
            raise ValueError(
                f"{len(self.classes):,} classes give each component {len(self.is_shared_):,} "
                f"coefficients, and the limits are {MAX_CLASSES} and {MAX_TERMS:,}. Merge rare "
                "classes, choose fewer columns, or use a Bayes classifier."
            )
        weights = data.reduce(self._class_weights)
        for c in np.flatnonzero(weights < FEW * min(1, data.totals.weight / data.totals.n_rows)):
            statement = f"The class {self.classes[c]!r} has fewer than {FEW} rows."
            self.notes_.append(Finding("rare_class", statement, "Correct it, or merge it."))

    def _class_weights(self, block: Block) -> np.ndarray:
        return np.bincount(np.asarray(block.y, dtype=np.intp), block.weights, len(self.classes))

    def verify(self) -> None:
        rules.texts(self, "classes")
        rules.require_of(self, "classes", 2 < len(self.classes) <= MAX_CLASSES, "is out of range")
        super().verify()

    def covariates(self) -> Covariates:
        return Covariates(self.linear_.inputs, self.linear_.columns)

    def prepare(self, block: Block) -> ChoiceRows:
        assert block.y is not None
        chosen = block.y == np.arange(len(self.classes))[:, None]
        return ChoiceRows(Terms.of(self.linear_, block), chosen.astype(float))

    def initial(self, n_components: int) -> ChoiceParams:
        return ChoiceParams(np.zeros((n_components, len(self.is_shared_))))

    def log_density(self, params: ChoiceParams, rows: ChoiceRows, out: np.ndarray) -> None:
        every = self._log_probabilities(params, rows.terms.tiles, out.shape[-1])
        out += np.einsum("...ci,ci->...i", every, rows.chosen)

    def statistics(self, params: ChoiceParams, rows: ChoiceRows, resp: np.ndarray) -> Newton:
        lead, count = params.coef.shape[:-1], len(self.classes)
        targets = resp[..., None, :] * rows.chosen
        gradient, grams = rows.terms.softmax_sums(self._by_class(params), all_pairs(count), targets)
        gradient = gradient[..., 1:, :].reshape(*lead, -1)
        return Newton(softmax_curvature(grams, count), gradient, np.zeros((*lead, 0)))

    def update(self, params: ChoiceParams, stats: Newton) -> ChoiceParams:
        return ChoiceParams(params.coef + self.guarded_step(params, stats))

    def ridge(self, params: ChoiceParams) -> np.ndarray:
        """On distances from the mean over the classes, so that no class is special."""
        contrasts = 2 * (np.eye(self.n_predictors) - 1 / len(self.classes))
        blocks = contrasts[:, None, :, None] * super().ridge(params)[:, None, :]
        return blocks.reshape(len(self.is_shared_), -1)

    def gradient(self, params: ChoiceParams, stats: Newton) -> ChoiceParams:
        return ChoiceParams(self.coef_gradient(params, stats))

    def roles(self, params: ChoiceParams) -> ChoiceParams:
        return ChoiceParams(self.coef_roles(params))

    def attributes(self, params: ChoiceParams) -> dict[str, np.ndarray]:
        intercept, coef = self.linear_.to_user(params.coef.reshape(-1, self.linear_.size))
        shape = len(params.coef), self.n_predictors
        return {"intercept": intercept.reshape(shape), "coef": coef.reshape(*shape, coef.shape[1])}

    def restore(self, params: ChoiceParams, attributes: Mapping[str, np.ndarray]) -> ChoiceParams:
        given = {**self.attributes(params), **attributes}
        coef = self.linear_.from_user(given["intercept"].ravel(), lines(given["coef"]))
        return ChoiceParams(self.with_shared(coef.reshape(params.coef.shape)))

    def terms(self, params: ChoiceParams) -> list[Term]:
        later = zip(self.classes[1:], np.hsplit(params.coef, self.n_predictors), strict=True)
        return [term for name, coef in later for term in self.linear_.summary(coef, f"{name}:")]

    def capacity(self, block: Block) -> float:
        """Each distinct setting of the columns shows the shares of all the classes but one."""
        if block.group is not None:
            return np.inf
        return len(np.unique(block.x.T, axis=0)) * self.n_predictors

    def review(self, params: ChoiceParams, total: Total) -> Review:
        seen = total(partial(Seen.of, self, params))
        findings, held, uncertainty = undetermined(self, params, seen)
        information = self.information(params, seen.stats)
        return Review(findings, ChoiceParams(held), uncertainty, information)

    def allowance(
        self, params: ChoiceParams, rows: np.ndarray, uncertainty: Uncertainty | None
    ) -> Allowance:
        if uncertainty is None:
            return Allowance()
        return Allowance(stretch=np.where(uncertainty.unknown.T, np.nan, 1))

    def log_probabilities(self, params: ChoiceParams, block: Block) -> np.ndarray:
        """Of each class in each component, (K, C, n)."""
        return self._log_probabilities(params, self.linear_.pack(block), len(block))

    def mean(self, params: ChoiceParams, block: Block) -> np.ndarray:
        """The probabilities, as (K, n, C)."""
        return np.exp(self.log_probabilities(params, block)).mT

    def tails(self, params: ChoiceParams, block: Block) -> np.ndarray:
        """The chance of a class that is no likelier than the one seen."""
        every, y = self.mean(params, block), np.asarray(block.y, dtype=np.intp)
        return (every * (every <= every[:, np.arange(len(block)), y, None])).sum(axis=-1)

    def simulate(
        self, params: ChoiceParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        own = self.mean(params, block)[components, np.arange(len(block))]
        return replace(block, y=draw_from(own, rng))

    def _by_class(self, params: ChoiceParams) -> np.ndarray:
        """(..., K, C, 1 + p), with the first class's zeros."""
        coef = np.zeros((*params.coef.shape[:-1], len(self.classes), self.linear_.size))
        coef[..., 1:, :] = params.coef.reshape(*coef.shape[:-2], -1, self.linear_.size)
        return coef

    def _log_probabilities(self, params: ChoiceParams, tiles: np.ndarray, n: int) -> np.ndarray:
        coef = self._by_class(params)
        out = np.empty((*coef.shape[:-1], n))
        set_gate_log_density(tiles, self.linear_.kept, lines(coef), len(self.classes), lines(out))
        return out
