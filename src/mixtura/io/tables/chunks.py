"""Tables in several Parquet files, or too large to read at once, as a run of small ones."""

import csv
import glob
import gzip
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any

from mixtura.io.atomic import expanded, is_stream
from mixtura.io.tables.cells import EXACT
from mixtura.io.tables.delimited import Dialect, without_footer
from mixtura.io.tables.files import GZIP, PARQUET, WORKBOOK, Source, errors_of, name_of
from mixtura.io.tables.grid import Grid, Like, Options, TableError, check_size
from mixtura.io.tables.table import Table
from mixtura.io.tables.text import WESTERN, as_utf8
from mixtura.io.tables.totals import Earlier
from mixtura.io.tables.typed import STATISTICAL, arrow_errors, arrow_grid, needed

LARGE_BYTES = 2**28  # a table is streamed from here on: reading it at once takes several times that
CHUNK_BYTES = 2**24
GZIP_RATIO = 4  # usual for numbers as text


@dataclass(frozen=True)
class Files:
    """What a path names, where that can be read in chunks."""

    name: str
    options: Options
    paths: list[Path]
    is_parquet: bool
    is_several: bool = False  # a folder or a glob, even one that holds a single file

    @classmethod
    def of(cls, source: Source, options: Options) -> "Files | None":
        """None for standard input, a workbook and the like, and for what does not exist."""
        if not isinstance(source, str | os.PathLike):
            return None
        name, path = name_of(source), expanded(source)
        if path.is_file() and not is_stream(path):
            start = _start(path)
            # UTF-16 has NUL bytes, and a line feed's byte within other characters.
            is_text = b"\0" not in start and not start.startswith((*WORKBOOK, b"\xff"))
            is_parquet = start.startswith(PARQUET + b"\x15")
            can_be_cut = is_parquet or (is_text and not STATISTICAL.match(start))
            return cls(name, options, [path], is_parquet) if can_be_cut else None
        if path.is_dir():
            found = [p for p in path.rglob("*") if not _is_hidden(p.relative_to(path).parts)]
        elif not path.exists() and re.search(r"[*?[]", name):
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [p for p in matches if not _is_hidden([p.name])]
        else:
            return None
        if not (paths := sorted(filter(Path.is_file, found), key=_natural)):
            raise TableError(f"{name}: There is no Parquet file there.")
        for other in (p for p in paths if not _start(p).startswith(PARQUET)):
            raise TableError(
                f"Several files are read together only as Parquet, and {other} is not. "
                "Name a single file, or use a glob such as 'folder/*.parquet'."
            )
        return cls(name, options, paths, is_parquet=True, is_several=True)

    @cached_property
    def n_bytes(self) -> int:
        """About what the table takes in memory."""
        if self.is_parquet:
            return self._dataset.count_rows() * len(self._dataset.schema) * 8
        with self.paths[0].open("rb") as file:
            is_packed, size = file.read(2) == GZIP, file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 4))  # gzip ends in the size, less any multiple of 4 GiB
            return (
                max(size * GZIP_RATIO, int.from_bytes(file.read(), "little")) if is_packed else size
            )

    @property
    def is_large(self) -> bool:
        return self.n_bytes > LARGE_BYTES

    def joined(self) -> Grid:
        """The Parquet files as one grid."""
        check_size(self.n_bytes)
        with arrow_errors():
            return arrow_grid(self._dataset.to_table(), 0, self._place)

    def chunks(self, like: Like) -> Iterator[Table]:
        """Each is read like those before it, and numbers its rows as the file does."""
        earlier = Earlier()
        with errors_of(self.name):
            for grid in self._parquet_grids() if self.is_parquet else self._text_grids():
                table = Table(self.name, grid, self.options, like, earlier)
                if not self.is_parquet:
                    like = replace(
                        like, levels=_levels(table, like), units=table.units | like.units
                    )
                    # A later chunk may have fractions, and the first fixes the types of an output.
                    is_exact = (table.frame.select_dtypes("integer").abs() < EXACT).all()
                    table.frame = table.frame.astype(dict.fromkeys(is_exact.index[is_exact], float))
                yield table

    @cached_property
    def _dataset(self) -> Any:
        """Folders named like ``year=2024`` add a column."""
        arrow, ds = needed("pyarrow", "parquet"), needed("pyarrow.dataset", "parquet")
        schemas = []
        for path in self.paths:
            with arrow_errors(f"{path}:"):
                schemas.append(ds.dataset(path).schema)
            if differing := set(schemas[-1].names) ^ set(schemas[0].names):
                raise TableError(
                    f"Only one of {self.paths[0]} and {path} has the column {min(differing)!r}. "
                    "Every file must have the same columns."
                )
        base = expanded(self.name)
        hive = {"partitioning": "hive", "partition_base_dir": str(base)} if base.is_dir() else {}
        names = list(map(str, self.paths))
        keys = [key for key in ds.dataset(names, **hive).schema if key.name not in schemas[0].names]
        try:
            schema = arrow.unify_schemas(
                [*schemas, arrow.schema(keys)], promote_options="permissive"
            )
        except arrow.ArrowException as error:
            raise TableError(f"The files' types differ ({error}).") from None
        return ds.dataset(names, schema, **hive)

    def _place(self, number: int) -> str:
        ends = [0, *accumulate(file.count_rows() for file in self._dataset.get_fragments())]
        k = bisect_left(ends, number) - 1
        return f"row {number - ends[k]}" + f" of {self.paths[k].name}" * self.is_several

    def _parquet_grids(self) -> Iterator[Grid]:
        schema, done = self._dataset.schema, 0
        size = max(1, CHUNK_BYTES // (8 * len(schema)))
        with arrow_errors():
            for file in self._dataset.get_fragments():
                for group in file.split_by_row_group():  # or else Arrow reads far ahead
                    for batch in filter(len, group.to_batches(schema=schema, batch_size=size)):
                        yield arrow_grid(batch, done, self._place)
                        done += len(batch)
        if not done:
            raise TableError("It has no rows of data.")

    def _text_grids(self) -> Iterator[Grid]:
        # Latin-1 leaves each byte as it is, and a text file knows every kind of line end.
        with _opener(self.paths[0])(self.paths[0], "rt", encoding="latin-1", newline="") as file:
            dialect, done, lines = None, 0, file.readlines(CHUNK_BYTES)
            encoding = self.options.encoding
            while lines or not done:
                dialect = dialect or Dialect(as_utf8(_bytes(lines), encoding)[0], self.options)
                _finish_record(lines, file, dialect.separator)
                following = file.readlines(CHUNK_BYTES)
                if sum(map(len, following)) < CHUNK_BYTES:  # too short to stand alone
                    lines, following = lines + following, []
                text, guessed = as_utf8(_bytes(lines), encoding)
                encoding = WESTERN if guessed else encoding
                text = without_footer(text, None if following else self.options.footer)
                grid = dialect.read(text, None, done)
                yield replace(grid, notes=guessed + grid.notes)
                done, lines = done + len(lines), following


def _bytes(lines: list[str]) -> bytes:
    return "".join(lines).encode("latin-1")


def _finish_record(lines: list[str], file: IO[str], separator: str) -> None:
    """Add lines from the file for as long as a quoted cell is open."""

    def more() -> Iterator[str]:
        for line in file:
            lines.append(line)
            yield line

    if any('"' in line for line in lines):
        reader = csv.reader(chain(lines[:], more()), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # the chunk's own reading names the line
            next(_ for _ in reader if reader.line_num >= len(lines))


def _levels(table: Table, like: Like) -> dict[str, Any]:
    """The first levels of each column of text, and None for each of numbers."""
    levels = dict(like.levels)
    for name, column in table.frame.drop(columns=list(table.refusals)).items():
        if column.dtype.kind in "if" and column.notna().any():
            levels.setdefault(name, None)
        elif column.dtype.kind == "O" and len(known := levels.get(name) or []) < 2000:
            levels[name] = list(dict.fromkeys([*known, *column.dropna().unique()[:2000]]))
    return levels


def _opener(path: Path) -> Any:
    with path.open("rb") as file:
        return gzip.open if file.read(2) == GZIP else open


def _start(path: Path) -> bytes:
    with errors_of(name_of(path)), _opener(path)(path, "rb") as file:
        return file.read(32)


def _is_hidden(names: Iterable[str]) -> bool:
    """As ``_SUCCESS`` and ``.part-0.crc`` are, which Spark leaves beside its files."""
    return any(name.startswith(("_", ".")) for name in names)


def _natural(path: Path) -> list[Any]:
    """A key by which part.2 comes before part.10."""
    return [int(part) if j % 2 else part for j, part in enumerate(re.split(r"(\d+)", str(path)))]
