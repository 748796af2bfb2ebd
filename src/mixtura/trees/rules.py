"""A tree in words."""

from collections.abc import Callable, Iterator

import numpy as np

from mixtura._text import printable
from mixtura.data.schema import Schema
from mixtura.trees.tree import Tree


def branches(
    tree: Tree,
    node: int,
    schema: Schema,
    has_missing: np.ndarray,
    digits: int | None,
    at_most: str = "<= ",
) -> tuple[str, str]:
    """What sends a row left at a node, and what sends it right, to follow the column's name."""
    feature, threshold = tree.feature[node], float(tree.threshold[node])
    levels = schema.levels[feature]
    missing_left = bool(tree.missing_go_to_left[node])
    if levels is not None:
        # Name the levels of one side: the other also takes whatever the node never met.
        named = np.flatnonzero(tree.goes_left(node, len(levels)) != missing_left)
        words = "{" + ", ".join(printable(levels[level]) for level in named) + "}"
        sides = [f"in {words}", f"not in {words}"][:: -1 if missing_left else 1]
    elif threshold == np.inf:
        return "is present", "is missing"
    else:
        number = repr(threshold) if digits is None else f"{threshold:.{digits}g}"
        sides = [f"{at_most}{number}", f"> {number}"]
    if has_missing[feature]:
        sides[not missing_left] += " or missing"
    return sides[0], sides[1]


def walk(
    tree: Tree, sides: Callable[[int], tuple[str, str]], max_depth: float
) -> Iterator[tuple[int, list[str], bool]]:
    """Depth first: each node, the conditions that lead to it, and whether the walk ends there."""
    trail: list[str] = []
    waiting = [(0, 0, "")]
    while waiting:
        node, depth, condition = waiting.pop()
        if depth:
            trail[depth - 1 :] = [condition]
        right = int(tree.children_right[node])
        ends = right < 0 or depth >= max_depth
        yield node, trail, ends
        if not ends:
            to_left, to_right = sides(node)
            waiting += [(right, depth + 1, to_right), (node + 1, depth + 1, to_left)]
