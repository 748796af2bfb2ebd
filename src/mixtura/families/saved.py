"""What a family keeps in a model file, and the checks on it: kernels take its indices on trust."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mixtura import _rules as rules
from mixtura._rules import ANY, require
from mixtura.data.dataset import Moments
from mixtura.data.schema import Schema


class Saved:
    """The part of `Family` that the model file reads.

    Attributes
    ----------
    place : {"density", "regression", "gate"}
        Where it may stand in a model.
    stored : str
        The attributes that `inspect` sets and a file holds, beside those that `bind` sets.
    records : tuple of classes
        The named tuples of its parameters, and of anything else that it stores.
    ranges : mapping
        The lowest and highest value of each parameter that has any.
    """

    place: ClassVar[str] = "density"
    stored: ClassVar[str] = ""
    records: ClassVar[tuple[type, ...]] = ()
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}

    schema_: Schema
    moments_: Moments
    columns_: np.ndarray

    def initial(self, n_components: int) -> Any:
        """Neutral values. A start is these, updated once from starting responsibilities."""
        raise NotImplementedError

    def verify(self) -> None:
        """Check the state that a file gave, and derive the rest."""
        rules.instance(self, "schema_", Schema)
        rules.instance(self, "moments_", Moments)
        rules.moments(self.moments_, len(self.schema_))
        rules.indices(self, "columns_", ANY, below=len(self.schema_))
        rules.require_of(self, "columns_", np.diff(self.columns_) > 0, "is out of order")
        rules.texts(self, "notes_")
        rules.numbers(self, "cancelling_ floor", low=0)

    def verify_params(self, params: Any, n_components: int) -> None:
        """They must be shaped like the initial ones, and lie within their `ranges`."""
        like, name = self.initial(1), type(self).__name__
        require(type(params) is type(like), f"a {name} has the parameters of another family")
        for field, array in like._asdict().items():
            low, high = self.ranges.get(field, (-np.inf, np.inf))
            rules.floats(params, field, n_components, *array.shape[1:], low=low, high=high)

    def verify_uncertainty(self, uncertainty: Any, n_components: int) -> None:
        """What its review of the fit kept."""
        require(uncertainty is None, "its uncertainty is out of place")

    def n_cells(self, n_components: int) -> int:
        """About how many numbers the fitted attributes take, with the columns left out."""
        return n_components * len(self.schema_)


def verify_place(family: Any, place: str, columns: Schema) -> None:
    """It must be a family for this place that was bound to these columns."""
    name = type(family).__name__
    require(isinstance(family, Saved) and family.place == place, f"a {name} is out of place")
    require(vars(family).get("schema_") == columns, f"a {name} is for other columns than its model")
