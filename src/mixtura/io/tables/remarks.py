"""Rows that hold only words about the table: a comment, a footnote, or the header again."""

import numpy as np
import pandas as pd

from mixtura.io.tables.cells import REMARK, Form, kind_of


def find_remarks(frame: pd.DataFrame, lines: np.ndarray) -> list[int]:
    """Their positions. A row of data with gaps differs in that its words resemble their column."""
    most, n_filled = min(2, frame.shape[1] // 2), np.zeros(len(frame), np.int32)
    if len(frame) < 3:
        return []
    if most and all(dtype.kind == "O" for dtype in frame.dtypes):
        again = np.flatnonzero(frame.iloc[:, 0] == frame.columns[0])
        if 0 < len(again) < len(frame) and frame.iloc[again].eq(list(frame)).all(axis=None):
            return again.tolist()
    first, last = ([str(frame.iat[i, j]) for j in range(min(frame.shape[1], 12))] for i in (0, -1))
    if frame.dtypes.iloc[0].kind == "O" and kind_of(first[0]) in (Form.NUMBER, Form.DATE):
        is_comment = frame.iloc[:, 0].astype(str).str.startswith("# ", na=False)
        if is_comment.any():
            return np.flatnonzero(is_comment).tolist()
    if REMARK.match(last[0]) and not REMARK.match(first[0]):
        pairs = set(zip(map(kind_of, first), map(kind_of, last), strict=True))
        if (Form.NUMBER, Form.TEXT) in pairs and (Form.NUMBER, Form.NUMBER) not in pairs:
            return [len(frame) - 1]  # it runs on into the columns of numbers
    for _, column in frame.items():
        n_filled += column.notna().to_numpy()
        if n_filled.min() > most:
            return []
    full = np.flatnonzero(n_filled > most)
    sparse = np.flatnonzero((n_filled <= most) & (n_filled > 0))
    if len(full) < 2 or not most:
        return []
    end, leading = full[-1], frame.iloc[sparse].notna().to_numpy().argmax(axis=1)
    is_apart = (lines - lines[end] > np.arange(len(lines)) - end) & (np.diff(lines[full[-2:]]) == 1)
    found = []
    for j in (j for j in set(leading) if frame.dtypes.iloc[j].kind == "O"):
        usual = set(map(str, frame.iloc[full[:1000], j].dropna()))
        holds_words = 2 * [*map(kind_of, usual)].count(Form.TEXT) >= len(usual)
        n_words = max((len(cell.split()) for cell in usual), default=1)
        is_prose = n_words > 5 or any(map(REMARK.match, usual))
        rows = sparse[leading == j]
        for i, cell in zip(rows.tolist(), frame.iloc[rows, j], strict=True):
            if cell in usual or kind_of(cell) != Form.TEXT:
                continue
            is_long = i > end and len(cell.split()) > n_words + 2 and not is_prose
            is_marked = REMARK.match(cell) and not is_prose
            is_odd = (is_long or is_marked or not holds_words) and n_filled[i] == 1
            if is_odd or (i > end and (is_apart[i] or (is_marked and cell.endswith(":")))):
                found.append(i)
    below = min((i for i in found if i > end), default=len(frame))  # a footnote may run on
    return sorted({*found, *range(below, len(frame))})
