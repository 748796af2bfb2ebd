"""How much of each group comes back when other rows are drawn and the search starts afresh."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixtura.groups.joining import Border, Group, log_shares, merged

STABLE = 0.8  # the mean of Jaccard's index, as in Hennig (2007)
DISSOLVED = 0.5  # below this not even a valley keeps a group
REPLICATES = 5
SETTLED, RESTARTS = 0.95, 2  # unless every component is so stable, the whole search is repeated
KEPT_SHARE = 0.8  # of a small table's rows, in a replicate


@dataclass(frozen=True)
class Replicates:
    log_joint: np.ndarray  # (K, n) of the mixture that was found
    labels: list[np.ndarray]  # (n,) the same rows' components in each replicate

    def stability(self, groups: list[Group]) -> np.ndarray:
        moves = self._moves(groups)
        kept = np.einsum("rgg->rg", moves)
        return (kept / np.maximum(moves.sum(axis=1) + moves.sum(axis=2) - kept, 1)).mean(axis=0)

    def are_settled(self) -> bool:
        return self.stability([(k,) for k in range(len(self.log_joint))]).min() >= SETTLED

    def steadied(
        self, groups: list[Group], border: Callable[[Group, Group], Border], fewest: int
    ) -> list[Group]:
        """Join each group that does not come back to the one with which it is confused."""
        while len(groups) > fewest:
            stability, moves = self.stability(groups), self._moves(groups).sum(axis=0)
            traffic = (moves + moves.T) * (1 - np.eye(len(groups)))
            shaky = [g for g in np.argsort(stability) if stability[g] < STABLE and traffic[g].any()]
            for g in shaky:
                pair = groups[g], groups[traffic[g].argmax()]
                if stability[g] < DISSOLVED or border(*pair) < Border.VALLEY:
                    groups = merged(groups, pair)
                    break
            else:
                break
        return groups

    def _moves(self, groups: list[Group]) -> np.ndarray:
        """The rows (replicates, groups, groups) that go from each group to each.

        A replicate's component stands for the group that most of its rows are in.
        """
        own, size = log_shares(self.log_joint, groups).argmax(axis=0), len(groups)
        tables = np.zeros((len(self.labels), size, np.max(self.labels) + 1))
        for table, labels in zip(tables, self.labels, strict=True):
            np.add.at(table, (own, labels), 1)
        return tables @ (tables.argmax(axis=1)[..., None] == np.arange(size))


def consensus(answers: list[np.ndarray]) -> tuple[int, np.ndarray]:
    """Of several labellings of the same rows, the one that the others bear out best, and for each
    of its groups the mean of Jaccard's index with its best match in each of them."""

    def matches(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        table = np.zeros((own.max() + 1, other.max() + 1))
        np.add.at(table, (own, other), 1)
        either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
        return (table / np.maximum(either, 1)).max(axis=1)

    borne_out = [
        np.mean([matches(own, other) for other in answers if other is not own], axis=0)
        for own in answers
    ]
    best = int(
        np.argmax([own[labels].mean() for own, labels in zip(borne_out, answers, strict=True)])
    )
    return best, borne_out[best]
