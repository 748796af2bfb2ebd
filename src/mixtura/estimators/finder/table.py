"""The user's table, wherever its rows are, and the part that each of its columns plays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from mixtura import _rules as rules
from mixtura._text import sentence
from mixtura.data.cells import index_of, numbers, open_table, width_of
from mixtura.data.collection import is_dask
from mixtura.data.schema import ColumnList, Schema
from mixtura.estimators.finder.leaks import restating_columns
from mixtura.findings import Setting, Text
from mixtura.io.screening import telltale_columns, text_as_numbers, unfit_columns, unfit_in_sample
from mixtura.io.tables import read_table

WHOLE_CELLS = 2**21  # a larger table is screened and profiled by a sample
SAMPLED_CELLS, FEWEST_SAMPLED = 2**19, 20_000
HEAD_ROWS = 1_000


# The settings that name one column, and the arguments of a mixture's methods that take it.
ARGUMENTS = {
    "target": "y",
    "weights": "sample_weight",
    "groups": "groups",
    "trials": "trials",
    "exposure": "offset",
}
LISTS = "columns", "exclude", "describe"


@dataclass(frozen=True)
class Opened:
    """A frame of pandas or Dask, whose columns are named as a schema would name them."""

    frame: Any
    named: bool
    units: dict[str, str]

    @classmethod
    def of(cls, X: Any) -> "Opened":
        if isinstance(X, str | PathLike):
            X = read_table(X)
        if is_dask(X):
            return cls._of_dask(X)
        X = X.to_frame() if isinstance(X, pd.Series) else X
        names, cells = open_table(X)
        labels = list(names or Schema.numeric(width_of(cells)).names)
        # A wide frame is slow to put together again, so it is kept unless its types have changed.
        if isinstance(X, pd.DataFrame) and not any(isinstance(t, pd.ArrowDtype) for t in X.dtypes):
            frame = X.set_axis(labels, axis=1)
        elif isinstance(cells, np.ndarray):
            frame = pd.DataFrame(cells, columns=labels, copy=False)
        else:
            frame = pd.DataFrame(dict(zip(labels, cells, strict=True)), index_of(X), copy=False)
        frame.attrs = {}  # pandas would copy them at every step
        units = X.attrs.get("units", {}) if isinstance(X, pd.DataFrame) else {}
        return cls(frame.infer_objects(), names is not None, _texts(units))

    @classmethod
    def _of_dask(cls, X: Any) -> "Opened":
        import dask.dataframe as dd

        from mixtura.data.partitioned.pieces import zeros_like

        like = cls.of(zeros_like(X))
        frame = X if isinstance(X, dd.DataFrame) else dd.from_dask_array(X)
        if (names := list(like.frame.columns)) != list(frame.columns):
            frame = frame.rename(columns=dict(zip(frame.columns, names, strict=True)))
        return replace(like, frame=frame, units=_texts(frame._meta.attrs.get("units", {})))

    @property
    def schema(self) -> Schema:
        """Of the names alone."""
        names = tuple(self.frame.columns)
        return Schema(names, (None,) * len(names), self.named)

    def with_numbers(self, names: Iterable[str]) -> "Opened":
        """With any text in these columns read as numbers."""
        frame = self.frame
        for name in names:
            if name in frame.columns and (column := frame[name]).dtype.kind == "O":
                frame = frame.copy(deep=False)
                frame[name] = (
                    column.map_partitions(
                        text_as_numbers, meta=(name, float), enforce_metadata=False
                    )
                    if is_dask(column)
                    else text_as_numbers(column)
                )
        return replace(self, frame=frame)

    def with_gaps(self, names: Iterable[str]) -> Any:
        """All the columns as a model takes them, and these with nothing in them."""
        frame, names = self.frame, list(names)
        if is_dask(frame):
            frame = frame.assign(**dict.fromkeys(names, np.nan))
        elif names:
            gaps = np.broadcast_to(np.nan, (len(frame), len(names)))
            blank = pd.DataFrame(gaps, frame.index, names, copy=False)
            frame = pd.concat([frame.drop(columns=names, errors="ignore"), blank], axis=1)
        return frame if self.named else _numbered(frame[list(self.frame.columns)])

    def select(self, names: list[str]) -> Any:
        """As a model takes them. Columns without names are known by position, so they all stay."""
        return self.frame[names] if self.named else _numbered(self.frame)

    def vectors(self, roles: dict[str, str]) -> dict[str, Any]:
        """The columns that go beside X, keyed like the arguments of a mixture's methods."""
        for role, name in roles.items():
            if name not in self.frame.columns:
                problem = f"The table has no column {name!r}, which the fit had for "
                raise ValueError(Text(problem, Setting(role), ". Add it."))
        vectors = {ARGUMENTS[role]: self.frame[name] for role, name in roles.items()}
        if (exposure := vectors.get("offset")) is not None:
            vectors["offset"] = (
                exposure.map_partitions(_log, meta=(f"log({exposure.name})", float))
                if is_dask(exposure)
                else _log(exposure)
            )
        return vectors

    def fitted_vectors(self, roles: dict[str, str]) -> dict[str, Any]:
        """The same for a fit, in which a row without its target has no weight."""
        vectors = self.vectors(roles)
        if (y := vectors.get("y")) is None:
            return vectors
        is_seen = y.notnull()
        if is_seen.all().compute() if is_dask(y) else is_seen.all():
            return vectors
        [some] = y.dropna().head(1, **({"npartitions": -1} if is_dask(y) else {}))
        weights = is_seen * vectors.get("sample_weight", 1.0)
        return vectors | {"y": y.where(is_seen, some), "sample_weight": weights}


def _numbered(frame: Any) -> Any:
    return frame.rename(columns={name: j for j, name in enumerate(frame.columns)})


def _texts(units: Any) -> dict[str, str]:
    return {str(name): str(unit) for name, unit in units.items()} if type(units) is dict else {}


@np.errstate(divide="ignore")  # the model refuses what is not finite, and names the row
def _log(exposure: pd.Series) -> pd.Series:
    values = np.maximum(numbers(exposure, f"column {exposure.name!r}"), 0)
    return pd.Series(np.log(values), exposure.index, name=f"log({exposure.name})")


class Sampler:
    """Fetches rows by position, so that a table gives the same ones however it is partitioned."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        lengths = frame.map_partitions(len).compute() if is_dask(frame) else [len(frame)]
        self.starts = np.cumsum([0, *lengths])
        n_rows, size = int(self.starts[-1]), max(FEWEST_SAMPLED, SAMPLED_CELLS // frame.shape[1])
        if not n_rows:
            raise ValueError("The table is empty: none of its partitions has a row.")
        size = n_rows if n_rows * frame.shape[1] <= WHOLE_CELLS else size
        drawn = np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False)
        self.n_rows, self.positions = n_rows, np.sort(drawn)

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        """The rows at these rising positions, which become the index."""
        if not is_dask(self.frame):
            whole = len(positions) == self.n_rows
            return (self.frame if whole else self.frame.iloc[positions]).set_axis(positions)
        parts = np.split(positions, np.searchsorted(positions, self.starts[1:-1]))
        local = _Local([part - start for part, start in zip(parts, self.starts, strict=False)])
        taken = self.frame.map_partitions(local, meta=self.frame, enforce_metadata=False)
        return Opened.of(taken.compute().set_axis(positions)).frame

    def unfit(self, sample: pd.DataFrame) -> dict[str, str]:
        if len(sample) == self.n_rows:
            return unfit_columns(sample)
        return unfit_in_sample(self.take(np.arange(min(HEAD_ROWS, len(sample)))), sample)


@dataclass(frozen=True)
class _Local:
    rows: list[np.ndarray]  # of each partition

    def __call__(self, partition: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
        return partition.iloc[self.rows[partition_info["number"]]]


@dataclass(frozen=True)
class ColumnParts:
    """What each column is for."""

    names: tuple[str, ...]  # of all the columns
    roles: dict[str, str]  # by setting
    fitted: list[str]
    described: list[str]
    left_out: dict[str, str]  # unasked, each with a reason that can follow "because"

    @classmethod
    def of(
        cls, settings: dict[str, Any], schema: Schema, sampler: Sampler, sample: pd.DataFrame
    ) -> "ColumnParts":
        named = {
            setting: [schema.names[j] for j in schema.positions(_listed(given, schema), setting)]
            for setting in (*ARGUMENTS, *LISTS)
            if (given := settings[setting]) is not None
        }
        _check_named(named, schema)
        roles = {role: named[role][0] for role in ARGUMENTS if role in named}
        taken = {name for names in named.values() for name in names}
        rest = sample[[] if "columns" in named else [n for n in schema.names if n not in taken]]
        left_out = sampler.unfit(rest) if rest.shape[1] else {}
        if "trials" in roles:
            left_out |= telltale_columns(rest, sample[roles["target"]], sample[roles["trials"]])
        if "target" in roles:
            kept = rest.drop(columns=list(left_out))
            left_out = restating_columns(kept, sample[roles["target"]]) | left_out
        fitted = named.get("columns", [name for name in rest if name not in left_out])
        if not fitted and "target" not in roles:
            reasons = "".join(
                f" In {schema.label(schema.names.index(name))}, {why}."
                for name, why in list(left_out.items())[:3]
            )
            advice = Text(" Name some in ", Setting("columns"), " to use them all the same.")
            raise ValueError(Text("No column is left to find groups in.", reasons, advice))
        return cls(schema.names, roles, fitted, named.get("describe", []), left_out)

    @property
    def asked(self) -> list[str]:
        """The columns that every group's sentence tells of."""
        target = [name for role, name in self.roles.items() if role == "target"]
        return list(dict.fromkeys(target + self.described))

    def verify(self) -> None:
        rules.texts(self, "names fitted described")
        rules.named_texts(self, "roles left_out")
        known = {*self.fitted, *self.described, *self.roles.values()} <= {*self.names}
        rules.require(known and self.roles.keys() <= ARGUMENTS.keys(), "it names unknown columns")


def _listed(given: ColumnList, schema: Schema) -> ColumnList:
    """A column may be called "all"."""
    return [given] if isinstance(given, str) and given in schema.names else given


def _check_named(named: dict[str, list[str]], schema: Schema) -> None:
    for role in ARGUMENTS.keys() & named.keys():
        if len(named[role]) != 1:
            raise ValueError(Text(Setting(role), " takes the name of one column."))
    for role in ("trials", "exposure"):
        if role in named and "target" not in named:
            raise ValueError(Text(Setting(role), " goes with a ", Setting("target"), ". Name one."))
    uses: dict[str, list[str]] = {}
    for setting, names in named.items():
        for name in names:
            uses.setdefault(name, []).append(setting)
    for name, settings in uses.items():
        if len(clash := [each for each in settings if each != "describe"]) < 2:
            clash = settings if "columns" in settings else []
        if len(clash) > 1:
            problem = f"{sentence(schema.label(schema.names.index(name)))} is named by both "
            first, second = map(Setting, clash[:2])
            raise ValueError(Text(problem, first, " and ", second, ". Keep one."))
