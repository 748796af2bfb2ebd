"""From a finder's table to its engine, and from what that finds to the mixture beneath."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import pandas as pd
from sklearn.base import clone

from mixtura._random import Seed
from mixtura._threads import Workers
from mixtura.data.dataset import Dataset
from mixtura.data.pooling import pool_rare_levels
from mixtura.data.rows import Rows
from mixtura.estimators.finder.table import ColumnParts, Opened
from mixtura.estimators.inputs import learn_columns, take_schema
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.classes import Mixture
from mixtura.estimators.mixtures.classification import MixtureClassifier
from mixtura.estimators.mixtures.regression import MixtureRegressor
from mixtura.families.multinomial import MAX_CLASSES
from mixtura.groups.clusters.find import find_clusters
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.laws.attempt import PENALTY
from mixtura.groups.laws.find import find_laws

USUAL_COMPONENTS, USUAL_LAWS = 8, 4  # for the size of a block


@dataclass(frozen=True)
class Search:
    table: Opened
    parts: ColumnParts
    request: Request
    random_state: Seed
    n_jobs: int | None

    def clusters(self) -> tuple[BaseMixture, Grouping]:
        mixture = Mixture(random_state=self.random_state, n_jobs=self.n_jobs)
        with self._scanned(mixture, self.parts.fitted, USUAL_COMPONENTS) as data:
            mixture.fit_, grouping = find_clusters(data, self.request)
        family = clone(mixture.fit_.model.family)
        mixture.set_params(family=family, n_components=len(grouping.group_of))._publish()
        return mixture, grouping

    def laws(self, sample: pd.DataFrame) -> tuple[BaseMixture, Grouping]:
        """Rows without a target have no say in them."""
        roles = self.parts.roles
        if not len(values := sample[target := roles["target"]].dropna()):
            raise ValueError(f"The target, column {target!r}, has no values.")
        has_classes = roles.keys().isdisjoint({"trials", "exposure"}) and _are_classes(values)
        is_text = has_classes and values.dtype.kind == "O"  # dates are refused as dates
        if is_text and (count := values.nunique()) > MAX_CLASSES:
            raise ValueError(
                f"The target, column {target!r}, has {count:,} different values that are no "
                f"numbers, and the limit is {MAX_CLASSES}. Merge rare ones, or name another."
            )
        kind = MixtureClassifier if has_classes else MixtureRegressor
        mixture = kind(random_state=self.random_state, n_jobs=self.n_jobs)
        # Gaps are filled in the columns' order, and a long search amplifies the last bit of that.
        names = [*sorted(self.parts.fitted), target]
        with self._scanned(mixture, names, USUAL_LAWS) as data:
            classes = tuple(map(str, mixture.classes_)) if has_classes else ()
            mixture.fit_, grouping, law, scale = find_laws(data, self.request, classes)

        mixture.formula_ = formula = replace(law.formula, outcome=scale.part(target))
        mixture.target_name_ = formula.outcome.text if formula.outcome else target
        mixture.set_params(n_components=len(grouping.group_of), formula=formula, penalty=PENALTY)
        mixture.set_params(gate=law.gate or None, shared=law.shared or None)
        if not has_classes:
            zeros = law.zeros or law.zeros is not None
            mixture.set_params(family=law.response, df=law.df, zero_inflation=zeros)
            mixture.set_params(random_effects=law.slopes or False, variance=law.variance)
        take_schema(mixture, mixture.fit_.model.family.schema_)
        mixture._publish()
        return mixture, grouping

    @contextmanager
    def _scanned(
        self, mixture: BaseMixture, names: list[str], n_components: int
    ) -> Iterator[Dataset]:
        """Give the mixture its schema of these columns, and encode the table for it."""
        vectors = self.table.fitted_vectors(self.parts.roles)
        X = pool_rare_levels(self.table.select(names), vectors.get("sample_weight"))
        values = learn_columns(mixture, X, lambda schema: schema.positions(self.parts.fitted))
        take_schema(mixture, replace(mixture.schema_, by_name=self.table.named))
        if isinstance(mixture, MixtureClassifier):
            rows, mixture.classes_ = Rows.labelled(values, **vectors)
        else:
            rows = Rows.of(values, **vectors)
        with closing(rows), Workers(self.n_jobs) as workers:
            blocks = rows.source(workers, n_components)
            yield Dataset.scan(mixture.schema_, blocks, rows.labels, allow_nan=True)


def _are_classes(values: pd.Series) -> bool:
    """Text, or two whole numbers."""
    return values.dtype.kind not in "iuf" or (values.nunique() == 2 and (values % 1 == 0).all())
