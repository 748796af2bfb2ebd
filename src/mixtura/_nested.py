"""Parameters and statistics are nested tuples of arrays. These treat one as a whole."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np


def each(function: Callable[..., Any], first: Any, *rest: Any) -> Any:
    """Apply `function` to matching arrays, and keep the nesting."""
    if not isinstance(first, tuple):
        return None if first is None else function(first, *rest)
    if rest:
        parts = [
            function(*matching) if type(matching[0]) is np.ndarray else each(function, *matching)
            for matching in zip(first, *rest, strict=True)
        ]
    else:  # by far the commonest case, and twice as quick like this
        parts = [function(own) if type(own) is np.ndarray else each(function, own) for own in first]
    return tuple.__new__(type(first), parts)  # named or not


def arrays(nest: Any) -> Iterator[np.ndarray]:
    if not isinstance(nest, tuple):
        nest = (nest,)
    for part in nest:
        if isinstance(part, tuple):
            yield from arrays(part)
        elif part is not None:
            yield part


def add(first: Any, second: Any) -> Any:
    """Merge the statistics of two sets of rows."""
    return each(lambda a, b: a + b, first, second)


def take(nest: Any, index: Any) -> Any:
    """Index the leading axis."""
    return each(lambda array: array[index], nest)


def stack(nests: Sequence[Any]) -> Any:
    return each(lambda *parts: np.array(parts), *nests)


def unstack(nest: Any) -> list[Any]:
    """Undo `stack`, with views."""
    if not isinstance(nest, tuple):
        return list(nest)
    return _unstacked(nest, len(next(arrays(nest))))


def _unstacked(nest: Any, count: int) -> Any:
    if not isinstance(nest, tuple) or not nest:
        return nest if isinstance(nest, np.ndarray) else [nest] * count
    parts, kind = [_unstacked(part, count) for part in nest], type(nest)
    return [tuple.__new__(kind, own) for own in zip(*parts, strict=True)]


def join(nests: Sequence[Any]) -> Any:
    """Concatenate along the leading axis."""
    return nests[0] if len(nests) == 1 else each(lambda *parts: np.concatenate(parts), *nests)


def along(values: np.ndarray, array: np.ndarray) -> np.ndarray:
    """`values`, shaped to broadcast along the leading axes of `array`."""
    return values.reshape(values.shape + (1,) * (array.ndim - values.ndim))


def flatten(nest: Any, keep: int = 1) -> np.ndarray:
    """All the values side by side, under the first `keep` axes."""
    parts = [
        a if a.ndim == keep + 1 else a.reshape((*a.shape[:keep], math.prod(a.shape[keep:])))
        for a in arrays(nest)
    ]
    return np.concatenate(parts, axis=-1)


def unflatten(values: np.ndarray, like: Any) -> Any:
    """Undo `flatten`: values (S, size) become arrays (S, ...) shaped like those of `like` (...)."""
    return unflattener(like)(values)


def unflattener(like: Any, start: int = 0) -> Callable[[np.ndarray], Any]:
    """`unflatten` for many calls, of what begins at `start`."""
    if like is None:
        return lambda _: None
    if not isinstance(like, tuple):
        own, shape = (slice(None), slice(start, start + like.size)), like.shape
        return lambda values: values[own].copy().reshape((len(values), *shape))
    parts, kind = [], type(like)
    for part in like:
        parts.append(unflattener(part, start))
        start += sum(array.size for array in arrays(part))
    return lambda values: tuple.__new__(kind, [part(values) for part in parts])
