"""Linear mixed models as components."""

# Its parameters, rows and statistics are not those of a plain regression.
# mypy: disable-error-code="override, arg-type, assignment, dict-item"

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations

import numpy as np

from mixtura import _nested
from mixtura import _rules as rules
from mixtura._text import counted, sentence
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset, ratio
from mixtura.data.schema import ColumnList
from mixtura.families.allowance import Allowance
from mixtura.families.base import Chart, Review, Role, Scored, Term, Total
from mixtura.families.expert_review import Seen, undetermined
from mixtura.families.experts import Uncertainty
from mixtura.families.formula import Formula
from mixtura.families.linalg import diagonal
from mixtura.families.linear import Linear
from mixtura.families.measures import Measures
from mixtura.families.random_effects import restricted as reml
from mixtura.families.random_effects.restricted import Restricted
from mixtura.families.random_effects.subjects import EffectParams, Posterior, Scoring, Subjects
from mixtura.families.random_effects.terms import Layout, SubjectTerms, groups_of, weight_within
from mixtura.families.random_effects.variances import NONE, nearest_covariance, stepped
from mixtura.families.regression import Regression
from mixtura.families.responses.dispersions import Support
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.gaussian import Gaussian
from mixtura.findings import Setting, Text

SETTING = Setting("random_effects")
MOST_EFFECTS = 8
LEAST_NOISE = 1e-6  # a standard deviation, as a share of the outcome's
ROUNDS = 4  # towards the restricted variances
# Subjects that make those needless: in each component, or in all.
AMPLE, MOST_GATHERED = 500, 50_000


class RandomEffects(Regression):
    """A Gaussian regression in which each subject adds its own intercept, and its own slopes on the
    columns or terms `slopes`. These effects are normal, with a covariance for each component.

    An update is one step of Fisher's scoring, on each subject's condensed rows.
    """

    by_subject = newton = True
    stored = f"{Regression.stored} random_ steady_"
    records = (EffectParams, Restricted, Uncertainty)
    ranges = {"noise": (rules.POSITIVE, np.inf)}

    def __init__(
        self,
        slopes: ColumnList | Formula = (),
        columns: ColumnList | Formula | None = None,
        shared: ColumnList | None = None,
        variance: str = "separate",
    ) -> None:
        super().__init__(Gaussian.name, columns, shared, variance)
        self.slopes = slopes

    @property
    def title(self) -> str:
        return "linear mixed"

    def inspect(self, data: Dataset) -> None:
        asked = self.slopes
        named = asked.columns if isinstance(asked, Formula) else asked
        slopes = list(data.schema.positions(named, SETTING.name))
        changes, ample, heavy = data.reduce(partial(Layout.of, MOST_EFFECTS))
        if not ample[0] or data.totals.n_units < 2:
            has = "there is only one subject" if ample[0] else "no subject here has more than one"
            problem = "Random effects need several subjects with several rows each, and "
            advice = ". Say whose each row is in ", Setting("groups"), ", or leave out ", SETTING
            raise ValueError(Text(problem, has, *advice, "."))
        for j in (j for j in slopes if not changes[j]):
            problem = (
                f"{sentence(data.schema.label(j))} never changes within a subject, so a subject"
            )
            raise ValueError(Text(problem, " has no slope on it. Take it out of ", SETTING, "."))
        super().inspect(data)
        self.random_ = Linear.of(data, asked if isinstance(asked, Formula) else slopes)
        self.steady_ = changes == 0
        # Were a treatment's effect on the slope each class's own, nothing would say which class in
        # one arm is which in the other.
        shared = () if self.shared is None else data.schema.positions(self.shared, "shared")
        self.is_shared_[1:] |= self.linear_.reading([j for j in shared if self.steady_[j]])
        self.columns_ = np.union1d(self.columns_, self.random_.columns)
        self.notes_ = list(dict.fromkeys(self.notes_ + self.random_.notes))
        _check_size(self.random_.size, ample, heavy)

    def verify(self) -> None:
        super().verify()
        rules.instance(self, "random_", Linear)
        sound = self.random_.design.schema == self.schema_ and self.random_.size <= MOST_EFFECTS
        rules.require_of(self, "random_", sound, "is for other columns")
        rules.array(self, "steady_", bool, len(self.schema_))

    def verify_uncertainty(self, uncertainty: Restricted, n_components: int) -> None:
        rules.require(isinstance(uncertainty, Restricted), "its uncertainty is of another model")
        super().verify_uncertainty(uncertainty.coef, n_components)
        self.verify_params(uncertainty.params, n_components)
        rules.floats(uncertainty, "wobble", n_components, *[self.random_.size**2 + 1] * 2)
        suits = uncertainty.allowance.shape[1] == len(self.terms(uncertainty.params))
        rules.require_of(uncertainty, "allowance", suits, "is for other terms")

    # Fitting

    def _terms(self, block: Block) -> SubjectTerms:
        return SubjectTerms.of(self.linear_, self.random_, self.steady_, block)

    def prepare(self, block: Block) -> Subjects:
        if self not in block.packed:
            z, x, gaps = self._terms(block)
            xy = np.vstack([x, self.outcomes(block)])
            block.packed[self] = Subjects.of(z, xy, weight_within(block), groups_of(block), gaps)
        return block.packed[self]

    def initial(self, n_components: int) -> EffectParams:
        covariance = np.tile(np.eye(self.random_.size) / 4, (n_components, 1, 1))
        coef = np.zeros((n_components, self.linear_.size))
        return EffectParams(coef, np.full((n_components, 1), 0.5), covariance)

    def log_density(self, params: EffectParams, rows: Subjects, out: np.ndarray) -> Scored:
        posterior = _posterior(params, rows)
        out += posterior.log_likelihood(self.y_scale_)
        return Scored(rows, posterior)

    def statistics(
        self, params: EffectParams, rows: Subjects | Scored, resp: np.ndarray
    ) -> Scoring:
        return (rows.found if isinstance(rows, Scored) else _posterior(params, rows)).sums(resp)

    def update(self, params: EffectParams, stats: Scoring) -> EffectParams:
        coef = params.coef + self.newton_step(stats.curvature, stats.gradient)
        return self._with_variances(params, stats)._replace(coef=coef)

    def _with_variances(self, params: EffectParams, stats: Scoring) -> EffectParams:
        least = self._support(params).spread ** 2
        return stepped(params, stats, least, shared=self.variance == "shared")

    def repair(self, params: EffectParams) -> EffectParams:
        noise = np.maximum(params.noise, self._support(params).spread ** 2)
        return EffectParams(params.coef, noise, nearest_covariance(params.covariance))

    def _support(self, params: EffectParams) -> Support:
        return Support(max(super()._support(params).spread, LEAST_NOISE))

    def chart(self, params: EffectParams) -> Chart:
        """The noise by its logarithm, and the covariance by a triangular root on its own axes."""
        (count, q, _), is_shared = params.covariance.shape, self.variance == "shared"
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(params.covariance))
        is_edge, lower = variances < NONE * params.noise, np.tri(q, dtype=bool)
        free = Role.SHARED if is_shared else Role.OWN
        edge = np.where(is_shared & (np.arange(count) > 0), Role.FIXED, Role.EDGE)[:, None, None]
        roles = np.where(lower, np.where(is_edge[:, None], edge, free), Role.FIXED)

        def at(free: EffectParams) -> EffectParams:
            root = axes @ free.covariance
            return EffectParams(free.coef, np.exp(free.noise), root @ root.mT)

        def gradient(free: EffectParams, stats: Scoring) -> EffectParams:
            slope = stats.score[..., :-1].reshape(free.covariance.shape)
            of_root = 2 * axes.mT @ slope @ axes @ free.covariance
            return EffectParams(stats.gradient, stats.score[..., -1:] * np.exp(free.noise), of_root)

        root = np.sqrt(variances * ~is_edge)[:, None] * np.eye(q)
        origin = EffectParams(params.coef, np.log(params.noise), root)
        every = EffectParams(self.coef_roles(params), np.full((count, 1), free), roles)
        return Chart(origin, every, at, gradient)

    # In the user's units

    def term_names(self) -> dict[str, list[str]]:
        return super().term_names() | {"random_terms": self._random_terms}

    @property
    def _random_terms(self) -> list[str]:
        return ["intercept", *self.random_.kept_names]

    @property
    def effects_to_user(self) -> np.ndarray:
        """The matrix (q, q) that gives effects their units, and the intercept its origin."""
        return self.random_.in_units * self.y_scale_

    def _covariance_to_user(self, params: EffectParams) -> np.ndarray:
        return self.effects_to_user @ params.covariance @ self.effects_to_user.T

    def attributes(self, params: EffectParams) -> dict[str, np.ndarray]:
        return super().attributes(params) | {"random_covariance": self._covariance_to_user(params)}

    def restore(self, params: EffectParams, attributes: Mapping[str, np.ndarray]) -> EffectParams:
        coef, log_sd = super().restore(params, attributes)
        given = {**self.attributes(params), **attributes}["random_covariance"]
        back = np.linalg.inv(self.effects_to_user)
        covariance = back @ given @ back.T
        is_tied = self.variance != "shared" or (given == given[0]).all()
        if not (is_tied and np.allclose(nearest_covariance(covariance), covariance)):
            raise ValueError(
                "The starting random_covariance must hold covariance matrices, and the same one "
                "where the variance is shared."
            )
        return EffectParams(coef, np.exp(2 * log_sd), covariance)

    def terms(self, params: EffectParams) -> list[Term]:
        names, covariance = self._random_terms, self._covariance_to_user(params)
        sd = np.sqrt(np.maximum(diagonal(covariance), 0)).T
        spreads = [
            Term(f"random:sd({name})", own, "positive") for name, own in zip(names, sd, strict=True)
        ]
        correlations = [
            Term(
                f"random:cor({names[a]}, {names[b]})",
                ratio(covariance[:, a, b], sd[a] * sd[b]).clip(-1, 1),
                "correlation",
            )
            for a, b in combinations(range(len(names)), 2)
        ]
        return super().terms(params) + spreads + correlations

    # What can go wrong

    def measures(self, block: Block) -> Measures | None:
        """A covariance of its own takes more subjects than there are effects."""
        measures = super().measures(block)
        if measures is None or self.variance == "shared":
            return measures
        rows = (self.random_.size + 1.5) * len(block) / len(groups_of(block).sizes)
        return measures._replace(least_rows=max(measures.least_rows, int(rows)))

    def review(self, params: EffectParams, total: Total) -> Review:
        seen, slopes, subjects = total(partial(self._reviewed, params))
        findings, held, plain = undetermined(self, params, seen)
        known, coef = params, plain
        are_few = subjects.min() < AMPLE and subjects.sum() < MOST_GATHERED
        parts = total(self._gathered) if are_few else []
        for _ in range(ROUNDS * are_few):
            score = seen.stats.score + reml.restriction(seen.stats, slopes, coef.root, subjects)
            known = self._with_variances(known, seen.stats._replace(score=score))
            stats, slopes = reduce(_nested.add, (reml.sums(known, *part) for part in parts))
            coef = undetermined(self, known, seen := seen._replace(stats=stats))[2]
        added = reml.restriction(seen.stats, slopes, coef.root, subjects)
        if is_shared := self.variance == "shared":
            subjects = np.full(len(subjects), subjects.sum())
        wobble = reml.wobble_of(seen.stats, added, shared=is_shared)

        terms = self.linear_.in_units
        before, after = (((each.root @ terms.T) ** 2).sum(axis=1) for each in (plain, coef))
        reach = coef.root.mT @ coef.root @ terms.T
        variance = (reach * (seen.stats.curvature @ reach)).sum(axis=1)
        df = reml.degrees_of_freedom(
            variance, (reach[:, None] * (slopes @ reach[:, None])).sum(axis=2), wobble
        )
        stretch = np.where(coef.unknown, np.nan, np.sqrt(ratio(after, before)))
        of_coef = np.array([df.T, stretch.T, np.ones(df.T.shape)])
        allowance = np.hstack([of_coef, self._spread_allowance(params, known, wobble, subjects)])
        return Review(findings, (held, None, None), Restricted(coef, known, wobble, allowance))

    def _reviewed(
        self, params: EffectParams, block: Block, resp: np.ndarray
    ) -> tuple[Seen, np.ndarray, np.ndarray]:
        [(subjects, by_subject)] = self._gathered(block, resp)
        stats, slopes = reml.sums(params, subjects, by_subject)
        return Seen.of(self, params, block, resp, stats), slopes, by_subject.sum(axis=1)

    def _gathered(self, block: Block, resp: np.ndarray) -> list[tuple[Subjects, np.ndarray]]:
        subjects = self.prepare(block).quickest_for(1)
        return [(subjects, groups_of(block).sum(resp) / subjects.count)]

    def _spread_allowance(
        self, params: EffectParams, known: EffectParams, wobble: np.ndarray, subjects: np.ndarray
    ) -> np.ndarray:
        """For the terms after the coefficients. A correlation of 1 has no error."""
        fitted, restricted = (
            np.array([term.values for term in self.terms(each)[self.linear_.size :]])
            for each in (params, known)
        )
        is_sd = np.arange(len(fitted))[:, None] <= self.random_.size
        df = np.tile(np.maximum(subjects - 1, 1), (len(fitted), 1))
        df[0] = np.maximum(ratio(2 * known.noise[:, 0] ** 2, wobble[:, -1, -1]), 1)
        stretch = np.where(is_sd | (np.abs(fitted) < 1 - 1e-6), 1, np.nan)
        return np.array([df, stretch, np.where(is_sd, ratio(restricted, fitted).clip(1, 1.5), 1)])

    def allowance(
        self, params: EffectParams, rows: np.ndarray, uncertainty: Restricted | None
    ) -> Allowance:
        return Allowance() if uncertainty is None else Allowance(*uncertainty.allowance)

    # Prediction

    def posterior(self, params: EffectParams, block: Block) -> tuple[Posterior, SubjectTerms]:
        """Given the rows that have an outcome and any weight, if there are such."""
        terms = z, x, gaps = self._terms(block)
        y, weight = np.zeros((2, len(block)))
        if block.y is not None:
            y, weight = self.outcomes(block), weight_within(block)
        subjects = Subjects.of(z, np.vstack([x, y]), weight, groups_of(block), gaps)
        return Posterior(params, subjects), terms

    def mean(self, params: EffectParams, block: Block) -> np.ndarray:
        return self._in_units(params.coef @ self._terms(block).x, block)

    def _in_units(self, predictor: np.ndarray, block: Block) -> np.ndarray:
        eta = predictor * self.y_scale_ + self.y_center_
        return eta if block.offset is None else eta + block.offset

    def distribution(
        self, params: EffectParams, block: Block, uncertainty: Restricted | None = None
    ) -> Distribution:
        """For a subject of whom nothing has been seen."""
        return self.forecast(params, replace(block, y=None), uncertainty)

    def forecast(
        self, params: EffectParams, block: Block, uncertainty: Restricted | None = None
    ) -> Distribution:
        """Of a new outcome in each row, (K, n), given its subject's `posterior`."""
        params = params if uncertainty is None else uncertainty.params
        posterior, (z, x, _) = self.posterior(params, block)
        owner = posterior.subjects.owner
        mean = params.coef @ x + np.einsum("kai,ai->ki", posterior.mean.take(owner, -1), z)
        variance = 1 + np.einsum("kabi,ai,bi->ki", posterior.spread.take(owner, -1), z, z)
        variance = params.noise * (variance + posterior.added_noise)
        given = self._in_units(mean, block), 1, np.sqrt(variance)[None] * self.y_scale_
        if uncertainty is None:
            return self.outcome.distribution(*given)
        extra, df, _ = reml.doubt_about(posterior, z, x, variance, uncertainty)
        return self.outcome.predictive(*given, Doubt(extra * self.y_scale_**2, df))

    def simulate(
        self, params: EffectParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        prior, (z, x, _) = self.posterior(params, replace(block, y=None))
        scores = rng.standard_normal(prior.scores.shape[1:])
        effects = np.einsum("kabi,bi->kai", prior.root, scores).take(prior.subjects.owner, -1)
        noise = rng.standard_normal(len(block)) * np.sqrt(1 + prior.added_noise)
        own = np.einsum("kai,ai->ki", effects, z) + noise
        drawn = params.coef @ x + np.sqrt(params.noise) * own
        return replace(block, y=self._in_units(drawn[components, np.arange(len(block))], block))


def _posterior(params: EffectParams, subjects: Subjects) -> Posterior:
    return Posterior(params, subjects.quickest_for(params.coef.shape[-2]))


def _check_size(size: int, ample: np.ndarray, heavy: np.ndarray) -> None:
    fewer = Text("Give ", SETTING, " fewer columns.")
    if size > MOST_EFFECTS:
        problem = (
            f"Each subject would have {size} random effects, and the limit is {MOST_EFFECTS}. "
        )
        raise ValueError(Text(problem, fewer))
    if not ample[size - 1]:
        problem = (
            f"No subject has more than {counted(size, 'row')}, so {size} random effects for each "
            "cannot be told from the noise. "
        )
        raise ValueError(Text(problem, fewer))
    if not heavy[size - 1]:
        raise ValueError(
            f"A weight says how many times a row counts, and no subject's add up to more than "
            f"{size}, so its random effects cannot be told from the noise. Scale the weights to a "
            "mean of 1."
        )
