"""From text to a `Formula`. formulaic expands the terms, and `ast` reads the calls within them.

Both only parse. What they give is walked here, and anything that is not in our lists is refused.
"""

import ast
import re
from collections.abc import Sequence
from typing import Any

from mixtura._text import listing
from mixtura.families.design import MAX_TERMS
from mixtura.families.factors import COMPARISONS, FUNCTIONS, MOST_NESTED
from mixtura.families.formula.parts import CATEGORIES, COLUMN, Formula, Option, Part
from mixtura.findings import Setting, Text

MAX_LENGTH = 10_000
MOST_EXPANDED = 10 * MAX_TERMS  # products that are formed, before equal ones are merged

# Bases, with the options that may follow their argument by position, and those that need a name.
BASES = {
    "poly": (("degree",), ("raw",)),
    "bs": (("df",), ("knots", "degree")),
    "ns": (("df",), ("knots",)),
    "scale": ((), ()),
    CATEGORIES: ((), ()),
}
SYNONYMS = {
    "factor": CATEGORIES,
    "as.factor": CATEGORIES,
    "Q": "I",
    "minimum": "pmin",
    "maximum": "pmax",
}
CONSTANTS = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0", "pi": "3.141592653589793"}
OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_CALLED = sorted({"I", *BASES, *filter(str.isidentifier, FUNCTIONS)}, key=str.lower)
_WORDS = re.compile(
    r"""(?P<quoted>`[^`]*`|'[^']*'|"[^"]*")
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
    |(?P<nesting>%in%)
    |(?P<word>[\w.]+)(?P<role>\s*(?:\(|=(?!=)))?
    |(?P<stray>[^-+*/:^~(),<>=!\[\]\s])""",
    re.VERBOSE,
)
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")
_ALIAS = re.compile(r"\bv(\d+)\b")


def parse(text: str, names: Sequence[str], *, dot: bool = True) -> Formula:
    """`names` are the table's columns. A dot stands for those not on the left, or else for none."""
    if len(text) > MAX_LENGTH:
        raise _refusal(f"has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    left, _, right = (reader := _Reader(names)).with_aliases(text).rpartition("~")
    outcome = reader.part(left) if left.strip() else None
    if outcome and (len(outcome.columns) > 1 or outcome.function in BASES):
        raise _refusal("must have one column on its left, or a function of one, such as log(y).")
    if not right.strip():
        raise _refusal("has no terms. For the intercept alone, write 1.")
    explained = outcome.columns if outcome else []
    if _DOT.search(right):
        others = "+".join(reader.alias(name) for name in names if dot and name not in explained)
        right = _DOT.sub(f"({others or 1})", right)
    terms = sorted(_expand(right, text), key=len)
    formula = Formula(tuple(tuple(map(reader.part, term)) for term in terms), outcome)
    for name in {*explained} & {*formula.columns}:
        raise _refusal(f"has {name!r} on both sides, so it would explain itself.")
    return formula


def _expand(right: str, text: str) -> list[list[str]]:
    """Each term but the intercept, as the code of its factors."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=set())
    try:
        _check_size(parser.get_ast(right))
        terms = [[factor.expr for factor in term.factors] for term in parser.get_terms(right).root]
    except (FormulaicError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise _unreadable(text) from None
    if ["1"] not in terms:
        raise _refusal("removes the intercept, but every component needs one of its own.")
    return [term for term in terms if term != ["1"]]


def _check_size(tree: Any) -> None:
    """A few characters can ask for billions of terms, so count them before they are made."""
    from formulaic.parser.types import ASTNode

    nodes, sizes = [tree], dict[int, float]()
    for node in nodes:
        nodes += node.args if isinstance(node, ASTNode) else []
    for node in reversed(nodes):
        size = 1.0
        if isinstance(node, ASTNode):
            first, *others = (sizes[id(each)] for each in node.args)
            second = sum(others)
            match node.operator.symbol:
                case "*":
                    size = first + second + first * second
                case ":":
                    size = first * second
                case "**":
                    power = str(node.args[1])
                    if not (power.isdecimal() and 0 < int(power) <= 16):
                        raise _refusal("takes only a small whole power outside I(), as in (a+b)^2.")
                    size = first ** int(power)
                case _:
                    size = first + second
        if size > MOST_EXPANDED:
            raise _refusal(f"has too many terms. The limit is {MAX_TERMS:,}.")
        sizes[id(node)] = size


class _Reader:
    """Gives every name an alias, so that a column may be called anything, `class` or `a.b` too."""

    def __init__(self, names: Sequence[str]) -> None:
        self.columns = set(names)
        self.numbers: dict[str, int] = {}
        self.written: list[tuple[str, str]] = []  # each alias's name, and how the formula spells it

    def alias(self, name: str, spelling: str = "") -> str:
        if name not in self.numbers:
            self.numbers[name] = len(self.written)
            self.written.append((name, spelling or name))
        return f"v{self.numbers[name]}"

    def with_aliases(self, text: str) -> str:
        return _WORDS.sub(self._word, text).replace("^", "**").replace("\n", " ")

    def _word(self, match: re.Match[str]) -> str:
        if quoted := match["quoted"]:
            return f" {self.alias(quoted[1:-1], quoted)} "
        if stray := match["stray"]:
            advice = "Write a column with such a name between backticks."
            if stray == "|":
                advice = Text("For rows that share a component, use ", Setting("groups"), ".")
            raise _refusal(f"cannot have {stray!r}. ", advice)
        if not (word := match["word"]) or word == ".":
            return match[0]
        if not (role := (match["role"] or "").strip()):
            return CONSTANTS[word] if word in CONSTANTS.keys() - self.columns else self.alias(word)
        if role == "=":
            return f"{word}="
        word = word.removeprefix("np.").removeprefix("splines.")
        if (word := SYNONYMS.get(word, word)) == "offset":
            raise _refusal("takes no offset. Give it as ", Setting("offset"), ".")
        if word not in (*_CALLED, "c"):
            raise _refusal(f"calls {word!r}, but its functions are only {', '.join(_CALLED)}.")
        return f"{word}("

    def part(self, code: str) -> Part:
        try:
            node = ast.parse(code.strip(), mode="eval").body
            part, text = self._part(node, 0), self._spelled(ast.unparse(node))
        except (SyntaxError, OverflowError, RecursionError, MemoryError):
            raise _unreadable(self._spelled(code)) from None
        if not (isinstance(part, Part) and part.columns):
            raise _refusal(f"has {text}, which reads no column. Write a name between backticks.")
        if part.function == COLUMN:
            return part
        return Part(part.function, part.arguments, part.options, text)

    def _spelled(self, code: str) -> str:
        code = code.replace(" ** ", "**")
        return _ALIAS.sub(lambda match: self.written[int(match[1])][1], code)

    def _part(self, node: ast.expr, depth: int) -> Part | float:
        if depth > MOST_NESTED:
            raise _refusal(f"nests its functions more than {MOST_NESTED} deep.")

        def parts(*nodes: ast.expr) -> tuple[Part | float, ...]:
            return tuple(self._part(each, depth + 1) for each in nodes)

        match node:
            case ast.Name(name) if alias := _ALIAS.fullmatch(name):
                return Part.column(self.written[int(alias[1])][0])
            case ast.Constant(int() | float() as value):
                return float(value)
            case ast.UnaryOp(ast.USub(), operand):
                [own] = parts(operand)
                return -own if isinstance(own, float) else Part("-", (0.0, own))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                chain = [right]  # a + b + c is one sum, however long
                while isinstance(left, ast.BinOp) and type(left.op) is type(op):
                    chain, left = [left.right, *chain], left.left
                return Part(OPERATORS[type(op)], parts(left, *chain))
            case ast.Compare(left, [op], [right]) if OPERATORS.get(type(op)) in COMPARISONS:
                first, second = parts(left, right)
                if (
                    isinstance(second, Part)
                    and second.function == COLUMN
                    and second.columns[0] not in self.columns
                ):
                    return Part(OPERATORS[type(op)], (first, second.columns[0]))  # a level
                return Part(OPERATORS[type(op)], (first, second))
            case ast.Call(ast.Name("I"), [inner], []):
                return self._part(inner, depth)
            case ast.Call(ast.Name(name), [first, *more], keywords) if name in BASES and not depth:
                return Part(name, parts(first), self._options(name, more, keywords))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(arguments) == FUNCTIONS[name].nin:
                    return Part(name, parts(*arguments))
        raise _refusal(
            f"cannot have {self._spelled(ast.unparse(node))}. Within a term it takes columns, "
            "numbers, arithmetic, a comparison and plain functions such as log(x)."
        )

    def _options(
        self, basis: str, more: list[ast.expr], keywords: list[ast.keyword]
    ) -> tuple[tuple[str, Option], ...]:
        by_position, by_name = BASES[basis]
        given = [
            *zip([*by_position, ""], more, strict=False),
            *((k.arg or "", k.value) for k in keywords),
        ]
        options: dict[str, Option] = {}
        for name, node in given:
            if name not in (known := by_position + by_name) or name in options:
                takes = f" and then {listing(known)}, once each" if known else ""
                raise _refusal(f"gives {basis}() too much: it takes one column{takes}.")
            match node:
                case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items, []):
                    options[name] = tuple(self._number(name, item) for item in items)
                case _:
                    options[name] = self._number(name, node)
        return tuple(options.items())

    def _number(self, option: str, node: ast.expr) -> float:
        if not isinstance(value := self._part(node, 1), float):
            raise _refusal(
                f"must give {option} as numbers, not {self._spelled(ast.unparse(node))}."
            )
        return value


def _unreadable(text: str) -> ValueError:
    shown = text.strip() if len(text) < 200 else f"{text[:200]}..."
    return _refusal(f"cannot be read: {shown!r}. An example is 'y ~ a * b + log(`my column`)'.")


def _refusal(*parts: str | Setting) -> ValueError:
    return ValueError(Text("The formula ", *parts))
