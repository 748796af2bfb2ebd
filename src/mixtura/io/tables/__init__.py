"""Reading tables from files as people save them, whole or in chunks."""

from mixtura.io.tables.chunks import Files
from mixtura.io.tables.grid import Like, Options, TableError
from mixtura.io.tables.reading import open_chunks, open_table, read_chunks, read_table
from mixtura.io.tables.table import Table

__all__ = [
    "Files",
    "Like",
    "Options",
    "Table",
    "TableError",
    "open_chunks",
    "open_table",
    "read_chunks",
    "read_table",
]
