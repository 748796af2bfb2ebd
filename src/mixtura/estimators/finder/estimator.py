"""`GroupFinder` and `find_groups`."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura._progress import progress
from mixtura._random import Seed, generator
from mixtura._text import counted, listing
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.collection import is_dask
from mixtura.data.dataset import Dataset
from mixtura.data.levels import hushed
from mixtura.data.pooling import pool_rare_levels
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList, Columns, Schema
from mixtura.em.plan import MAX_COMPONENTS, alternatives
from mixtura.estimators.finder import examples, summary
from mixtura.estimators.finder.membership import Membership
from mixtura.estimators.finder.portraits import Portraits
from mixtura.estimators.finder.profile import GroupProfile
from mixtura.estimators.finder.rules import Rule, rules_for
from mixtura.estimators.finder.summary import Group, GroupSummary
from mixtura.estimators.finder.table import ColumnParts, Opened, Sampler
from mixtura.estimators.inputs import learn_columns, take_schema
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.classes import Mixture
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text
from mixtura.groups.clusters import find_clusters
from mixtura.groups.grouping import STRAY, Grouping, Request
from mixtura.groups.stability import STABLE

USUAL_COMPONENTS = 8  # for the size of a block
EXAMINED_STRAYS = 200  # among which the oddest are looked for
TYPICAL_ROWS = 2  # of each group


@dataclass(repr=False, eq=False)
class GroupFinder(ClusterMixin, BaseEstimator):
    """Finds the groups in a table as it is, or says that there are none.

    Identifiers, dates and free text are left out, rare levels are pooled, and gaps are taken as
    they come. New rows need the fitted columns, by name, and may have any others.

    Parameters
    ----------
    n_groups : int or sequence of int, optional
        By default, as many as there are. Asking for more cuts them into segments, and for fewer
        joins them. Of a range, the number nearest to what was found is taken.
    target : str, optional
        Find groups that follow different laws for this column.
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "profile_" in vars(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the groups.

        Parameters
        ----------
        X : frame, Arrow table, array, path or Dask collection
            The whole table, with the columns that the settings name.
        y : ignored
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        counts, table = self._counts(), Opened.of(X)
        sampler = Sampler(table.frame)
        if sampler.n_rows < 2:
            raise ValueError("Finding groups takes at least 2 rows, and there is only 1 sample.")
        sample = sampler.take(sampler.positions)
        self.parts_, self.units_ = (
            ColumnParts.of(self.get_params(), table.schema, sampler, sample),
            table.units,
        )
        seed = int(generator(self.random_state).integers(2**62))
        with progress("Finding groups", None, show=self.verbose) as advance:
            with Workers(self.n_jobs) as workers:
                self.mixture_, self.grouping_ = self._search(
                    table, Request(counts, seed, workers, advance)
                )
            self._publish()
            with hushed():  # a level that only rows of no weight have
                self._describe(table, sampler, sample)
        warn_of(self.diagnostics_)
        return self

    def _counts(self) -> list[int] | None:
        if self.n_groups is None or (isinstance(self.n_groups, str) and self.n_groups == "auto"):
            return None
        counts = alternatives(self.n_groups, MAX_COMPONENTS + 1)
        for count in counts:
            check_number("n_groups", count, 1, MAX_COMPONENTS, whole=True)
        return sorted(set(map(int, counts)))

    def _search(self, table: Opened, request: Request) -> tuple[BaseMixture, Grouping]:
        if "target" in self.parts_.roles:
            raise ValueError(Text("Groups cannot be found with a ", Setting("target"), " yet."))
        mixture = Mixture(random_state=self.random_state, n_jobs=self.n_jobs)
        rows = self._learn(mixture, table)
        with closing(rows):
            blocks = rows.source(request.workers, USUAL_COMPONENTS)
            data = Dataset.scan(mixture.schema_, blocks, rows.labels, allow_nan=True)
            mixture.fit_, grouping = find_clusters(data, request)
        family = mixture.fit_.model.family
        mixture.set_params(family=clone(family), n_components=len(grouping.group_of))
        mixture._publish()
        return mixture, grouping

    def _learn(self, mixture: BaseMixture, table: Opened) -> Rows:
        """Give the mixture its schema, and encode the table for it."""
        vectors, fitted = table.vectors(self.parts_.roles), self.parts_.fitted
        X = pool_rare_levels(table.select(fitted), vectors.get("sample_weight"))
        values = learn_columns(mixture, X, lambda schema: schema.positions(fitted))
        take_schema(mixture, replace(mixture.schema_, by_name=table.named))
        return Rows.of(values, **vectors)

    def _publish(self) -> None:
        """``parts_``, ``mixture_`` and ``grouping_`` define the groups. The rest follows."""
        grouping, schema = self.grouping_, self.mixture_.schema_
        idle = {name: why for name, why in grouping.left_out.items() if name in self.parts_.fitted}
        self.left_out_ = self.parts_.left_out | idle
        self.n_groups_, self.group_of_ = len(grouping.stability), grouping.group_of
        self.verdict_, self.stability_ = grouping.verdict, grouping.stability
        self.diagnostics_: list[Finding] = list(grouping.findings)
        self.schema_ = schema
        if schema.named:
            self.schema_ = replace(schema.select(schema.positions(self._used)), by_name=True)
            self.feature_names_in_ = np.array(self.parts_.names, dtype=object)
        self.n_features_in_ = len(self.parts_.names)

    def _describe(self, table: Opened, sampler: Sampler, sample: pd.DataFrame) -> None:
        labels = self._by_row(table, Membership.labels)
        self.labels_ = labels.astype(np.int32).compute() if is_dask(labels) else labels
        sizes = np.roll(np.bincount(self.labels_ - STRAY, minlength=self.n_groups_ + 1), STRAY)
        labels, weights = self.labels_[sampler.positions], np.ones(len(sample))
        if name := self.parts_.roles.get("weights"):
            weights = sample[name].to_numpy(float)
        profiled = dict.fromkeys([*self.parts_.fitted, *self._asked])
        shown = _encoded(sample[list(profiled)], weights)
        self.rules_: list[Rule] = rules_for(*_only(self._used, *shown), labels, self.units_)
        self.profile_ = GroupProfile.of(*shown, labels, weights, sizes)
        strays = np.flatnonzero(self.labels_ == STRAY)[:EXAMINED_STRAYS]
        self._examples = (
            self._typical(sample, labels, TYPICAL_ROWS),
            self._strays(replace(table, frame=sampler.take(strays) if len(strays) else sample[:0])),
        )

    @property
    def n_rows_(self) -> int:
        check_is_fitted(self)
        return int(self.profile_.sizes.sum())

    @property
    def _used(self) -> list[str]:
        """The columns from which the groups were found."""
        return [name for name in self.parts_.fitted if name not in self.left_out_]

    @property
    def _asked(self) -> list[str]:
        """The columns that every group's sentence tells of."""
        target = self.parts_.roles.get("target")
        return list(dict.fromkeys([*([] if target is None else [target]), *self.parts_.described]))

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
        return replace(table, frame=table.frame.rename(columns=names), named=named)

    def _by_row(self, table: Opened, method: Callable[[Membership, Block], np.ndarray]) -> Any:
        roles = self.parts_.roles
        # A new row need not say whose it is, and its weight has no bearing on its group.
        needed = {
            role: name
            for role, name in roles.items()
            if role != "weights" and (role != "groups" or name in table.frame.columns)
        }
        function = partial(method, Membership(self.mixture_.fit_, self.group_of_))
        idle = dict.fromkeys({*self.parts_.fitted} - {*self._used}, np.nan)  # and so not needed
        frame = table.frame.assign(**idle) if idle else table.frame
        X = replace(table, frame=frame).select(list(frame.columns))
        return _by_row(self.mixture_, X, function, **table.vectors(needed))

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
        sampler = Sampler((table := self._opened(X)).frame)
        sample = sampler.take(sampler.positions)
        labels = np.asarray(self._by_row(table, Membership.labels))[sampler.positions]
        return self._typical(sample, labels, count)

    def stray_rows(self, X: Any) -> pd.DataFrame:
        """The strays of `X` by position, oddest first, and the cell that makes each odd.

        It has that cell's ``column`` and ``value``, and what is ``usual`` in the column.
        """
        sampler = Sampler((table := self._opened(X)).frame)
        strays = np.flatnonzero(np.asarray(self._by_row(table, Membership.labels)) == STRAY)
        return self._strays(replace(table, frame=sampler.take(strays) if len(strays) else None))

    def _typical(self, sample: pd.DataFrame, labels: np.ndarray, count: int) -> pd.DataFrame:
        rows = examples.typical(*_encoded(sample[self._used]), labels, count)
        columns = [name for name in self.profile_.by_column() if name in sample]
        index = pd.MultiIndex.from_arrays(
            [labels[rows], sample.index[rows]], names=["group", "row"]
        )
        return sample[columns].iloc[rows].set_axis(index)

    def _strays(self, strays: Opened) -> pd.DataFrame:
        found = pd.DataFrame(columns=["column", "value", "usual"], dtype=object).rename_axis("row")
        if strays.frame is None or not len(frame := strays.frame):
            return found
        with hushed():
            tails = self._by_row(strays, Membership.tails)
            without = self._by_row(strays, Membership.tails_without)
            x = self._by_row(strays, lambda _, block: block.x.T)
        moments = self.mixture_.fit_.model.family.moments_
        names = np.take(
            self.schema_.names, examples.blamed(without, x, moments.scale, moments.mean)
        )
        cells = [
            (name, _plain(frame[name].iloc[i]), examples.usual(self.profile_, name))
            for i, name in enumerate(names.tolist())
        ]
        found = pd.DataFrame(cells, frame.index.rename("row"), found.columns)
        return found.iloc[np.argsort(tails, kind="stable")]

    def summary(self) -> GroupSummary:
        """The verdict, who each group is, the profile, rules and strays, and what was chosen."""
        check_is_fitted(self)
        profile, grouping, units = self.profile_, self.grouping_, self.units_
        portraits, beneath = Portraits(profile, units, self._asked), self.mixture_.summary()
        groups = [
            Group(
                g,
                name,
                portraits.sentence(g),
                self._law(g),
                int(profile.sizes[g]),
                float(profile.shares[g]),
                float(self.stability_[g]),
                bool(self.stability_[g] >= STABLE),
            )
            for g, name in enumerate(portraits.names())
        ]
        typical, strays = vars(self).get("_examples", (pd.DataFrame(), pd.DataFrame()))
        n_strays = int(profile.sizes[STRAY])
        estimates = dict(beneath.tables)
        return GroupSummary(
            "Groups",
            self._choices(),
            self.diagnostics_,
            estimates | {"Candidates": grouping.candidates},
            beneath.parameters,
            verdict=summary.verdict_of(grouping, self.n_rows_, self.parts_.roles.get("target")),
            trust=summary.trust_in(grouping),
            groups=groups,
            profile=summary.lines_of(profile, units, self._used, self._asked),
            rules=self.rules_,
            n_strays=n_strays,
            typical=typical,
            strays=strays,
            stray_sentences=summary.stray_sentences(strays, units, n_strays),
        )

    def _law(self, group: int) -> str:
        """How the target depends on the other columns in a group."""
        return ""

    def _choices(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, why in self.left_out_.items():
            by_reason.setdefault(why, []).append(repr(name))
        sentences = [
            f"Left out {listing(names)}{', each' * (len(names) > 1) or ','} because {why}."
            for why, names in by_reason.items()
        ]
        used = self.schema_.select(self.schema_.positions(self._used))
        sentences += [*used.notes, *self.grouping_.choices]
        if (n_sampled := self.profile_.n_sampled) < self.n_rows_:
            sentences.append(
                f"The profile and the rules rest on {counted(n_sampled, 'row')}, drawn at random."
            )
        return sentences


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


def _encoded(frame: pd.DataFrame, weights: np.ndarray | None = None) -> tuple[Schema, Columns]:
    schema, values = Schema.learn(pool_rare_levels(frame, weights))
    assert isinstance(values, Columns)
    return schema, values


def _only(names: list[str], schema: Schema, values: Columns) -> tuple[Schema, Columns]:
    places = schema.positions(names)
    return schema.select(places), Columns([values.arrays[j] for j in places])


def _plain(cell: Any) -> float | str:
    return str(cell) if isinstance(cell, str | bool | np.bool_) else float(cell)
