"""What a model that was fitted on the command line remembers of its table."""

from dataclasses import dataclass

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

    @property
    def notes(self) -> list[str]:
        """Sentences on the columns and rows that were left out."""
        notes = [f"Left out column {name!r}, because {why}." for name, why in self.left_out.items()]
        if self.n_rows_without_target:
            rows = counted(self.n_rows_without_target, "row")
            notes.append(f"Left out {rows} with no value in {self.roles['target']!r}.")
        return notes
