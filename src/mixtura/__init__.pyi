from .exceptions import FitWarning as FitWarning
from .exceptions import RowError as RowError

__version__: str
