"""``mixtura fit`` on Dask: for a large table, or on a cluster."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import counted, printable
from mixtura.cli import console
from mixtura.cli.inputs import (
    ModelInputs,
    as_typed,
    load_table,
    options_of,
    read_inputs,
    tell_of,
    vectors_of,
)
from mixtura.cli.options import FitJob, Parts, ReadingOptions
from mixtura.io.atomic import unwinding
from mixtura.io.screening import unfit_in_sample
from mixtura.io.tables import Like, Table
from mixtura.io.tables.chunks import CHUNK_BYTES, Files
from mixtura.io.tables.grid import MAX_BYTES, TableError

SAMPLE_CELLS = 2**20  # from which the columns and the model are chosen, and a report is drawn
NULL_KEY = "=__HIVE_DEFAULT_PARTITION__"  # a folder of rows with no key, which Dask cannot read
CONNECT_SECONDS, WORKER_SECONDS = 5, 30


@dataclass(frozen=True, eq=False)
class FitSource:
    """A table that is ready to be fitted."""

    table: Table  # all its rows, or a sample where it is streamed
    frame: Any  # all its rows, in pandas or in Dask
    refusals: Mapping[str, TableError]  # the columns that could not be read
    files: Files | None = None  # where it is streamed
    head: Table | None = None  # and then its first chunk

    @property
    def is_streamed(self) -> bool:
        return self.files is not None

    @property
    def whole(self) -> Table | None:
        """`table`, if it has all the rows."""
        return None if self.is_streamed else self.table

    @property
    def name(self) -> str:
        """Of `table`."""
        sample = f" (a sample of {counted(len(self.table.frame), 'row')})"
        return self.table.name + sample * self.is_streamed

    def check(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name in self.refusals:
                raise self.refusals[name]

    def place(self, row: int) -> str:
        return _place(self.files, None, row) if self.files else self.table.place(row)


@contextmanager
def opened(job: FitJob) -> Iterator[FitSource]:
    reading, kind, scheduler = job.reading, job.flags.model, job.run.scheduler
    files = Files.of(reading.table, options_of(reading))
    has_dask = bool(find_spec("dask") and find_spec("distributed"))
    obstacle = "" if has_dask else "That needs Dask: pip install 'mixtura[dask]'."
    if kind and not kind.streams:
        obstacle = "Trees and committees cannot: they sort whole columns in memory. Use a sample."
    if scheduler and obstacle:
        raise ValueError(f"--scheduler fits on a cluster. {obstacle}")
    if files and obstacle and files.n_bytes > _room():
        size = f"about {files.n_bytes / 1e9:.1f} GB"
        raise ValueError(f"{reading.table} holds {size}, so it must be streamed. {obstacle}")
    with ExitStack() as exits:
        if scheduler:
            exits.enter_context(_connected(scheduler))
        if files and files.is_large and not obstacle:
            with console.without_repeats():
                streamed = _streamed(files, reading, exits, shared=bool(scheduler))
            yield streamed
        else:
            table = load_table(reading)
            table.frame.attrs["units"] = table.units
            frame = _partitioned(table.frame) if scheduler else table.frame
            yield FitSource(table, frame, table.refusals)


def _room() -> int:
    """The largest table to read at once, which takes several times its size."""
    if not hasattr(os, "sysconf"):
        return MAX_BYTES
    return min(MAX_BYTES, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Check the address, such as "
            "tcp://HOST:8786, and that 'dask scheduler' is running there."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            advice = f"Start one with 'dask worker {address}'."
            raise ValueError(f"The scheduler at {address} has no workers. {advice}") from error
        yield


def _partitioned(frame: pd.DataFrame) -> Any:
    """A small table, sent to the cluster from here."""
    import dask.dataframe as dd

    size = max(1, CHUNK_BYTES // (8 * frame.shape[1]))
    return dd.from_pandas(frame, chunksize=size, sort=False)


def _streamed(
    files: Files, reading: ReadingOptions, exits: ExitStack, *, shared: bool
) -> FitSource:
    head = next(files.chunks(Like()))
    tell_of(head)
    console.note(f"{reading.table}: Streaming about {files.n_bytes / 1e9:.2g} GB through Dask.")
    frame, refusals = _as_stored(files, head), dict[str, TableError]()
    if frame is None:
        if shared:
            raise ValueError(
                "Workers read a large table themselves, so it must be Parquet that needs no "
                "reading flags. Convert it, or leave out --scheduler."
            )
        exits.enter_context(unwinding())
        folder = Path(exits.enter_context(TemporaryDirectory(prefix="mixtura-")))
        frame, refusals = _converted(files, folder)

    step = max(1, len(frame) * len(frame.columns) // SAMPLE_CELLS)
    table = copy.copy(head)
    table.name = printable(reading.table)
    thinned = frame.map_partitions(_thinned, step, meta=frame, enforce_metadata=False).compute()
    categories = {
        name: "category" for name, dtype in head.frame.dtypes.items() if dtype == "category"
    }
    table.frame = thinned.reset_index(drop=True).astype(categories)
    return FitSource(table, frame, refusals, files, head)


def inputs_of(
    source: FitSource, reading: ReadingOptions, parts: Parts
) -> tuple[ModelInputs, ModelInputs]:
    """Rows in memory to choose and draw by, and the rows to fit: the same, unless on Dask."""
    table, frame, files = source.table, source.frame, source.files
    if files is None or source.head is None:
        inputs = read_inputs(table, reading, parts)
        return inputs, inputs if frame is table.frame else replace(inputs, X=_partitioned(inputs.X))
    sample = read_inputs(table, reading, parts, partial(unfit_in_sample, source.head.frame))
    roles, columns, n_rows = sample.origin.roles, list(sample.X.columns), len(frame)
    source.check([*roles.values(), *columns, *sample.outcomes])

    y, n_kept = None, n_rows
    if target := roles.get("target"):
        frame = frame[frame[target].notnull()]
        y = frame[target].map_partitions(as_typed, meta=frame[target], enforce_metadata=False)
        n_kept = len(frame[target])
    origin = replace(sample.origin, n_rows=n_kept, n_rows_without_target=n_rows - n_kept)
    whole = replace(
        sample,
        X=frame[columns],
        y=y,
        vectors=vectors_of(frame, roles),
        outcomes={name: frame[name] for name in sample.outcomes},
        origin=origin,
        place=partial(_place, files, target),
    )
    sample = replace(sample, origin=origin, source=source.name, place=lambda _: "one of its rows")
    return sample, whole


def _as_stored(files: Files, head: Table) -> Any:
    """Parquet that Dask reads just as `Table` does; or else None."""
    import dask.dataframe as dd

    options = files.options
    if not files.is_parquet or options.text or options.numbers or options.missing:
        return None
    if any(NULL_KEY in str(path) for path in files.paths):
        return None
    frame = dd.read_parquet([str(path.absolute()) for path in files.paths], index=False)
    names = [name for name in head.frame.columns if name in frame.columns]
    unnamed = [name for name in frame.columns if name.startswith("__")]  # an index that was stored
    if len(names) + len(unnamed) < len(head.frame.columns):
        return None
    # Dask takes a folder such as year=2024 for a category, whatever its value is.
    types = head.frame.dtypes
    keys = [name for name in names if frame.dtypes[name] == "category" != types[name]]
    return frame[names].astype({name: types[name] for name in keys}) if keys else frame[names]


def _converted(files: Files, folder: Path) -> tuple[Any, dict[str, TableError]]:
    """Parsed once, into `folder`. A column that cannot be read is an error only if it is used."""
    import dask.dataframe as dd

    paths: list[Path] = []
    refusals: dict[str, TableError] = {}
    for number, chunk in enumerate(files.chunks(Like())):
        tell_of(chunk)
        refusals = chunk.refusals | refusals
        if number:
            chunk.frame[list(chunk.refusals)] = np.nan
        chunk.frame.attrs["units"] = chunk.units
        paths.append(folder / str(number))
        chunk.frame.to_pickle(paths[-1])
    return dd.from_map(pd.read_pickle, paths, enforce_metadata=False), refusals


def _place(files: Files, target: str | None, row: int) -> str:
    """Where a row stands in its file. Only the rows that have a target are counted."""
    for chunk in files.chunks(Like()):
        kept = np.flatnonzero(chunk.frame[target].notna()) if target else range(len(chunk.rows))
        if row < len(kept):
            return chunk.place(kept[row])
        row -= len(kept)
    raise TableError("The table has changed while it was being read.")


def _thinned(partition: pd.DataFrame, step: int) -> pd.DataFrame:
    """At random, since every tenth row of a table with a period would show one season."""
    return partition[np.random.default_rng(0).random(len(partition)) * step < 1]
