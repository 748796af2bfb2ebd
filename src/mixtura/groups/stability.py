"""How much of each group comes back when other rows are drawn and the search starts afresh."""

from dataclasses import dataclass

import numpy as np

from mixtura.groups.joining import Border, Bordering, Group, members, merged

STABLE = 0.8  # the mean of Jaccard's index, as in Hennig (2007)
DISSOLVED = 0.5  # below this not even a valley keeps a group
REPLICATES = 5
RESTARTS = 2  # of the whole search
KEPT_SHARE = 0.8  # of a small table's rows, in a replicate


@dataclass(frozen=True)
class Replicates:
    log_joint: np.ndarray  # (K, n) of the mixture that was found
    labels: list[np.ndarray]  # (n,) the same rows' components in each replicate

    def stability(self, groups: list[Group]) -> np.ndarray:
        moves = self._moves(groups)
        kept = np.einsum("rgg->rg", moves)
        return (kept / np.maximum(moves.sum(axis=1) + moves.sum(axis=2) - kept, 1)).mean(axis=0)

    def steadied(self, groups: list[Group], border: Bordering) -> list[Group]:
        """Join each group that does not come back to the one with which it is confused."""
        while len(groups) > 2:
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
        own, size = members(self.log_joint, groups), len(groups)
        shape = size, np.max(self.labels) + 1
        tables = np.array([crossed(own, labels, shape) for labels in self.labels])
        return tables @ (tables.argmax(axis=1)[..., None] == np.arange(size))


def crossed(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The rows that have each pair of labels."""
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
