"""Writing a file so that it is either complete or untouched."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Destination = str | os.PathLike[str]


@contextmanager
def atomic_write(destination: Destination) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `destination` when the block ends without an error.

    A symbolic link stays a link, and a file that is replaced keeps its permissions. ``"-"`` is
    standard output. That, a pipe or a device cannot be replaced, and is written as the block goes.
    """
    path = Path(destination).expanduser()
    if destination == "-" or path == Path("/dev/stdout"):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        with path.open("ab") as file:
            yield file
    else:
        with _replacing(path) as file:
            yield file


def _is_stream(path: Path) -> bool:
    # These name a descriptor that the shell opened, even where a plain file is behind it.
    if path == Path("/dev/stderr") or path.parent in (Path("/dev/fd"), Path("/proc/self/fd")):
        return True
    return path.exists() and not path.is_file()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".mixtura-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # there is no old file, or the disk knows no permissions
                old = target.stat()
                draft.chmod(stat.S_IMODE(old.st_mode))
                if hasattr(os, "chown"):
                    os.chown(draft, -1, old.st_gid)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename != str(draft):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
