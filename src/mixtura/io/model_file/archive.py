"""The container: a zip of ``model.json`` and one flat ``.npy`` array for each type of number."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from mixtura._rules import ModelFileError, require

HEAD = "model.json"
DTYPES = (
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)

MAX_BYTES = 8 * 2**30
MAX_HEAD_BYTES = 128 * 2**20
# We write without compression. A file that was zipped again may unpack to this many times its size.
MAX_EXPANSION, FREE_BYTES = 100, 2**20
_LIMITS = (
    f"The limit is {MAX_BYTES // 2**30} GiB, of which {MAX_HEAD_BYTES // 2**20} MiB for settings, "
    "names and labels"
)
NO_MODEL = "It is not a model that mixtura saved"

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, TokenError),  # from the JSON, or an array's header
)


class Contents(NamedTuple):
    head: dict[str, Any]
    pools: dict[str, np.ndarray]  # by the name of their type


def write(file: IO[bytes], contents: Contents) -> None:
    """The same contents give the same bytes."""
    head = json.dumps(contents.head, allow_nan=False, separators=(",", ":")).encode()
    n_bytes = sum(pool.nbytes for pool in contents.pools.values())
    if len(head) > MAX_HEAD_BYTES or len(head) + n_bytes > MAX_BYTES - FREE_BYTES:
        raise ModelFileError(f"This model is too large to save. {_LIMITS}. Use joblib.dump.")
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(zipfile.ZipInfo(HEAD), head)
        for dtype, pool in sorted(contents.pools.items()):
            large = pool.nbytes > 2**30
            with zipped.open(zipfile.ZipInfo(f"{dtype}.npy"), "w", force_zip64=large) as member:
                little = pool.astype(pool.dtype.newbyteorder("<"), copy=False)
                npy.write_array(member, little, version=(1, 0), allow_pickle=False)


def read(file: IO[bytes], check_head: Callable[[dict[str, Any]], None]) -> Contents:
    """`check_head` comes before the arrays, which a later format may hold in another way."""
    require(file.seekable(), "It is a stream. Save it as a file first")
    size = file.seek(0, io.SEEK_END)
    require(size <= MAX_BYTES, f"It is too large. {_LIMITS}")
    file.seek(0)
    start = file.read(2)
    require(size, "It is empty")
    require(start[:1] != b"\x80", "It is a pickle. If you trust it, open it with joblib.load")
    require(start == b"PK", NO_MODEL)
    try:
        with zipfile.ZipFile(file) as zipped:
            members = {member.filename: member for member in zipped.infolist()}
            require(HEAD in members, NO_MODEL)
            _check_sizes(zipped, size)
            with zipped.open(HEAD) as text:
                head = json.loads(text.read(members.pop(HEAD).file_size))
            require(isinstance(head, dict), NO_MODEL)
            check_head(head)
            pools = {
                dtype: _read_pool(zipped, members[f"{dtype}.npy"], dtype)
                for dtype in DTYPES
                if f"{dtype}.npy" in members
            }
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(
            f"It is cut short or damaged ({error!s:.200}). Copy or save it again."
        ) from error
    return Contents(head, pools)


def _check_sizes(zipped: zipfile.ZipFile, size: int) -> None:
    members = zipped.infolist()
    if not all(0 <= member.header_offset < size for member in members):
        raise ValueError("a member lies outside the file")
    # The other methods decompress without bound before they can be stopped.
    methods = {member.compress_type for member in members}
    if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("a member is compressed by an unknown method")
    total = sum(member.file_size for member in members)
    within = total <= MAX_BYTES and zipped.getinfo(HEAD).file_size <= MAX_HEAD_BYTES
    require(within, f"It is too large. {_LIMITS}")
    require(
        total <= FREE_BYTES + MAX_EXPANSION * size,
        f"It is too large: {size:,} bytes would unpack to {total:,}, and the limit is "
        f"{MAX_EXPANSION} times as many. Use the file as it was saved, without compression",
    )


def _read_pool(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, dtype: str) -> np.ndarray:
    """No more is allocated than the zip has declared, whatever the array's header says."""
    expected = np.dtype(dtype).newbyteorder("<")
    with zipped.open(member) as file:
        if npy.read_magic(file) != (1, 0):
            raise ValueError(f"{member.filename} has an unknown header")
        shape, _, declared = npy.read_array_header_1_0(file)
        n_bytes = member.file_size - file.tell()
        if declared != expected or len(shape) != 1 or shape[0] * expected.itemsize != n_bytes:
            raise ValueError(f"the header of {member.filename} does not match its contents")
        raw = np.frombuffer(file.read(n_bytes), np.uint8)
    return raw != 0 if dtype == "bool" else raw.view(expected).astype(dtype, copy=False)
