"""Writing a file so that it is either complete or untouched."""

import errno
import io
import os
import re
import secrets
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Destination = str | os.PathLike[str]


def expanded(name: Destination) -> Path:
    """With ``~`` as the home folder. ``~data.csv`` names no user, and stays as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111, since pathlib raises for it


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or a descriptor that the shell opened."""
    named = re.match("/dev/(std(in|out|err)$|fd/)|/proc/", path.as_posix())
    return bool(named) or (path.exists() and not path.is_file())


@contextmanager
def atomic_write(destination: Destination) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `destination` when the block ends without an error.

    A symbolic link stays a link, and a file that is replaced keeps its permissions. ``"-"`` is
    standard output. That, a pipe or a device cannot be replaced, and is written as the block goes.
    """
    path = expanded(destination)
    if destination != "-" and path != Path("/dev/stdout"):
        with path.open("ab") if is_stream(path) else _replacing(path) as file:
            yield file
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:  # a notebook takes only text
        yield (content := io.BytesIO())
        sys.stdout.write(content.getvalue().decode())


@contextmanager
def unwinding() -> Iterator[None]:
    """A request to terminate first unwinds this block, as Ctrl-C would, and so lets it clean up."""
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    ours = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    ours = [each for each in ours if signal.getsignal(each) == signal.SIG_DFL]
    ours = ours if threading.current_thread() is threading.main_thread() else []
    try:
        for each in ours:
            signal.signal(each, unwind)
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".mixtura-{secrets.token_hex(8)}.tmp")
    with unwinding():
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
