"""Standard error: notes, warnings, and a user's mistake as one message."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import click

from mixtura._text import listing, printable
from mixtura.cli.names import CLASS_NAMES, OWN_FLAGS

INTERRUPTED = 130  # what a shell reports for Ctrl-C

_SETTING = re.compile(
    r"""(larger |smaller |positive )?(?<![\w'"-])([a-z_]+)"""
    r"""(?:=('\w+'|"\w+"|\[[^]]*]|[\w.]*\w)|(?![\w'"]))"""
)
_MODEL = re.compile(rf"""(?:(?<=[a-z,;] )|(?<=\. ))({"|".join(CLASS_NAMES)})\b""")


_said: ContextVar[set[str]] = ContextVar("said")


def note(text: str) -> None:
    said = _said.get(set())
    if text not in said:
        click.echo(printable(text), err=True)
    said.add(text)


@contextmanager
def without_repeats() -> Iterator[None]:
    """For work in chunks, each of which would bring the same notes."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def with_flags(text: str, model: Any) -> str:
    """The text, and then the flags for any Python settings and other models that it advises."""
    if model is None:
        return text
    settings, flags = model.get_params(), []
    for advised, name, value in _SETTING.findall(text):
        # A bare name may be a plain word, as "penalty" is. One that starts the text is at fault.
        if name in settings and (advised or value or "_" in name) and not text.startswith(name):
            plain = re.sub(r"""[][ '"]""", "", value) or "VALUE"
            flag = (OWN_FLAGS | {"n_components": "-k"}).get(name)
            flags.append(f"{flag} {plain}" if flag else f"--set {name}={plain}")
    flags += [f"--model {name}" for name in _MODEL.findall(text) if name != type(model).__name__]
    return f"{text} On the command line: {listing(dict.fromkeys(flags))}." if flags else text


@contextmanager
def plain_failures() -> Iterator[None]:
    """Let no traceback out for bad input, a file that fails, or Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            yield
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        about = "" if error.filename is None else f"{error.filename}: "
        raise click.ClickException(printable(f"{about}{error.strerror or error}.")) from error
    except ValueError as error:
        raise click.ClickException(printable(" ".join(str(error).splitlines()))) from error
    except MemoryError as error:
        raise click.ClickException("Out of memory. Use fewer rows or columns.") from error
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        sys.exit(INTERRUPTED)
