"""From a path or a stream to the grid of cells that it holds."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

from mixtura._text import printable
from mixtura.io.atomic import expanded, is_stream
from mixtura.io.tables import grid
from mixtura.io.tables.delimited import Dialect, without_footer
from mixtura.io.tables.grid import Grid, Like, Options, TableError, check_size
from mixtura.io.tables.text import as_utf8, name_the_encoding
from mixtura.io.tables.typed import STATISTICAL, read_parquet, read_statistical
from mixtura.io.tables.workbooks import read_workbook

Source = str | os.PathLike[str] | IO[Any]

GZIP, PARQUET, WORKBOOK = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FOREIGN = re.compile(
    rb'%PDF-|\x89PNG|\x93NUMPY|ARROW1|\s*(?:<\?xml|<!doctype|<html|\[?\s*\{\s*")', re.I
)


def name_of(source: Source) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "The file")
    return "Standard input" if source == "-" else printable(name)


@contextmanager
def errors_of(name: str) -> Iterator[None]:
    """Whatever is wrong with a file's content is a `TableError` that starts with its name."""
    try:
        yield
    except TableError as error:
        raise TableError(f"{name}:", *error.args) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"{name}: It is a damaged gzip file ({error}). Copy it again.") from None
    except UnicodeError as error:
        remedy = name_the_encoding("cp1250")
        raise TableError(f"{name}: It is not such text ({error}).", remedy) from None


def read_grid(source: Source, options: Options, like: Like) -> Grid:
    """The content tells the format."""
    path, file = None, getattr(sys.stdin, "buffer", sys.stdin) if source == "-" else source
    if isinstance(file, str | os.PathLike):
        check_size((named := expanded(file).absolute()).stat().st_size)
        with named.open("rb") as opened:  # a stream may not be there to read a second time
            path, data = (None, _read(opened)) if is_stream(named) else (named, opened.read())
    else:
        data = _read(file)
        options = replace(options, encoding="utf-8") if isinstance(file.read(0), str) else options
    if data.startswith(GZIP):
        path, data = None, _gunzipped(data)

    if data.startswith(WORKBOOK):
        return read_workbook(data, options)
    if options.sheet is not None:
        raise TableError("It is not a workbook, so it has no sheets to choose from.")
    if data.startswith(PARQUET) and (data[4:5] == b"\x15" or data.endswith(PARQUET)):
        return read_parquet(data)
    if found := STATISTICAL.match(data):
        coded = [*options.numbers, *(name for name, x in like.levels.items() if x is None)]
        return read_statistical(data, str(found.lastgroup), path, coded)
    if _FOREIGN.match(data):
        raise TableError("It is not CSV, aligned text, a workbook or Parquet. Save it as CSV.")
    text, notes = as_utf8(data, options.encoding)
    text = without_footer(text, options.footer)
    table = Dialect(text, options).read(text, path if text is data else None)
    return replace(table, notes=notes + table.notes)


def _read(file: Any) -> bytes:
    content = io.BytesIO()
    while part := file.read(2**24):
        content.write(part.encode(errors="replace") if isinstance(part, str) else part)
        check_size(content.tell())
    return content.getvalue()


def _gunzipped(data: bytes) -> bytes:
    """A large one is measured before it is kept."""
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        start = file.read(grid.MAX_BYTES // 32)
        if not file.peek(1):
            return start
        check_size(file.seek(grid.MAX_BYTES + 1))
        file.rewind()
        return file.read()
