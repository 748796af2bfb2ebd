"""One EM pass with many columns or components. Each fit takes seconds, so few are repeated."""

import warnings
from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.suites.passes import gaussian


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # neither side is left to converge
    yield gaussian("1,000 columns", (10_000, 1000, 2, 0.1), 3, more=12, repeats=1)
    yield gaussian("200 columns", (20_000, 200, 4, 0.15), 1, more=20, repeats=1)
    yield gaussian("256 components", (50_000, 4, 256, 5.0), 1, more=30, repeats=1)
