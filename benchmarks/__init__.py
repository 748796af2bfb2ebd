"""Times mixtura beside its peers. Run ``python -m benchmarks [SUITE ...]`` on an idle machine."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the published tables
