"""Whether a column only names things, going by its name or by how its cells are written."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd

FEWEST_AMOUNTS = 21  # distinct numbers written as text; fewer may be levels
FEWEST_SURE, FEWEST_LIKELY = 3, 15  # different subjects: fewer are the levels of a category
_JUDGED = 500  # distinct cells, which show whether most are numbers

# These match a `spaced` name. An entity's rows belong together; a thing's need not.
_SUBJECT = "patient|subject|subj|participant|respondent"
_PERSON = f"{_SUBJECT}|person|user|customer|client|student|employee|member|household|account|case"
_ENTITY = (
    f"{_PERSON}|device|individual|pupil|donor|player|speaker|author|family|animal|mouse|rat|chick"
    "|cow|machine"
)
_THING = (
    f"{_PERSON}|device|cust|acct|emp|order|invoice|product|item|article|store|vendor|supplier"
    "|policy|contract|ticket|transaction|session|loan|record|serial|tracking|reference|ref"
)
_TAG = "id|identifier|uuid|guid|no|nr|num|number|code|key|name|#"
_SURE = re.compile(f"id|mrn|[psu]id|{_SUBJECT}|(?:{_ENTITY}) ?(?:{_TAG})|id (?:{_ENTITY})")
_LIKELY = re.compile(
    f"{_ENTITY}|id .*|(?:.* )?(?:id|identifier|uuid|guid|(?:{_ENTITY}) ?(?:{_TAG}))"
)
IDENTIFIER = re.compile(
    rf"^id |\b(id|[gu]?uid|sku|upc|ean|asin|isbn|iban|ssn|mrn|rownames?|unnamed.*|zip ?(code)?"
    rf"|post(al)? ?code|plz|postleitzahl|cep|c[oó]d(e|igo) postal|({_THING}) ?(id|no|nr|num|number"
    r"|code|key|#)|(kunden|artikel|auftrags|rechnungs|personal|konto|klant) ?(nr|nummer))$"
    rf"|^(n[uú]m(éro|ero)?|no|n°|c[oó]d(e|igo)?) (de )?({_THING})e?$"
)
# Such as E17 and 36A. I, l and O are slips for digits, and a small suffix may be a unit.
_LETTERED = re.compile(r"(?![IilOo]\d)[A-Za-z]+-?[\d.]+|\d+-?(?![IO])[A-Za-c]")


def spaced(name: object) -> str:
    """``PassengerId`` as ``passenger id``."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()))


def may_identify(name: str) -> int:
    """How many different values a column of this name needs to mark subjects, or else 0."""
    words = spaced(name)
    return FEWEST_SURE if _SURE.fullmatch(words) else FEWEST_LIKELY * bool(_LIKELY.fullmatch(words))


def names_things(name: str) -> bool:
    """Whether whole numbers under this name, such as ``family`` or ``order no``, are labels."""
    return bool(may_identify(name) or IDENTIFIER.search(spaced(name)))


def written_as(cells: Sequence[str], name: str = "") -> Literal["words", "codes", "amounts"]:
    """What a column's distinct cells are. They are words unless there are many, mostly numbers.

    One 136A among numbers is a slip, unless the name or the like of 007 shows them to be codes.
    """
    if (
        len(cells) < FEWEST_AMOUNTS
        or _are_numbers(cells[:: -(-len(cells) // _JUDGED)]).mean() <= 0.8
    ):
        return "words"
    is_number = _are_numbers(cells := list(cells))
    numbers, strays = list(compress(cells, is_number)), list(compress(cells, ~is_number))
    are_labels = all(map(str.isdecimal, numbers)) and (
        any(number[0] == "0" != number for number in numbers)
        or (any(map(str.isalnum, strays)) and names_things(name))
    )
    n_lettered = len(list(filter(_LETTERED.fullmatch, strays)))
    return "codes" if are_labels or n_lettered > 1 else "amounts"


def _are_numbers(cells: Sequence[str]) -> np.ndarray:
    return pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").notna().to_numpy()
