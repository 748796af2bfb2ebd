"""A formula as data, before it has met a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from mixtura import _rules as rules

Column = str | int
Option = float | tuple[float, ...]

COLUMN = "column"  # the function that reads one
CATEGORIES = "C"


@dataclass(frozen=True)
class Part:
    """A function of other parts and of numbers, or else a column by its name or position."""

    function: str
    arguments: tuple["Part | float | Column", ...]
    options: tuple[tuple[str, Option], ...] = ()
    text: str = ""  # as it was written; by default, made of its column's name

    @classmethod
    def column(cls, column: Column) -> "Part":
        return cls(COLUMN, (column,))

    def verify(self) -> None:
        rules.instance(self, "function text", str)
        rules.instance(self, "arguments options", tuple)
        sound = rules.is_list_of(self.arguments, Part | float | str | int) and self.arguments
        rules.require_of(self, "arguments", sound, "are not parts of a formula")

    @property
    def is_column(self) -> bool:
        return self.function == COLUMN

    def walk(self) -> Iterator["Part"]:
        yield self
        for argument in self.arguments:
            if isinstance(argument, Part):
                yield from argument.walk()

    @property
    def columns(self) -> list[Column]:
        found = [part.arguments[0] for part in self.walk() if part.function == COLUMN]
        return list(dict.fromkeys(each for each in found if isinstance(each, str | int)))


@dataclass(frozen=True)
class Formula:
    """An intercept and `terms`, each a product of parts. The left side is the `outcome`."""

    terms: tuple[tuple[Part, ...], ...] = ()
    outcome: Part | None = None

    @classmethod
    def additive(
        cls, columns: Iterable[Column], curved: Mapping[Column, int] | None = None
    ) -> "Formula":
        """A term for each column. Those that are `curved` get natural splines with so many degrees
        of freedom, which go on as straight lines beyond the range of the fit."""
        curved, terms = curved or {}, []
        for column in columns:
            part = Part.column(column)
            if column in curved:
                part = Part("ns", (part,), (("df", float(curved[column])),))
            terms.append((part,))
        return cls(tuple(terms))

    def verify(self) -> None:
        rules.instance(self, "outcome", Part, None)
        sound = rules.is_list_of(self.terms, tuple)
        sound = sound and all(rules.is_list_of(term, Part) for term in self.terms)
        rules.require_of(self, "terms", sound, "are not products of parts")

    @property
    def parts(self) -> list[Part]:
        """Those of the right side."""
        return list(dict.fromkeys(part for term in self.terms for part in term))

    @property
    def columns(self) -> list[Column]:
        """Those that the right side reads."""
        return list(dict.fromkeys(column for part in self.parts for column in part.columns))

    @property
    def categories(self) -> list[Column]:
        """Those of them that it takes for categories, whatever they hold."""
        asked = (part for part in self.parts if part.function == CATEGORIES)
        return [column for part in asked for column in part.columns]
