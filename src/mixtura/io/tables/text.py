"""A text file's bytes: their encoding, and what one quick scan tells of their cells."""

import re
from collections.abc import Iterator
from functools import partial

import chardet
import numpy as np

from mixtura.findings import Finding
from mixtura.io.tables.grid import TableError, advice, quoted

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
WESTERN, _CENTRAL = "cp1252", "cp1250"
_OTHERS = "cp1251 koi8-r cp866 cp932 gb18030 big5hkscs cp949 cp874 cp1253 cp1254 cp1255 cp1256"
_ENCODINGS = [*_UNICODE, WESTERN, _CENTRAL, *_OTHERS.split(), "cp1257"]
_BLOCK = 2**17  # bytes scanned at a time, so that they stay in the cache

name_the_encoding = partial(advice, "Save it as CSV UTF-8, or name its encoding, as in", "encoding")


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[Finding]]:
    """The text, and a note where its encoding is a guess."""
    found, notes = encoding or _detect(data), []
    if found != "utf-8":  # which stays as it is, to be read from its file
        data = (text := data.decode(found)).encode()
        if not encoding and found == WESTERN:
            fact = f"It is not Unicode, and was read as Western European text: {_example(text)}."
            notes = [Finding("encoding", f"{fact} Is that misspelt?", name_the_encoding(_CENTRAL))]
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\0", b""), notes  # NUL pads old exports


def _detect(data: bytes) -> str:
    """A table has too few letters to name its code page, but may show that it is not Western."""
    guess = chardet.detect(data, max_bytes=2**22, include_encodings=_ENCODINGS, compat_names=False)
    if (found := guess["encoding"] or "utf-8") in _UNICODE:
        return "utf-8" if found == "ascii" else found
    if data.isascii():  # one control character makes it name a code page
        return "utf-8"
    if found in (WESTERN, _CENTRAL):  # it takes many a Western table for Central European (Genčve)
        return WESTERN
    fact = "It is neither Unicode nor Western European text, so its letters would be misread."
    raise TableError(fact, name_the_encoding(found))


def _example(text: str) -> str:
    """The first word with a letter beyond ASCII."""
    at = found.start() if (found := re.search(r"[^\0-\x7f]", text)) else 0
    before, after = re.split(r"\W", text[max(0, at - 20) : at])[-1], text[at : at + 20]
    return quoted(before + re.split(r'[\0-",;|]', after)[0])


def count(data: memoryview, char: str) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(block == ord(char))) for block in _blocks(data, 0))


def is_padded(data: memoryview, separator: str) -> bool:
    """Whether some cell may start with a space."""
    return data[:1] == b" " or any(
        (_ends_cell(block[:-1], separator) & (block[1:] == ord(" "))).any()
        for block in _blocks(data, 1)
    )


def has_leading_zero(data: memoryview, separator: str) -> bool:
    """Whether some cell may start like 007, and not like a date or a time."""
    for block in _blocks(data, 2):
        found = _ends_cell(block[:-2], separator) & (block[1:-1] == ord("0"))
        found &= block[2:] - np.uint8(ord("0")) < 10
        following = set(block.take(np.flatnonzero(found) + 3, mode="clip").tobytes())
        if following - (set(b"/:-") - {ord(separator)}):
            return True
    return bool(re.match(b"0[0-9]", data[:2]))


def _ends_cell(block: np.ndarray, separator: str) -> np.ndarray:
    """The separator, a line end, a space or a quotation mark."""
    return (block == ord(separator)) | (block <= ord('"'))


def _blocks(data: memoryview, overlap: int) -> Iterator[np.ndarray]:
    codes = np.frombuffer(data, np.uint8)
    return (codes[begin : begin + _BLOCK + overlap] for begin in range(0, len(codes), _BLOCK))
