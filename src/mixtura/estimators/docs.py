"""The parts of docstrings that several estimators have."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def with_shared_doc(**sections: str) -> Callable[[Class], Class]:
    """Fill the named places of a docstring, such as ``{search}``."""

    def fill(estimator: Class) -> Class:
        for name, text in sections.items():
            estimator.__doc__ = (estimator.__doc__ or "").replace(f"{{{name}}}", text)
        return estimator

    return fill
