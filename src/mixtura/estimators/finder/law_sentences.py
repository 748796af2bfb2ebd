"""Each group's law, as a person would say it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.estimators.finder.figures import amounts, percent
from mixtura.estimators.finder.target import LawMembership
from mixtura.families.responses.links import IDENTITY, LOGIT

MOST_EFFECTS = 3
SLIGHT = 0.15  # an effect, as a share of the largest or of the noise
STEADY = np.log(2)  # a larger change for one step is no use as a percentage


def law_sentences(
    mixture: Any, membership: LawMembership, target: str, units: dict[str, str]
) -> list[str]:
    """Of each group's largest component."""
    family, groups = mixture.fit_.model.family, range(membership.group_of.max() + 1)
    if family.n_predictors > 1:
        columns = listing((mixture.schema_.names[j] for j in family.columns_), most=5) or "nothing"
        return [f"The chances of each {target} depend on {columns}."] * len(groups)
    largest = (np.argmax(mixture.weights_ * (membership.group_of == group)) for group in groups)
    return [_Law(mixture, membership, int(k), target, units).sentence() for k in largest]


@dataclass(frozen=True)
class _Law:
    """Component k, asked along one column at a time while the others are average."""

    mixture: Any
    membership: LawMembership
    k: int
    target: str
    units: dict[str, str]

    def sentence(self) -> str:
        link, columns = self.mixture.response_.link, self._family.columns_
        noise = self.mixture.sigma_[self.k] if link is IDENTITY else 0.3
        ends = {j: self._ends(j) for j in columns}
        sizes = {j: abs(np.diff(eta)[0]) for j, (_, eta) in ends.items()}
        least = SLIGHT * max(2 * noise, *sizes.values(), 0)
        telling = sorted((j for j in columns if sizes[j] > least), key=lambda j: -sizes[j])
        effects = [self._effect(j, *ends[j]) for j in telling[:MOST_EFFECTS]]
        [centre] = self._predictor(0, None)
        [usual], at = self._amounts([centre]), " at average inputs" * bool(len(columns))
        said = f"{self.target} is about {usual}{at}"
        if link is LOGIT:
            classes = self.mixture.classes_ if is_classifier(self.mixture) else None
            what = "" if classes is None else f" being {classes.tolist()[1]}"
            said = f"The chance of {self.target}{what} is {usual}{at}"
        elif link is IDENTITY:
            reach = np.ptp(self.membership.scale.inverse(centre + noise * np.array([-1, 1]))) / 2
            said += f", give or take {self._rounded(reach)}"
        said += ", for a unit of exposure" * ("offset" in self.mixture.vectors_)
        if effects:
            return f"{said}. It {'; it '.join(effects)}."
        return f"{said}." + " No column moves it much." * bool(len(columns))

    @property
    def _family(self) -> Any:
        return self.mixture.fit_.model.family

    def _predictor(self, j: int, values: np.ndarray | None) -> np.ndarray:
        """With numbers at their means, and categories left open."""
        schema, moments = self.mixture.schema_, self._family.moments_
        usual = np.where([levels is None for levels in schema.levels], moments.mean, np.nan)
        x = np.tile(usual[:, None], 1 if values is None else len(values))
        if values is not None:
            x[j] = values
        block = Block(x, range(x.shape[1]))
        return self._family.predictor(self.mixture.fit_.params.components, block)[self.k]

    def _ends(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The two usual values of a column whose predictors differ most, and those."""
        moments, levels = self._family.moments_[j], self.mixture.schema_.levels[j]
        low, high, variance = moments.low, moments.high, moments.scale**2
        if levels:
            values = np.arange(len(levels), dtype=float)
        elif variance > 0.999 * (high - moments.mean) * (moments.mean - low):  # it has two values
            values = np.array([low, high])
        else:
            step = 10 ** np.floor(np.log10(moments.scale / 3))
            values = np.round((moments.mean + moments.scale * np.linspace(-1, 1, 5)) / step) * step
            values = values.clip(low, high)
        eta = self._predictor(j, values)
        pair = np.sort([eta.argmin(), eta.argmax()])
        return values[pair], eta[pair]

    def _effect(self, j: int, values: np.ndarray, eta: np.ndarray) -> str:
        schema, link = self.mixture.schema_, self.mixture.response_.link
        name, levels, (first, second) = schema.names[j], schema.levels[j], self._amounts(eta)
        if levels:
            here, there = (levels[int(value)] for value in values)
            return f"is {first} where {name} is {here}, against {second} for {there}"
        unit, way = self.units.get(name, ""), "rises" if eta[1] > eta[0] else "falls"
        step = 10 ** np.floor(np.log10(np.ptp(values)))
        change, scale = np.diff(eta)[0] / np.ptp(values) * step, self.membership.scale.function
        each = f"with each {amounts([step], unit)[0]} more of {name}"
        if j not in self._family.linear_.bent and link is not LOGIT:
            if link is IDENTITY and not scale:
                return f"{way} by {self._rounded(abs(change))} {each}"
            if scale != "asinh" and abs(change) < STEADY:
                return f"{way} by {float(f'{abs(np.expm1(change)) * 100:.2g}'):g}% {each}"
        low, high = amounts(values, unit)
        return f"{way} from {first} to {second} as {name} goes from {low} to {high}"

    def _amounts(self, eta: Any) -> list[str]:
        link = self.mixture.response_.link
        values = self.membership.scale.inverse(link.inverse(np.asarray(eta)))
        if link is LOGIT:
            return list(map(percent, values))
        return amounts(values, self.units.get(self.target, ""))

    def _rounded(self, value: float) -> str:
        return amounts([float(f"{value:.2g}")], self.units.get(self.target, ""))[0]
