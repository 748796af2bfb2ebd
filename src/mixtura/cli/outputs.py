"""The files that a command is to write, checked before its work starts."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str]) -> None:
    """Before the long work: each file, keyed by its flag, can be written and is no other file."""
    taken: dict[Path, str] = {}
    for flag, name in outputs.items():
        if name is None:
            continue
        if name == "-":
            raise ValueError(f"{flag} needs the name of a file. The results take standard output.")
        path = Path(os.path.realpath(Path(name).expanduser()))
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise ValueError(f"{flag} needs the name of a file, and {name!r} is a folder.")
        if Path(name).exists() and not Path(name).is_file():
            continue  # a pipe or a device
        if any(_is_same(path, source) for source in inputs):
            raise ValueError(f"{flag} would overwrite {name}, which is read. Choose another name.")
        if taken.setdefault(path, flag) != flag:
            raise ValueError(f"{taken[path]} and {flag} name the same file. Give each its own.")
        if not path.parent.is_dir():
            raise ValueError(f"{flag} cannot write {name}: there is no folder {path.parent}.")
        if not all(os.access(part, os.W_OK) for part in (path.parent, path) if part.exists()):
            raise ValueError(f"{flag} cannot write {name}: permission denied.")


def _is_same(path: Path, source: str) -> bool:
    with suppress(OSError):  # one of them does not exist, or is no file
        read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat()
        return os.path.samestat(path.stat(), read)
    return False
