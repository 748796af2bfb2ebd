"""What a user waits for a command: the first time, and every time after."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from reference import ROOT

from benchmarks.harness import Fact, timed

DEMO = ["-m", "mixtura", "fit", "examples/tone.csv", "--target", "tuned"]


def rows() -> Iterator[Fact]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}

        def seconds(arguments: list[str], repeats: int = 3) -> str:
            command = [sys.executable, *arguments]
            time, _ = timed(
                lambda: subprocess.run(
                    command, cwd=ROOT, env=environment, check=True, capture_output=True
                ),
                repeats,
            )
            return f"{time:.2f} s"

        yield Fact(
            "Groups with a target in `tone.csv`, first run",
            f"{seconds(DEMO, repeats=1)}, compiling included",
        )
        imports = seconds(["-c", "import sklearn.mixture"])
        yield Fact(
            "Groups with a target in `tone.csv`, later runs",
            f"{seconds(DEMO)}; importing scikit-learn alone takes {imports}",
        )
        yield Fact("`mixtura --help`", seconds(["-m", "mixtura", "--help"]))
