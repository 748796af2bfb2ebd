import os
import subprocess
import sys

import joblib
import pytest

COUNT = """
import os, mixtura
os.environ["OMP_NUM_THREADS"] = "1"  # as a local Dask cluster does when it starts
from mixtura._threads import thread_count
print(thread_count(None))
"""


@pytest.mark.parametrize(("share", "expected"), [("1", 1), ("9999", joblib.cpu_count())])
def test_the_share_of_threads_is_the_one_at_import(share, expected):
    environment = os.environ | {"OMP_NUM_THREADS": share}
    assert int(subprocess.check_output([sys.executable, "-c", COUNT], env=environment)) == expected
