"""Small helpers for messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# Control characters, and the marks that reorder text, would act on a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """The text with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], str(text))


def listing(items: Iterable[object], most: int = 8) -> str:
    """``a, b and c``, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    """The text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def suggestion(name: str, choices: Iterable[str], *, or_list: bool = True) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    return f"Choose from {listing(map(repr, folded.values()), most=20)}." * or_list
