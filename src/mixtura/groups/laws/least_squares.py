"""Forward selection by weighted least squares, with which terms are chosen before any mixture."""

from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

import numpy as np
from scipy.special import expit

from mixtura.data.quirks import MOST_LEVELS

ROBUST_DF = 4
REWEIGHTINGS = 4
SURE = 5.0  # log-odds beyond which a row says no more

Key = TypeVar("Key", bound=Hashable)


def forward(
    given: np.ndarray,
    offered: Mapping[Key, np.ndarray],
    z: np.ndarray,
    price: float,
    entry: float | Callable[[Key], float],
    room: float,
    weights: np.ndarray | float = 1.0,
) -> list[Key]:
    """Those of the `offered` lines that gain more than `entry`, and `price` for each, in twice the
    log-likelihood, as long as there is `room`."""
    lines = np.vstack([given, *offered.values(), z - z.mean()]) * np.sqrt(weights)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300
    ends = np.cumsum([len(given), *map(len, offered.values())])
    places = {key: slice(*ends[at : at + 2]) for at, key in enumerate(offered)}
    gram, chosen = lines @ lines.T, []

    def explained(own: slice, of: slice) -> np.ndarray:
        block = gram[own, own]
        values, vectors = (block[0], np.ones((1, 1))) if len(block) == 1 else np.linalg.eigh(block)
        new = values > 1e-9
        return (vectors[:, new] / np.sqrt(values[new])).T @ gram[own, of]

    def worth(key: Key) -> float:
        along = explained(places[key], slice(-1, None))
        left = max(1 - (along**2).sum() / gram[-1, -1], 1e-12)
        gain = -spare * np.log(left) - price * len(along)
        gain -= entry(key) if callable(entry) else entry
        # Rounded, so that the last digits, which depend on units, break no tie.
        return round(gain, 5) if 0 < len(along) <= room else -np.inf

    taken, spare = explained(slice(len(given)), slice(None)), len(z) - len(given)
    while places:
        gram -= taken.T @ taken
        gains = {key: worth(key) for key in places} if gram[-1, -1] > 1e-10 else {}
        if not gains or gains[best := max(gains, key=gains.__getitem__)] <= 0:
            break
        chosen.append(best)
        taken = explained(places.pop(best), slice(None))
        room, spare = room - len(taken), spare - len(taken)
    return chosen


def by_chance(n_offers: int) -> float:
    """What the best of so many idle offers would gain."""
    return float(2 + 2 * np.log(max(n_offers, 1)))


def fitted(lines: np.ndarray, z: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    weighted = lines * weights
    return np.linalg.lstsq(weighted @ lines.T, weighted @ z, rcond=1e-12)[0] @ lines


def working(
    lines: np.ndarray, z: np.ndarray, precision: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The values and weights with which least squares on these lines is a logistic regression of
    a z of 0 and 1, and else a Student regression, so that a few far rows choose no term."""
    values, weights = np.unique(z), np.ones(len(z)) * precision
    if np.array_equal(values, [0, 1]):
        linked = 4 * z - 2
        for _ in range(REWEIGHTINGS):
            p = expit(log_odds := fitted(lines, linked, weights).clip(-SURE, SURE))
            linked = log_odds + (z - p) / (weights := p * (1 - p))
        return linked, weights
    for _ in range(REWEIGHTINGS if len(values) > MOST_LEVELS else 0):  # a rare class is not far
        squares = precision * (z - fitted(lines, z, weights)) ** 2
        typical = np.quantile(squares, 0.8) + 0.002 * squares.mean() + 1e-300
        weights = precision / (ROBUST_DF + squares / typical)
    return z, weights
