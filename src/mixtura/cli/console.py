"""Standard error: notes, warnings, and a user's mistake as one message."""

import _thread
import io
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import click

from mixtura._text import printable
from mixtura.exceptions import RowError
from mixtura.findings import Setting, Text, message_of, worded

INTERRUPTED = 130  # what a shell reports for Ctrl-C

_said: ContextVar[set[str]] = ContextVar("said")
_place: ContextVar[Callable[[int], str]] = ContextVar("place")


def word(setting: Setting) -> str:
    """A setting as its flag, and a row as its line in the file."""
    from mixtura.cli.wording import as_flag  # it loads pandas

    if setting.name != "row":
        return as_flag(setting)
    place = _place.get(None)
    return place(setting.value) if place else str(setting)


def note(*texts: str) -> None:
    said = _said.get(set())
    for text in (worded(text, word) for text in texts if text):
        if text not in said:
            click.echo(printable(text), err=True)
        said.add(text)


def warn(text: str) -> None:
    note(Text("Warning: ", text))


@contextmanager
def rows_of_file(source: str, place: Callable[[int], str]) -> Iterator[None]:
    """Make whatever is said name its rows as the file numbers them."""
    token = _place.set(place)
    try:
        yield
    except RowError as error:
        raise ValueError(f"{source}: {worded(message_of(error), word)}") from error
    finally:
        _place.reset(token)


@contextmanager
def without_repeats() -> Iterator[None]:
    """For work in chunks, each of which would bring the same notes."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that arrives in a finaliser or a callback, as while a kernel loads."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Let no traceback out for bad input, a file that fails, or Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(message_of(message))
            yield
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        about = "" if error.filename is None else f"{error.filename}: "
        raise click.ClickException(printable(f"{about}{error.strerror or error}.")) from error
    except ValueError as error:
        message = worded(message_of(error), word)
        raise click.ClickException(printable(" ".join(message.splitlines()))) from error
    except MemoryError as error:
        raise click.ClickException("Out of memory. Use fewer rows or columns.") from error
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = hook
