"""The registry: each kind of record that a file may hold, and the state that defines it.

The names of these classes, and of what they store, are the format. To rename or drop one, add a
step to the migration.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, StratifiedKFold

import mixtura
from mixtura._rules import require
from mixtura.bayes.fit import ClassFit
from mixtura.bayes.products import ByKind, Levels
from mixtura.bayes.tally import Tally
from mixtura.data.dataset import Moments
from mixtura.data.levels import Pool
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair
from mixtura.estimators import catalog
from mixtura.families import DENSITIES, STORED, Family
from mixtura.findings import Finding, Setting
from mixtura.groups.grouping import Grouping
from mixtura.io.model_file import restore_finder
from mixtura.io.model_file import restore_models as models
from mixtura.io.model_file.discreet import without_rows
from mixtura.io.origin import Origin
from mixtura.ridge.scatter import RootScatter
from mixtura.ridge.spectrum import Spectrum
from mixtura.trees.bag import Resampler
from mixtura.trees.tree import Tree

Fields = dict[str, Any]


@dataclass(frozen=True)
class Plain:
    """A value whose fields are the arguments of its class. Without a check, its owner checks it."""

    cls: type
    check: Callable[[Any], None] | None = None

    def take_apart(self, value: Any) -> dict[str, Fields]:
        return {"state": _arguments(self.cls, value)}

    def put_together(self, settings: Fields, state: Fields) -> Any:
        value = self.cls(**state)  # a field that came after the file takes its default
        if self.check:
            self.check(value)
        return value


@dataclass(frozen=True)
class Fitted:
    """An estimator or a family: settings, and once it has seen data, state.

    `restore` checks the state, and then derives the other attributes from it.
    """

    cls: type
    state: str = ""
    restore: Callable[[Any], None] | None = None
    optional: str = ""

    def take_apart(self, value: Any) -> dict[str, Fields]:
        value = without_rows(value)
        settings = _arguments(self.cls, value)
        needed = self.state.split()
        if not needed or not all(hasattr(value, name) for name in needed):
            return {"settings": settings}
        present = [name for name in self.optional.split() if name in vars(value)]
        state = {name: getattr(value, name) for name in needed + present}
        return {"settings": settings, "state": state}

    def put_together(self, settings: Fields, state: Fields) -> Any:
        value = self.cls(**settings)  # a setting that came after the file takes its default
        if state and self.restore:
            _check_names(self.cls, state, self.state, self.optional)
            vars(value).update(state)
            self.restore(value)
        return value


def _arguments(cls: type, value: Any) -> Fields:
    return {name: getattr(value, name) for name in _parameters(cls)}


@cache
def _parameters(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def _check_names(cls: type, state: Fields, needed: str, optional: str = "") -> None:
    for name in sorted({*needed.split()} - {*state}):
        require(False, f"a {cls.__name__} lacks its {name}")
    for name in sorted({*state} - {*needed.split(), *optional.split()}):
        require(False, f"a {cls.__name__} has an unknown part, {name!r:.60}")


def _declared(cls: type) -> dict[str, Plain | Fitted]:
    """The kinds of a class that says itself what it stores, and checks that in ``verify``."""
    if not issubclass(cls, Family):
        return {cls.__name__: Plain(cls, getattr(cls, "verify", None))}
    state = f"schema_ moments_ columns_ notes_ {cls.stored}"
    records = {name: kind for each in cls.records for name, kind in _declared(each).items()}
    return {cls.__name__: Fitted(cls, state, cls.verify, "cancelling_ floor"), **records}


def _estimator(cls: type) -> Fitted:
    parts = [part for part in models.PARTS if issubclass(cls, part.base)]

    def restore(model: Any) -> None:
        for step in dict.fromkeys(part.restore for part in parts):
            step(model)

    state, optional = " ".join(p.state for p in parts), " ".join(p.optional for p in parts)
    return Fitted(cls, state, restore, optional)


MODELS = {getattr(mixtura, name) for kind in catalog.KINDS.values() for name in kind.classes} | {
    part.base for part in models.PARTS if part.base.__name__ in dir(mixtura)
}
_DECLARING = (
    *(type(make()) for make in DENSITIES.values()),
    *STORED,
    *(ByKind, Levels, Schema),
    *restore_finder.RECORDS,
)
_CHECKED_BY_THEIR_OWNERS = (
    *(Pool, Moments, Finding, Setting),
    *(Model, Pair, Fit, Grouping),
    *(ClassFit, Tally, Profile),
    *(Spectrum, RootScatter),
    *(Tree, Resampler),
)
_SPLITTERS = KFold, StratifiedKFold, LeaveOneOut, PredefinedSplit  # as the ridge's `cv`

KINDS: dict[str, Plain | Fitted] = {
    **{cls.__name__: _estimator(cls) for cls in MODELS},
    **{name: kind for cls in _DECLARING for name, kind in _declared(cls).items()},
    **{cls.__name__: Plain(cls) for cls in _CHECKED_BY_THEIR_OWNERS},
    **{cls.__name__: Fitted(cls) for cls in _SPLITTERS},
    "Origin": Plain(Origin, models.origin),
}
NAMES = {kind.cls: name for name, kind in KINDS.items()}
