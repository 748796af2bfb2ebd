"""The ways into a table: whole or in chunks, as frames or as `Table`."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mixtura.io.tables.chunks import Files
from mixtura.io.tables.files import Source, errors_of, name_of, read_grid
from mixtura.io.tables.grid import Like, Names, Options, joined
from mixtura.io.tables.table import Table


def read_table(
    source: Source,
    *,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    skip: int | None = None,
    footer: int | None = None,
    text: Names = (),
    numbers: Names = (),
    missing: Names = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, space-aligned, Excel, Parquet, SPSS, Stata or SAS file.

    The format is told from the content. Every option left out is guessed, and where a file could
    be read in two ways, the error names the line, the column, the value and the remedy.

    Parameters
    ----------
    source : path or file object
        ``"-"`` is standard input. The file may be compressed with gzip. A folder or a glob of
        Parquet files is one table.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for aligned columns.
    header : bool, optional
        Whether the first row holds names. Columns without one are ``x1``, ``x2`` and so on.
    decimal : {".", ","}, optional
        The decimal mark. The other may group thousands.
    encoding : str, optional
        Needed for text that is neither Unicode nor Western European.
    sheet : str or int, optional
        A sheet's name, or its position from 1. By default, the first that looks like data.
    skip, footer : int, optional
        How many lines stand above the table, and how many below it that are not blank. With
        ``footer=0``, rows that look like totals or remarks are kept.
    text : str or list of str, optional
        Columns to keep as text, whatever they hold.
    numbers : str or list of str, optional
        Columns that must be numbers, even if written like ``007``.
    missing : str or list of str, optional
        More cells that mean "missing", such as ``"-999"``.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, dates and text. ``attrs["notes"]`` lists what was decided on the way,
        and a guess that may well be wrong is also a warning. ``attrs["units"]`` has the unit of
        each column that gave one.

    Raises
    ------
    TableError
        A ``ValueError``, for a file that is no table, or an ambiguous one.
    """
    options = Options(
        separator, header, decimal, encoding, sheet, skip, footer, text, numbers, missing
    )
    return _checked(open_table(source, options))


def read_chunks(source: Source, **options: Any) -> Iterator[pd.DataFrame]:
    """`read_table` for a table too large for memory: its rows in order, about 16 MB at a time.

    The first chunk settles the layout and what each column holds. A file that is neither text in
    lines of bytes nor Parquet, and a stream, come as one chunk.
    """
    return map(_checked, open_chunks(source, Options(**options)))


def open_table(source: Source, options: Options | None = None, like: Like | None = None) -> Table:
    """A file, or the files of a folder or a glob, in memory."""
    name, options, like = name_of(source), options or Options(), like or Like()
    files = Files.of(source, options)
    with errors_of(name):
        grid = files.joined() if files and files.is_several else read_grid(source, options, like)
        return Table(name, grid, options, like)


def open_chunks(source: Source, options: Options) -> Iterator[Table]:
    files = Files.of(source, options)
    return files.chunks(Like()) if files else iter([open_table(source, options)])


def _checked(table: Table) -> pd.DataFrame:
    table.check()
    for doubt in table.doubts:
        warnings.warn(joined(f"{table.name}:", doubt), stacklevel=3)
    table.frame.attrs |= {"notes": table.notes + table.doubts, "units": table.units}
    return table.frame
