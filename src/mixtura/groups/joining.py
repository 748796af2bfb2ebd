"""Which components make up one group."""

from abc import ABC, abstractmethod
from enum import IntEnum
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import logsumexp

from mixtura.groups.growth import Trial

Group = tuple[int, ...]  # of components
NEIGHBOURS = 2  # with which each group is compared
VALLEY = 3.0  # standard errors


class Border(IntEnum):
    """What lies between two groups."""

    NONE = 0  # one population explains them as well
    SLOPE = 1  # two explain them better, though rows shade from one into the other
    VALLEY = 2  # and few rows lie between them
    CHASM = 3  # so few that it needs no other evidence


class Bordering(ABC):
    """Tells the border between any two groups of a trial's components, and remembers it."""

    trial: Trial

    def __call__(self, first: Group, second: Group) -> Border:
        first, second = sorted((first, second))
        if (first, second) not in self._known:
            self._known[first, second] = self._border(first, second)
        return self._known[first, second]

    def pairs(self, groups: list[Group]) -> list[tuple[Group, Group]]:
        return neighbours(self.trial.log_joint, groups)

    def weakest(self, groups: list[Group]) -> Border:
        """Of the borders between neighbours."""
        return min(self(*pair) for pair in self.pairs(groups))

    def joined(self, groups: list[Group]) -> list[Group]:
        """Join neighbours that have no border, for as long as there are any."""
        while pair := self._next_to_join(groups):
            groups = merged(groups, pair)
        return groups

    def _next_to_join(self, groups: list[Group]) -> tuple[Group, Group] | None:
        """The closest pair without a border, unless each is closer still to a third group, and a
        chasm parts just one of them from that. Joined, they would bridge it."""
        closer = {group: dict[Group, bool]() for group in groups}  # and whether beyond a chasm
        for first, second in self.pairs(groups):
            own, other, border = closer[first], closer[second], self(first, second)
            if not border and all(own[third] == other[third] for third in own.keys() & other):
                return first, second
            own[second] = other[first] = border == Border.CHASM
        return None

    def verdict(self, groups: list[Group]) -> str:
        if len(groups) == 1:
            return "one"
        return "distinct" if self.weakest(groups) >= Border.VALLEY else "overlapping"

    @cached_property
    def _known(self) -> dict[tuple[Group, Group], Border]:
        return {}

    @abstractmethod
    def _border(self, first: Group, second: Group) -> Border: ...

    def _units(self, first: Group, second: Group) -> tuple[np.ndarray, np.ndarray]:
        """Those of both groups, and each one's log-odds of being in the first."""
        units = np.flatnonzero(np.isin(self.trial.labels, first + second))
        log_joint = self.trial.log_joint[:, units]
        own, other = (np.logaddexp.reduce(log_joint[list(group)]) for group in (first, second))
        return units, own - other


def confusion(p: np.ndarray) -> float:
    """The rows that would be put in the wrong one of two groups, as a share of the smaller, from
    each one's chance of being in the first. It is 1 if either would get none."""
    if not 0 < (p > 0.5).sum() < len(p):
        return 1.0
    return float(np.minimum(p, 1 - p).sum() / min(p.sum(), (1 - p).sum()))


def log_shares(log_joint: np.ndarray, groups: list[Group]) -> np.ndarray:
    """The log probability (groups, n) that each row belongs to each group."""
    by_group = np.array([np.logaddexp.reduce(log_joint[list(group)]) for group in groups])
    return by_group - np.logaddexp.reduce(log_joint)


def members(log_joint: np.ndarray, groups: list[Group]) -> np.ndarray:
    """Each row's likeliest group (n,)."""
    return log_shares(log_joint, groups).argmax(axis=0)


def log_overlaps(log_joint: np.ndarray, groups: list[Group]) -> np.ndarray:
    """For each pair, the log of the rows that they share, as a part of the smaller one's."""
    shares = log_shares(log_joint, groups)
    sizes = logsumexp(shares, axis=1)
    shared = np.array([logsumexp(np.minimum(own, shares), axis=1) for own in shares])
    np.fill_diagonal(shared, -np.inf)
    return shared - np.minimum(sizes[:, None], sizes)


def neighbours(log_joint: np.ndarray, groups: list[Group]) -> list[tuple[Group, Group]]:
    """Each group with those that it overlaps most, the closest pair first."""
    if len(groups) < 3:
        return list(combinations(groups, 2))
    overlaps = log_overlaps(log_joint, groups)
    near = overlaps >= np.sort(overlaps)[:, -NEIGHBOURS:][:, :1]
    pairs = [pair for pair in combinations(range(len(groups)), 2) if near[pair] or near[pair[::-1]]]
    return [(groups[a], groups[b]) for a, b in sorted(pairs, key=lambda pair: -overlaps[pair])]


def merged(groups: list[Group], pair: tuple[Group, Group]) -> list[Group]:
    return sorted([*(group for group in groups if group not in pair), tuple(sorted(sum(pair, ())))])


def valley_depth(along: np.ndarray) -> float:
    """By how many standard errors the emptiest stretch of a line falls short of both its sides."""
    along = np.sort(along)
    low, high = np.quantile(along, [0.01, 0.99])
    widths = (high - low) / np.array([[5], [7], [10], [14], [20]])
    starts = low - widths + (high - low + widths) * np.linspace(0, 1, 100)
    counts = np.searchsorted(along, starts + widths) - np.searchsorted(along, starts)
    before, after = (np.maximum.accumulate(counts[:, ::way], axis=1)[:, ::way] for way in (1, -1))
    peak = np.minimum(before, after)
    return float(((peak - counts) / np.sqrt(np.maximum(peak + counts, 1))).max())
