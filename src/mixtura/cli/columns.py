"""From the words of a flag to the table's columns."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mixtura._text import listing, suggestion
from mixtura.cli.options import Parts


def find_roles(parts: Parts, names: Sequence[str]) -> dict[str, str]:
    """The column that each of the flags for one column names."""
    if "trials" in parts.roles and parts.n_trials is not None:
        raise ValueError("Give --trials or --n-trials, not both.")
    if {"offset", "exposure"} <= parts.roles.keys():
        raise ValueError("Give --offset or --exposure, not both.")
    return {flag: find_column(text, names, flag) for flag, text in parts.roles.items()}


def find_columns(texts: Iterable[str], names: Sequence[str], flag: str) -> list[str]:
    """Names, positions and ranges of positions, with commas between. A name may hold a comma."""
    found = []
    for text in texts:
        for item in [text] if text in names else map(str.strip, text.split(",")):
            ends = re.fullmatch(r"(\d{1,6})-(\d{1,6})", item)
            if item in names or not ends or int(ends[1]) > int(ends[2]):
                found.append(find_column(item, names, flag))
            else:
                first, last = (_at(int(end), names, flag) for end in ends.groups())
                found += names[first : last + 1]
    return list(dict.fromkeys(found))


def find_column(text: str, names: Sequence[str], flag: str) -> str:
    if text in names:
        return text
    if text.isdecimal():
        return names[_at(int(text), names, flag)]
    raise ValueError(
        f"{_spelled(flag)} names {text!r}, but there is no such column. {suggestion(text, names)}"
    )


def _at(position: int, names: Sequence[str], flag: str) -> int:
    if not 1 <= position <= len(names):
        fixed = f" For {position} trials in every row, use --n-trials." * (flag == "trials")
        raise ValueError(
            f"{_spelled(flag)} names column {position}, but positions run from 1 to "
            f"{len(names)}.{fixed}"
        )
    return position - 1


def means_all(texts: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a flag says "all", and no column has that name."""
    return tuple(texts) == ("all",) and "all" not in names


def check_apart(roles: Mapping[str, str], lists: Mapping[str, list[str]]) -> None:
    """A target among the inputs would explain itself."""
    named = {flag: [name] for flag, name in roles.items()} | dict(lists)
    for name in (name for flag in ("target", "exclude", "outcome") for name in named.get(flag, ())):
        flags = [_spelled(flag) for flag in named if name in named[flag]]
        if len(flags) > 1:
            raise ValueError(f"Column {name!r} is named by {listing(flags)}. Keep one.")


def _spelled(flag: str) -> str:
    return f"--{flag}".replace("_", "-")
