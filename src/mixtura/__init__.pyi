from .exceptions import FitWarning as FitWarning
from .exceptions import RowError as RowError
from .io.grid import TableError as TableError
from .io.tables import read_table as read_table

__version__: str
