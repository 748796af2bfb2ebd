"""Machine code on disk.

Numba's own cache stamps a kernel by its own file alone, so after an upgrade it would run old
pieces that were inlined from other files. It also trusts whatever it reads back.
"""

import hashlib
import inspect
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CHECKSUM = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^(?:from|import) mixtura\._kernels(\.\w+| import \([^)]*|.*)", re.MULTILINE)


class KernelCache(NullCache):
    """A file for each compiled signature, named after all that its code depends on.

    One that is missing, damaged or cannot be written only means compiling again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # not `refresh`, which imports all that compiling needs
        with suppress(OSError, RuntimeError):  # the latter if there is no writable folder
            store = CompileResultCacheImpl(self.function)
            content = self._path(store, sig, target_context.codegen()).read_bytes()
            if _checksum(content[_CHECKSUM:]) == content[:_CHECKSUM]:
                return store.rebuild(target_context, pickle.loads(content[_CHECKSUM:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError, RuntimeError):
            store = CompileResultCacheImpl(self.function)
            if store.check_cachable(cres):
                path, code = self._path(store, sig, cres.codegen), dumps(store.reduce(cres))
                draft = path.with_suffix(f".{uuid4().hex}")  # others may be writing it too
                draft.write_bytes(_checksum(code) + code)
                draft.replace(path)

    def _path(self, store: CompileResultCacheImpl, sig: Any, codegen: Any) -> Path:
        sources = frozenset().union(*map(_sources, _files_of(self.function)))
        config: Any = numba.config
        machine = numba.__version__, config.BOUNDSCHECK, codegen.magic_tuple()
        key = repr((sorted(sources), machine, sig))
        name = f"{store.filename_base}.{_checksum(key.encode()).hex()[:24]}.kernel"
        return Path(store.locator.get_cache_path()) / name


def _files_of(function: Callable[..., Any]) -> set[str]:
    """Where it is written, and where the functions that it closes over are."""
    function = inspect.unwrap(function)
    enclosed = filter(callable, (cell.cell_contents for cell in function.__closure__ or ()))
    return {inspect.getfile(function)}.union(*map(_files_of, enclosed))


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@cache
def _sources(file: str) -> frozenset[bytes]:
    """Checksums of a file, and of all the kernels' files that it imports, directly or not."""
    source = Path(file).read_bytes()
    names = re.findall(r"\w+", " ".join(_IMPORT.findall(source.decode())))
    imported = [str(path) for path in Path(__file__).parent.glob("*.py") if path.stem in names]
    return frozenset({_checksum(source)}).union(*map(_sources, imported))
