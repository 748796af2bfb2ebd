"""What the environment said when mixtura was imported."""

import os

# Read once, as OpenMP does: a local Dask cluster leaves its workers' limit in our environment.
THREAD_SHARE = os.environ.get("OMP_NUM_THREADS", "")
