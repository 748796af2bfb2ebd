"""The files that a command is to write, checked before its work starts."""

import os
import re
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mixtura.io.atomic import expanded, is_stream
from mixtura.io.tables import Options, open_chunks

# The columns that a command adds to a table: those that start the answers, and those that follow.
_ANSWERS = re.compile(
    r"\n(?P<prefix>(?:new_)*)"
    r"(?:prediction|component(?=\n(?P=prefix)membership)|group\n(?P=prefix)group_probability)"
    r"(?:\n(?P=prefix)(?:prediction|low|high|component|log_density|component_label"
    r"|tail_probability|(?:probability|membership|mean|gate)_.*))*\Z"
)
_IMPUTED = re.compile(r"\ncells_imputed\Z")
_SIGNATURE = b"Made with mixtura"


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str], *, force: bool) -> None:
    """Each file, keyed by its flag, can be written, and replaces only what that flag writes."""
    taken: dict[Path, str] = {}
    for flag, name in outputs.items():
        if name is None:
            continue
        if name == "-":
            raise ValueError(f"{flag} needs the name of a file. The results take standard output.")
        path = Path(os.path.realpath(expanded(name)))
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise ValueError(f"{flag} needs the name of a file, and {name!r} is a folder.")
        if is_stream(expanded(name)):
            continue
        if any(_is_same(path, source) for source in inputs):
            raise ValueError(f"{flag} would overwrite {name}, which is read. Choose another name.")
        if taken.setdefault(path, flag) != flag:
            raise ValueError(f"{taken[path]} and {flag} name the same file. Give each its own.")
        if not path.parent.is_dir():
            raise ValueError(f"{flag} cannot write {name}: there is no folder {path.parent}.")
        if not all(os.access(part, os.W_OK) for part in (path.parent, path) if part.exists()):
            raise ValueError(f"{flag} cannot write {name}: permission denied.")
        kind, is_ours = _KINDS[flag]
        if not force and path.exists() and path.stat().st_size and not is_ours(path):
            raise ValueError(
                f"{flag} would overwrite {name}, which is not {kind} that mixtura wrote. "
                "Choose another name, or add --force."
            )


def _is_same(path: Path, source: str) -> bool:
    with suppress(OSError):  # one of them does not exist, or is no file
        read = os.fstat(sys.stdin.fileno()) if source == "-" else expanded(source).stat()
        return os.path.samestat(path.stat(), read)
    return False


def _is_model(path: Path) -> bool:
    from mixtura.io.model_file.archive import HEAD  # its package loads every model

    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        return HEAD in names and all(name == HEAD or name.endswith(".npy") for name in names)
    return False


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1000))
        return _SIGNATURE in file.read()


def _is_scored_table(path: Path, ours: re.Pattern[str] = _ANSWERS) -> bool:
    """Whether it ends in our columns. One with more beside them has been worked on since."""
    with suppress(OSError, ValueError):
        names = next(open_chunks(path, Options(header=True, skip=0, footer=0))).frame.columns
        return bool(ours.search("\n".join(names)))
    return False


_KINDS: dict[str, tuple[str, Callable[[Path], bool]]] = {
    "--save": ("a model", _is_model),
    "--report": ("a report", _is_report),
    "--output": ("a table of answers", _is_scored_table),
    "--impute": ("an imputed table", partial(_is_scored_table, ours=_IMPUTED)),
}
