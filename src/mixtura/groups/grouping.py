"""What a search for groups asks for, and what it comes back with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixtura.findings import Finding

STRAY = -1  # in place of a group


@dataclass(frozen=True)
class Request:
    n_groups: Sequence[int] | None  # the numbers that may be given, rising; None for any
    seed: int
    advance: Callable[[], None]  # called after each step of the work


@dataclass(frozen=True, eq=False)
class Grouping:
    """How a mixture's components make up groups. It holds no rows."""

    group_of: np.ndarray  # (K,) the largest group is 0; STRAY for a component of a few odd rows
    verdict: str  # "distinct", "overlapping" or "one"
    stability: np.ndarray  # (groups,)
    n_found: int  # differs from the number of groups where the request made it cut or join them
    left_out: dict[str, str]  # columns, and why
    choices: list[str]  # what was chosen and why, in sentences
    findings: list[Finding]
    candidates: pd.DataFrame  # the best kind of mixture for each number of components
