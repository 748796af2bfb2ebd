"""What a model that was fitted on the command line remembers of its table."""

from dataclasses import dataclass, field
from typing import Protocol, cast, runtime_checkable

from mixtura._text import counted


@dataclass(frozen=True)
class Origin:
    """A model holds one as ``origin_``, so that a new table is read the way the first one was."""

    roles: dict[str, str]  # the columns that were the target, trials, offset, groups and weights
    n_trials: int | None  # the trials of every row, where no column held them
    missing: list[str]  # the user's own marks for a missing value
    n_rows: int
    n_rows_without_target: int
    left_out: dict[str, str]  # columns, each with a reason that can follow "because"
    units: dict[str, str] = field(default_factory=dict)  # of the columns that gave one
    decimals: dict[str, str] = field(default_factory=dict)  # the mark, under the file's separator

    @property
    def notes(self) -> list[str]:
        """Sentences on the columns and rows that were left out."""
        notes = [f"Left out column {name!r}, because {why}." for name, why in self.left_out.items()]
        if self.n_rows_without_target:
            rows = counted(self.n_rows_without_target, "row")
            ahead = " 'mixtura predict' forecasts those from their subjects' other rows."
            left_out = f"Left out {rows} with no value in {self.roles['target']!r}."
            notes.append(left_out + ahead * ("groups" in self.roles))
        return notes


@runtime_checkable
class FromTable(Protocol):
    origin_: Origin


def remember(model: object, origin: Origin) -> None:
    cast(FromTable, model).origin_ = origin


def origin_of(model: object) -> Origin | None:
    """None for a model that was fitted in Python."""
    return model.origin_ if isinstance(model, FromTable) else None
