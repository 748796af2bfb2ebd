"""Commands in processes of their own, as a user runs them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Protocol

from reference import ROOT

from benchmarks.harness import timed

IMPORTS = ["-c", "import sklearn, pandas"]
IMPORTING = "importing scikit-learn and pandas"


class Timer(Protocol):
    def __call__(self, arguments: list[str], repeats: int = 3) -> float: ...


@contextmanager
def timer(*, cold: bool) -> Iterator[Timer]:
    """It gives the seconds that Python takes with some arguments. Cold, it has no kernel yet."""
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache} if cold else dict(os.environ)
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

        def seconds(arguments: list[str], repeats: int = 3) -> float:
            command = [sys.executable, *arguments]
            settings = {"cwd": ROOT, "env": environment, "check": True, "capture_output": True}
            return timed(lambda: subprocess.run(command, **settings), repeats)[0]

        yield seconds


def mixtura(*words: str) -> list[str]:
    return ["-m", "mixtura", *words]
