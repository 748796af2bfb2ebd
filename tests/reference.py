"""Where the tests' data and reference values are."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def table(name):
    """A CSV file of tests/data."""
    return pd.read_csv(DATA / name)


def expected(name):
    """Reference values of tests/data/expected."""
    return json.loads((DATA / "expected" / f"{name}.json").read_text())


def outside(name):
    """The path of a file that cannot be distributed. Skips the test where it is absent."""
    folder = os.environ.get("MIXTURA_REFERENCE_DATA")
    if not folder:
        pytest.skip("MIXTURA_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder) / name
