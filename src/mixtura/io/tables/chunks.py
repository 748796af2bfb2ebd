"""Tables in several Parquet files, or too large to read at once, as a run of small ones.

Each chunk goes through `Table`, so it is read just as a file of its own would be. No Dask here.
"""

import codecs
import glob
import gzip
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mixtura._text import printable
from mixtura.io.atomic import expanded
from mixtura.io.tables.cells import EXACT
from mixtura.io.tables.grid import Options, TableError, check_size
from mixtura.io.tables.table import Like, Source, Table

LARGE_BYTES = 2**28  # a table is streamed from here on: reading it at once takes several times that
CHUNK_BYTES = 2**24
GZIP_RATIO = 4  # usual for numbers as text

_GZIP = b"\x1f\x8b"
_NOT_BY_LINE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Files:
    """What a path names, where that can be read in chunks."""

    name: str
    options: Options
    paths: list[Path]
    is_parquet: bool
    is_several: bool  # a folder or a glob, even one that holds a single file

    @classmethod
    def of(cls, source: Source, options: Options) -> "Files | None":
        """None for standard input, a workbook and the like, and for what does not exist."""
        if not isinstance(source, str | os.PathLike):
            return None
        name, path = os.fspath(source), expanded(source)
        if path.is_file() and path.parts[1:2] not in (("dev",), ("proc",)):
            start = _start(path)
            if start.startswith(_NOT_BY_LINE):
                return None
            return cls(name, options, [path], start == b"PAR1\x15", is_several=False)
        if path.is_dir():
            found = [p for p in path.rglob("*") if not _is_hidden(p.relative_to(path).parts)]
        elif not path.exists() and re.search(r"[*?[]", name):
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [p for p in matches if not _is_hidden([p.name])]
        else:
            return None
        paths = sorted(filter(Path.is_file, found), key=_natural)
        if not paths:
            raise TableError(f"{name}: There is no Parquet file there.")
        for other in (p for p in paths if not _start(p).startswith(b"PAR1")):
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
        [path] = self.paths
        return path.stat().st_size * (GZIP_RATIO if _start(path).startswith(_GZIP) else 1)

    @property
    def is_large(self) -> bool:
        return self.n_bytes > LARGE_BYTES

    def chunks(self, like: Like = None) -> Iterator[Table]:
        """Each names its own file, and numbers its rows as that file does."""
        return self._parquet_chunks(like) if self.is_parquet else self._text_chunks(like)

    @cached_property
    def _dataset(self) -> Any:
        """Folders named like ``year=2024`` add a column."""
        try:
            import pyarrow as pa
            import pyarrow.dataset as ds
            import pyarrow.parquet as pq
        except ImportError:
            raise TableError("Parquet needs pyarrow: pip install 'mixtura[parquet]'.") from None
        schemas = []
        for path in self.paths:
            try:
                schemas.append(pq.read_schema(path))
            except pa.ArrowException as error:
                raise TableError(f"{path}: It is a damaged Parquet file ({error}).") from None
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
            schema = pa.unify_schemas([*schemas, pa.schema(keys)], promote_options="permissive")
        except pa.ArrowException as error:
            raise TableError(f"{self.name}: The files' types differ ({error}).") from None
        return ds.dataset(names, schema, **hive)

    def _parquet_chunks(self, like: Like) -> Iterator[Table]:
        schema = self._dataset.schema
        if not self.n_bytes:
            raise TableError(f"{self.name}: It has no rows of data.")
        import pyarrow as pa
        import pyarrow.parquet as pq

        size = max(1, CHUNK_BYTES // (8 * len(schema)))
        for file in self._dataset.get_fragments():
            done = 0
            for group in file.split_by_row_group():  # or else Arrow reads far ahead
                for batch in filter(len, group.to_batches(schema=schema, batch_size=size)):
                    content = _named(b"", file.path)
                    plain = {"compression": "none", "use_dictionary": False}
                    pq.write_table(pa.table(batch), content, **plain)
                    content.seek(0)
                    table = Table(content, self.options, like)
                    table.rows += done
                    done += len(batch)
                    yield table

    def _text_chunks(self, like: Like) -> Iterator[Table]:
        """Each gets the lines above the first row again, and the types of the first chunk."""
        [path], options = self.paths, self.options
        above, skipped = b"", 0
        with (gzip.open if _start(path).startswith(_GZIP) else open)(path, "rb") as file:
            for number, (lines, is_last) in enumerate(_whole_records(file)):
                try:
                    own = options if is_last else replace(options, footer=0)
                    content = _named(above + lines, self.name)
                    table = _Lines.of(Table(content, own, like), skipped)
                except TableError as error:
                    raise _moved(error, skipped) from None
                if number == 0:
                    above = b"".join(lines.splitlines(keepends=True)[: table.rows[0] - 1])
                    options, skipped = _settled(options, table), -above.count(b"\n")
                    like = {**_kinds(table.frame), **(like or {})}
                skipped += lines.count(b"\n")
                yield table


class _Lines(Table):
    """A chunk of text, whose messages count the lines of the chunks before it."""

    skipped: int

    @classmethod
    def of(cls, table: Table, skipped: int) -> "_Lines":
        chunk = cls.__new__(cls)
        vars(chunk).update(vars(table), skipped=skipped)
        chunk.rows += skipped
        # A later chunk may have fractions, and the first fixes the types of a Parquet output.
        numbers = chunk.frame.select_dtypes("integer")
        exact = numbers.columns[(numbers.abs() < EXACT).all()]
        chunk.frame = chunk.frame.astype(dict.fromkeys(exact, float))
        return chunk

    def check(self, columns: Iterable[str] | None = None) -> None:
        try:
            super().check(columns)
        except TableError as error:
            raise _moved(error, self.skipped) from None


class Joined(Table):
    """Chunks of Parquet as one table in memory."""

    def __init__(self, files: Files, like: Like) -> None:
        self.name = printable(files.name)
        check_size(files.n_bytes)
        self._chunks = list(files.chunks(like))
        self.frame = stacked([chunk.frame for chunk in self._chunks])
        first = self._chunks[0]
        self.notes, self.doubts = first.notes, first.doubts
        self.separator, self.decimal = first.separator, first.decimal

    def check(self, columns: Iterable[str] | None = None) -> None:
        names = None if columns is None else list(columns)
        for chunk in self._chunks:
            chunk.check(names)

    def place(self, position: int) -> str:
        return place_among(self._chunks, position, several=True)

    def verbatim(self) -> pd.DataFrame:
        return pd.concat([chunk.verbatim() for chunk in self._chunks], ignore_index=True)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below another. Categories stay categories where the frames' levels differ."""
    kinds = {name: "category" for name, dtype in frames[0].dtypes.items() if dtype == "category"}
    return pd.concat(frames, ignore_index=True).astype(kinds)


def place_among(
    chunks: Iterable[Table], row: int, *, several: bool, target: str | None = None
) -> str:
    """Where a row stands in its file. With a `target`, only the rows that have one are counted."""
    for chunk in chunks:
        frame = chunk.frame
        counted = np.flatnonzero(frame[target].notna()) if target else np.arange(len(frame))
        if row < len(counted):
            return chunk.place(counted[row]) + f" of {Path(chunk.name).name}" * several
        row -= len(counted)
    raise TableError("The table has changed while it was being read.")


def _settled(options: Options, first: Table) -> Options:
    """The options that make later chunks agree with what was guessed of the first."""
    return replace(
        options,
        header=False if first.rows[0] == 1 else options.header,
        decimal="," if first.decimal == "," else options.decimal,
    )


def _kinds(frame: pd.DataFrame) -> dict[str, Any]:
    """For `Table`'s `like`: the levels of each column of text, and None for each of numbers."""
    kinds: dict[str, Any] = {}
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "string":
            kinds[name] = column.dropna().unique().tolist()
        elif column.dtype.kind in "if":
            kinds[name] = None
    return kinds


def _whole_records(file: IO[bytes] | gzip.GzipFile) -> Iterator[tuple[bytes, bool]]:
    """Runs of lines that never end within quotes, and whether each is the last."""

    def read() -> bytes:
        lines = [file.read(CHUNK_BYTES) + file.readline()]
        quotes, extra = lines[0].count(b'"'), 0
        # An inch mark is a quote that never closes, so the search must end somewhere.
        while quotes % 2 and extra < CHUNK_BYTES and (line := file.readline()):
            lines.append(line)
            quotes, extra = quotes + line.count(b'"'), extra + len(line)
        return b"".join(lines)

    current = read()
    while current:
        following = read()
        if len(following) < CHUNK_BYTES:  # too short to stand alone: it may be all footer
            current, following = current + following, b""
        yield current, not following
        current = following


def _moved(error: TableError, lines: int) -> TableError:
    return TableError(re.sub(r"(?<=\b[Ll]ine )\d+", lambda n: str(int(n[0]) + lines), str(error)))


def _named(content: bytes, name: str) -> io.BytesIO:
    file = io.BytesIO(content)
    file.name = name
    return file


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(5)


def _is_hidden(names: Iterable[str]) -> bool:
    """As ``_SUCCESS`` and ``.part-0.crc`` are, which Spark leaves beside its files."""
    return any(name.startswith(("_", ".")) for name in names)


def _natural(path: Path) -> list[Any]:
    """A key by which part.2 comes before part.10."""
    return [int(part) if j % 2 else part for j, part in enumerate(re.split(r"(\d+)", str(path)))]
