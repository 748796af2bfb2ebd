"""Python values as JSON and pools of numbers, and back again.

None, booleans, whole and finite numbers, strings and lists stand for themselves. Anything else is
a JSON object: a record has a ``kind`` from the registry, and other values have a ``type``.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mixtura._rules import ModelFileError, is_list_of, require
from mixtura.data.levels import Pool
from mixtura.data.schema import Schema
from mixtura.findings import Finding, Setting, Text
from mixtura.io.model_file.archive import DTYPES
from mixtura.io.model_file.from_format_1 import Stored
from mixtura.io.model_file.kinds import KINDS, NAMES

MAX_DEPTH = 40
MAX_RANGE = 100_000
MAX_LABEL_CHARACTERS = 2**26  # NumPy gives every text of an array the width of the longest

Migration = Callable[[Stored], Stored]

COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (
        np.random.MT19937,
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.Philox,
        np.random.SFC64,
    )
}


class Writer:
    """Encodes values, and gathers their arrays and schemas on the way."""

    def __init__(self) -> None:
        self.schemas: list[Any] = []
        self._numbers: dict[int, int] = {}  # of the schemas, which a committee's members share
        self._arrays: dict[str, list[np.ndarray]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)

    def pools(self) -> dict[str, np.ndarray]:
        return {dtype: np.concatenate(arrays) for dtype, arrays in self._arrays.items()}

    def record(self, value: Any) -> dict[str, Any]:
        if type(value) not in NAMES:
            raise _foreign(value)
        name = NAMES[type(value)]
        parts = KINDS[name].take_apart(value)
        return {"kind": name} | {part: self._fields(fields) for part, fields in parts.items()}

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._value(value) for name, value in fields.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case Finding() | Pool():
                return self.record(value)
            case Text() if any(isinstance(part, Setting) for part in value.parts):
                return _typed("text", items=self._value(list(value.parts)))
            case str():
                return str.__str__(value)
            case np.generic() if value.dtype.name in DTYPES:
                return _typed("scalar", dtype=value.dtype.name, value=self._value(value.item()))
            case None | bool() | int():
                return value
            case float():
                return value if math.isfinite(value) else _typed("float", value=repr(value))
            case Schema():
                if id(value) not in self._numbers:
                    self._numbers[id(value)] = len(self.schemas)
                    self.schemas.append(self.record(value))
                return _typed("schema", number=self._numbers[id(value)])
            case list():
                return [self._value(item) for item in value]
            case _ if type(value) in COLLECTIONS.values():
                return _typed(type(value).__name__, items=self._value(list(value)))
            case range():
                return _typed("range", items=[value.start, value.stop, value.step])
            case Mapping():
                return _typed("dict", items=self._value([list(pair) for pair in value.items()]))
            case np.ndarray():
                return self._array(value)
            case pd.DataFrame():
                columns = {name: column.to_numpy() for name, column in value.items()}
                return _typed("frame", columns=self._value(columns))
            case pd.Series():
                return _typed("series", items=self._value([value.to_numpy(), value.index]))
            case pd.Index():
                return _typed("index", values=self._value(value.to_numpy()))
            case np.random.Generator():
                return _typed("generator", state=self._value(value.bit_generator.state))
            case np.random.RandomState():
                return _typed("random_state", state=self._value(value.get_state(legacy=False)))
        return self.record(value)

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        dtype, shape = array.dtype.name, list(array.shape)
        if array.dtype.kind in "OU":
            dtype = "object" if array.dtype.kind == "O" else "str"
            items = self._value(array.ravel().tolist())
            return _typed("labels", dtype=dtype, shape=shape, items=items)
        if array.dtype.kind in "mM":
            return _typed("times", dtype=dtype, ticks=self._array(array.astype(np.int64)))
        if dtype not in DTYPES:
            raise _foreign(array.dtype.type(0))
        # The order in memory decides the order of BLAS's sums, and so the last bit of a prediction.
        order: Any = "F" if np.isfortran(array) else "C"
        start = self._sizes[dtype]
        self._sizes[dtype] += array.size
        self._arrays[dtype].append(np.asarray(array, dtype).ravel(order))
        return _typed("array", dtype=dtype, shape=shape, order=order, start=start)


def _typed(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": name, **fields}


def _foreign(value: Any) -> ModelFileError:
    what = "mixtura's own models and families" if isinstance(value, BaseEstimator) else "plain data"
    return ModelFileError(
        f"A model file holds {what} and no code, so it cannot hold a {type(value).__name__}. "
        "Save this model with joblib.dump, and open only such files as you trust."
    )


class Reader:
    """Decodes values. Each record is checked as it is built, so its parts are already sound."""

    def __init__(
        self, schemas: Any, pools: Mapping[str, np.ndarray], migrations: Sequence[Migration]
    ) -> None:
        self._pools, self._migrations = pools, migrations
        self._unread = {dtype: len(pool) for dtype, pool in pools.items()}
        self._characters_left = MAX_LABEL_CHARACTERS
        self._schemas: list[Schema] = []
        self._schemas = self._value(schemas, 0)
        require(is_list_of(self._schemas, Schema), "its list of schemas holds something else")

    def whole(self, model: Any) -> Any:
        value = self._value(model, 0)
        require(not any(self._unread.values()), "some of its numbers belong to nothing")
        return value

    def _value(self, node: Any, depth: int) -> Any:
        if not isinstance(node, list | dict):
            return node
        require(depth < MAX_DEPTH, f"its values are nested more than {MAX_DEPTH} deep")

        def inner(part: Any) -> Any:
            return self._value(part, depth + 1)

        match node:
            case list():
                return [inner(item) for item in node]
            case {"kind": str(name)}:
                settings, state = (
                    {field: inner(value) for field, value in node.get(part, {}).items()}
                    for part in ("settings", "state")
                )
                return self._record(Stored(name, settings, state))
            case {"type": "text", "items": list(items)}:
                return Text(*inner(items))
            case {"type": "array", "dtype": dtype, "shape": shape, "order": "C" | "F" as order}:
                return self._array(dtype, shape, order, node["start"])
            case {"type": "schema", "number": int(number)} if number >= 0:
                return self._schemas[number]
            case {"type": "scalar", "dtype": dtype, "value": value} if dtype in DTYPES:
                return np.array(inner(value), dtype).reshape(())[()]
            case {"type": "float", "value": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"type": str(name), "items": list(items)} if name in COLLECTIONS:
                return COLLECTIONS[name](inner(items))
            case {"type": "range", "items": [start, stop, step]}:
                require(len(range(start, stop, step)) <= MAX_RANGE, "a range is too long")
                return range(start, stop, step)
            case {"type": "dict", "items": list(items)}:
                return dict(inner(items))
            case {"type": "labels", "dtype": "object" | "str" as dtype, "items": list(items)}:
                return self._labels(inner(items), dtype).reshape(node["shape"])
            case {"type": "times", "dtype": str(dtype), "ticks": ticks} if dtype.startswith(
                ("datetime64[", "timedelta64[")
            ) and dtype.count("]") == 1 == dtype.endswith("]"):
                return inner(ticks).astype(dtype)
            case {"type": "frame", "columns": columns}:
                return _frame(inner(columns))
            case {"type": "series", "items": [values, index]}:
                return pd.Series(_vector(inner(values)), _vector(inner(index).to_numpy()))
            case {"type": "index", "values": values}:
                return pd.Index(_vector(inner(values)))
            case {"type": "generator", "state": state}:
                return np.random.Generator(_bit_generator(inner(state)))
            case {"type": "random_state", "state": state}:
                return _random_state(inner(state))
        raise ModelFileError(f"it holds an unknown value, {node!s:.60}.")

    def _record(self, record: Stored) -> Any:
        for migrate in self._migrations:
            record = migrate(record)
        unknown = f"it holds a {record.kind!r:.60}, which this release does not know"
        require(record.kind in KINDS, unknown)
        return KINDS[record.kind].put_together(record.settings, record.state)

    def _array(self, dtype: str, shape: Any, order: Any, start: Any) -> np.ndarray:
        sound = is_list_of(shape, int) and len(shape) <= 8 and all(0 <= n < 2**32 for n in shape)
        require(sound and type(start) is int, "an array has no proper shape")
        size, pool = math.prod(shape), self._pools[dtype]
        # Arrays together take no more than their pool, so a small file cannot fill the memory.
        self._unread[dtype] -= size
        within = self._unread[dtype] >= 0 and 0 <= start <= len(pool) - size
        require(within, f"an array lies beyond the end of {dtype}.npy")
        return pool[start : start + size].copy().reshape(shape, order=order)

    def _labels(self, items: list[Any], dtype: str) -> np.ndarray:
        if dtype == "object":
            return np.fromiter(items, object, len(items))
        require(is_list_of(items, str), "an array of texts holds something else")
        lengths = [len(item) for item in items]
        self._characters_left -= len(items) * max(lengths, default=0) - sum(lengths)
        require(self._characters_left >= 0, "its labels are too long")
        return np.array(items, dtype=str)


def _vector(value: Any) -> np.ndarray:
    require(type(value) is np.ndarray and value.ndim == 1, "a column is not an array")
    return value


def _frame(columns: Any) -> pd.DataFrame:
    return pd.DataFrame({name: _vector(column) for name, column in columns.items()})


def _bit_generator(state: Any) -> Any:
    # NumPy takes these positions in a generator's buffer on trust.
    within = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    require(within, "a random generator has an impossible state")
    bits = BIT_GENERATORS[state["bit_generator"]](0)
    bits.state = state
    return bits


def _random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator
