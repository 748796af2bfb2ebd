"""Find the hidden groups in a table and model each one."""

import os

import lazy_loader

__version__ = "0.2.0"

# Read once, as OpenMP does: a local Dask cluster leaves its workers' limit in our environment.
_THREAD_SHARE = os.environ.get("OMP_NUM_THREADS", "")

# Names load on first use, from __init__.pyi, so that `mixtura --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
