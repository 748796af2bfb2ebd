"""Find the hidden groups in a table and model each one."""

import lazy_loader

from mixtura import _environment  # noqa: F401

__version__ = "0.2.0"

# Names load on first use, from __init__.pyi, so that `mixtura --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
