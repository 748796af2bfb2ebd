"""`GroupFinder` and `find_groups`."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura._progress import progress
from mixtura._random import Seed, generator
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.collection import is_dask
from mixtura.data.levels import hushed
from mixtura.data.schema import ColumnList, Columns
from mixtura.em.plan import MAX_COMPONENTS, alternatives
from mixtura.estimators.finder import examples
from mixtura.estimators.finder.fitting import Search
from mixtura.estimators.finder.membership import Membership, group_sizes
from mixtura.estimators.finder.profile import GroupProfile, encoded
from mixtura.estimators.finder.rules import rules_for
from mixtura.estimators.finder.summary import GroupSummary
from mixtura.estimators.finder.table import ColumnParts, Opened, Sampler
from mixtura.estimators.finder.target_methods import TargetMethods
from mixtura.estimators.finder.wording import instability, summarise
from mixtura.estimators.inputs import TableEstimator, forget_fit
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.cases import Cases
from mixtura.exceptions import warn_of
from mixtura.groups.grouping import STRAY, Request
from mixtura.io.screening import numbers_in_text

RULED_COLUMNS = 50  # the most telling, among which rules are looked for
EXAMINED_STRAYS = 200  # among which the oddest are looked for
TYPICAL_ROWS, FEW_GROUPS = 2, 4  # of each group; with more groups, one


@dataclass(repr=False, eq=False)
class GroupFinder(TargetMethods, ClusterMixin, TableEstimator):
    """Finds the groups in a table as it is, or says that there are none.

    Identifiers, dates and free text are left out, rare levels are pooled, and gaps are taken as
    they come. New rows need the fitted columns, by name, and may have any others.

    Parameters
    ----------
    n_groups : int or sequence of int, optional
        By default, as many as there are. Asking for more cuts them into segments, and for fewer
        joins them. Of a range, the number nearest to what was found is taken.
    target : str, optional
        Find groups that follow different laws for this column. It adds `predict_target`,
        `predict_interval`, `predict_laws`, `score_samples` and, with `groups`, `forecast`.
    columns : list of names or positions, optional
        Find groups in just these, whatever they look like.
    exclude : list of names or positions, optional
    describe : list of names or positions, optional
        Columns that are profiled, but not fitted.
    weights : str, optional
        The column that says how many times each row counts.
    groups : str, optional
        A column, such as a customer's number, whose rows must be in one group.
    trials, exposure : str, optional
        The column with the trials, or the time at risk, behind a target that is a count.
    random_state : int, default=0
    n_jobs : int, optional
        Threads. All cores by default.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    n_groups_ : int
    labels_ : ndarray of shape (n,)
        Each row's group, from 0 for the largest, or -1 for a stray. It is not saved.
    verdict_ : {"distinct", "overlapping", "one"}
        What the table holds, whatever `n_groups` asked for.
    stability_ : ndarray of shape (groups,)
        How much of each group comes back when the rows are resampled. Under 0.8 is unstable.
    mixture_ : Mixture
        The model beneath. A group may take several of its components.
    group_of_ : ndarray of shape (components,)
        Each component's group, or -1 for one of strays.
    columns_ : list of str
        Those from which the groups were found. New rows need no others.
    left_out_ : dict
        The columns that were left out unasked, and why.
    n_rows_ : int
    diagnostics_ : list of Finding
        Anything suspect.
    """

    n_groups: int | Iterable[int] | None = None
    _: KW_ONLY
    target: str | int | None = None
    columns: ColumnList | None = None
    exclude: ColumnList | None = None
    describe: ColumnList | None = None
    weights: str | int | None = None
    groups: str | int | None = None
    trials: str | int | None = None
    exposure: str | int | None = None
    random_state: Seed = 0
    n_jobs: int | None = None
    verbose: bool = False

    _fitted_once = "profile_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the groups.

        Parameters
        ----------
        X : frame, Arrow table, array, path or Dask collection
            The whole table, with the columns that the settings name.
        y : ignored
        """
        forget_fit(self)
        counts, seed = self._counts(), int(generator(self.random_state).integers(2**62))
        table, sampler, sample = _sampled(Opened.of(X))
        self.parts_ = ColumnParts.of(self.get_params(), table.schema, sampler, sample)
        self.units_, weights = table.units, np.ones(len(sample))
        if self.parts_.described:  # what cannot be profiled is refused before the search
            encoded(sample[self.parts_.described])
        with progress("Finding groups", None, show=self.verbose) as advance, hushed():
            request = Request(counts, seed, advance)
            search = Search(table, self.parts_, request, self.random_state, self.n_jobs)
            has_target = "target" in self.parts_.roles
            self.mixture_, self.grouping_ = search.laws(sample) if has_target else search.clusters()
            self._publish()
            if weighting := self.parts_.roles.get("weights"):
                weights = sample[weighting].to_numpy(float)
            self._label(table, sampler, weights)
            self._describe(table, sampler, sample, weights)
        warn_of(self.diagnostics_)
        return self

    def _counts(self) -> list[int] | None:
        if self.n_groups is None or (isinstance(self.n_groups, str) and self.n_groups == "auto"):
            return None
        counts = alternatives(self.n_groups, MAX_COMPONENTS + 1)
        for count in counts:
            check_number("n_groups", count, 1, MAX_COMPONENTS, whole=True)
        return sorted(set(map(int, counts)))

    def _publish(self) -> None:
        """``parts_``, ``mixture_`` and ``grouping_`` define the groups. The rest follows."""
        grouping, schema = self.grouping_, self.mixture_.schema_
        idle = {name: why for name, why in grouping.left_out.items() if name in self.parts_.fitted}
        self.left_out_ = self.parts_.left_out | idle
        self.n_groups_, self.group_of_ = len(grouping.stability), grouping.group_of
        self.verdict_, self.stability_ = grouping.verdict, grouping.stability
        self.columns_ = [name for name in self.parts_.fitted if name not in idle]
        self.diagnostics_ = [*grouping.findings, *instability(grouping.stability)]
        self.schema_ = schema
        if schema.named:
            self.schema_ = replace(schema.select(schema.positions(self.columns_)), by_name=True)
            self.feature_names_in_ = np.array(self.parts_.names, dtype=object)
        self.n_features_in_ = len(self.parts_.names)

    def _label(self, table: Opened, sampler: Sampler, weights: np.ndarray) -> None:
        """The engine ranks groups on a sample, so near ties are settled here."""
        labels = self._by_row(table, Membership.labels)
        kind = np.dtype(np.int32) if is_dask(labels) else labels.dtype
        labels = labels.astype(np.int16).compute() if is_dask(labels) else labels
        counted = (labels, None) if (weights == 1).all() else (labels[sampler.positions], weights)
        sizes = group_sizes(self.n_groups_, *counted)[:STRAY]
        order, grouping = np.argsort(-sizes, kind="stable"), self.grouping_
        rank = np.append(np.argsort(order), STRAY)
        self.labels_ = rank.astype(kind)[labels]
        self.grouping_ = replace(
            grouping, group_of=rank[grouping.group_of], stability=grouping.stability[order]
        )
        self._publish()

    def _describe(
        self, table: Opened, sampler: Sampler, sample: pd.DataFrame, weights: np.ndarray
    ) -> None:
        sizes = group_sizes(self.n_groups_, self.labels_)
        labels, fitted = self.labels_[sampler.positions], self.parts_.fitted
        schema, values = encoded(sample[list(dict.fromkeys(fitted + self.parts_.asked))], weights)
        self.profile_ = GroupProfile.of(schema, values, labels, weights, sizes)
        offered = {*(fitted or schema.names[:1])}  # a target that stands alone sorts its own rows
        telling = [name for name in self.profile_.by_column if name in offered][:RULED_COLUMNS]
        places = sorted(schema.positions(telling))
        inputs = schema.select(places), Columns([values.arrays[j] for j in places])
        self.rules_ = rules_for(*inputs, labels, weights, self.units_)
        self.laws_ = self._law_words(replace(table, frame=sample), labels, weights)
        count = TYPICAL_ROWS if self.n_groups_ <= FEW_GROUPS else 1
        strays = np.flatnonzero(self.labels_ == STRAY)[:EXAMINED_STRAYS]
        self._examples = self._typical(sample, labels, count), self._strays(table, sampler, strays)

    @property
    def n_rows_(self) -> int:
        check_is_fitted(self)
        return int(self.profile_.sizes.sum())

    def _opened(self, X: Any) -> Opened:
        """Where the fit or `X` has no names, columns are known by position."""
        check_is_fitted(self)
        table, named = Opened.of(X), self.schema_.named
        if table.named and named:
            return table
        given = list(table.frame.columns)
        header = pd.DataFrame(columns=given) if table.named else np.empty((0, len(given)))
        validate_data(self, header, skip_check_array=True, reset=False)
        names = dict(zip(given, self.parts_.names, strict=True))
        table = replace(table, frame=table.frame.rename(columns=names), named=named)
        return table.with_numbers(self._numeric)

    def _by_row(self, table: Opened, method: Callable[[Membership, Block], Any]) -> Any:
        if "target" in (roles := self.parts_.roles):
            return self._by_law(table, method.__name__)
        # A new row need not say whose it is, and its weight has no bearing on its group.
        needed = {
            role: name
            for role, name in roles.items()
            if role != "weights" and (role != "groups" or name in table.frame.columns)
        }
        function = partial(method, Membership(self.mixture_.fit_, self.group_of_))
        X = table.with_gaps(self._idle)
        return _by_row(self.mixture_, X, function, **table.vectors(needed))

    @property
    def _idle(self) -> list[str]:
        """The mixture's columns that it does not read."""
        return [name for name in self.parts_.fitted if name in self.left_out_]

    def _cases(self, X: Any) -> Cases:
        """The mixture, with a table as that was fitted to it."""
        table = self._opened(X)
        vectors = table.fitted_vectors(self.parts_.roles)
        return Cases(self.mixture_, table.with_gaps(self._idle), vectors)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest group, of shape (n,), or -1 for a stray."""
        return self._by_row(self._opened(X), Membership.labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each group, of shape (n, groups), if the row is no stray."""
        return self._by_row(self._opened(X), Membership.probabilities)

    def tail_probability(self, X: Any) -> np.ndarray:
        """The chance that a row's group gives one as unusual, of shape (n,)."""
        return self._by_row(self._opened(X), Membership.tails)

    def profile(self) -> pd.DataFrame:
        """The groups and "all" across, and the columns down, the most telling first.

        The index has the column and the measure: "mean", "median", a level, "zero" and so on.
        Shares run from 0 to 1.
        """
        check_is_fitted(self)
        return self.profile_.frame()

    def typical_rows(self, X: Any, count: int = TYPICAL_ROWS) -> pd.DataFrame:
        """For each group, the `count` rows of `X` nearest its middle, by group and position."""
        check_number("count", count, 1, whole=True)
        table, sampler, sample = _sampled(self._opened(X), fewest=1)
        labels = np.asarray(self._by_row(table, Membership.labels))[sampler.positions]
        return self._typical(sample, labels, count)

    def _typical(self, sample: pd.DataFrame, labels: np.ndarray, count: int) -> pd.DataFrame:
        used = self.columns_ or self.parts_.asked
        return examples.typical(sample, used, labels, self.profile_, count)

    def stray_rows(self, X: Any) -> pd.DataFrame:
        """The strays of `X` by position, oddest first, and the cell that makes each odd.

        It has that cell's ``column`` and ``value``, and what is ``usual`` there in the group to
        which the rest of the row is ``nearest``. Of a target, that is what the group's law expects.
        """
        table = self._opened(X)
        labels = np.asarray(self._by_row(table, Membership.labels))
        return self._strays(table, Sampler(table.frame), np.flatnonzero(labels == STRAY))

    def _strays(self, table: Opened, sampler: Sampler, positions: np.ndarray) -> pd.DataFrame:
        if not len(positions):
            return examples.odd_cells(pd.DataFrame(), [], [], self.profile_)
        strays = replace(table, frame=sampler.take(positions)).with_numbers(self._numeric)
        with hushed():
            tails, blamed, nearest = self._by_row(strays, Membership.oddities)
            # A row alone may look like another group than its subject's.
            if self.parts_.roles.get("groups") in table.frame.columns:
                nearest = np.asarray(self._by_row(table, Membership.nearest))[positions]
            columns = [self.mixture_.schema_.names[j] for j in blamed]
            cells = examples.odd_cells(strays.frame, columns, nearest.tolist(), self.profile_)
            if self._has_amounts() and (target := self.parts_.roles["target"]) in columns:
                by_group = self._by_law(strays, "laws", sees_target=False)
                expected = by_group[np.arange(len(nearest)), nearest]
                cells["usual"] = cells["usual"].mask(cells["column"] == target, expected)
        return cells.iloc[np.argsort(tails, kind="stable")]

    @property
    def _numeric(self) -> list[str]:
        pairs = zip(self.schema_.names, self.schema_.levels, strict=True)
        return [name for name, levels in pairs if not levels and name in self.columns_]

    def summary(self) -> GroupSummary:
        """The verdict, who each group is, the profile, rules and strays, and what was chosen."""
        check_is_fitted(self)
        return summarise(self)


def find_groups(
    table: Any, n_groups: int | Iterable[int] | None = None, **settings: Any
) -> GroupFinder:
    """Find the groups in a frame, an array or a file, and return the fitted `GroupFinder`.

    It takes that class's settings, such as `describe`, `exclude` and `target`.
    """
    return GroupFinder(n_groups, **settings).fit(table)


@lazy
def _by_row(
    mixture: BaseMixture,
    X: Any,
    function: Callable[[Block], np.ndarray],
    y: Any = None,
    **vectors: Any,
) -> np.ndarray:
    return mixture._by_row(mixture._rows(X, y, **vectors), function)


def _sampled(table: Opened, fewest: int = 2) -> tuple[Opened, Sampler, pd.DataFrame]:
    """The table with its numbers as numbers, and the rows by which it is screened and profiled."""
    sampler = Sampler(table.frame)
    if sampler.n_rows < fewest:
        raise ValueError("Finding groups takes at least 2 rows, and there is only 1 sample.")
    sample = replace(table, frame=sampler.take(sampler.positions))
    if names := numbers_in_text(sample.frame):
        table, sample = table.with_numbers(names), sample.with_numbers(names)
        sampler.frame = table.frame
    return table, sampler, sample.frame
