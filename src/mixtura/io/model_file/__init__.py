"""Saved models: one versioned format that holds no code. docs/model-file.md describes it."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixtura import __version__
from mixtura._rules import ModelFileError, require
from mixtura._text import printable
from mixtura.io.atomic import Destination, atomic_write, expanded
from mixtura.io.model_file import archive, from_format_1
from mixtura.io.model_file.archive import Contents
from mixtura.io.model_file.kinds import MODELS
from mixtura.io.model_file.values import Migration, Reader, Writer

FORMAT = 2

# For each older format, what turns one of its records into one of the next.
MIGRATIONS: dict[int, Migration] = {1: from_format_1.upgrade}


def save(model: Any, path: Destination | IO[bytes]) -> None:
    """Write a fitted model to a file that every later release can open, and that holds no code.

    The file is either complete or as it was.

    Parameters
    ----------
    model : estimator
        Any of mixtura's, fitted.
    path : path or binary file
        By custom its name ends in ``.mixtura``.

    Raises
    ------
    ModelFileError
        A ``ValueError``, if the model holds something that is not mixtura's own, such as another
        library's estimator or a family of yours. joblib can save those.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first: save(model, path).")
    writer = Writer()
    described = writer.record(model)
    check_is_fitted(model)
    head = {"format": FORMAT, "library": __version__, "schemas": writer.schemas, "model": described}
    contents = Contents(head, writer.pools())
    try:
        _rebuild(contents)
    except ModelFileError as error:
        raise ModelFileError(
            f"This model would not load again, so it is not saved: {error} If you changed its "
            "settings or attributes after the fit, fit it again."
        ) from error
    with atomic_write(path) if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        archive.write(file, contents)


def load(path: Destination | IO[bytes]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : path or binary file

    Returns
    -------
    estimator
        With the same settings, predictions and summary as the one that was saved.

    Raises
    ------
    ModelFileError
        A ``ValueError``, for a file that is no model, or is damaged, too large or too new.
    """
    opened: AbstractContextManager[IO[bytes]]
    if isinstance(path, str | os.PathLike):
        name, opened = path, expanded(path).open("rb")
    else:
        name, opened = getattr(path, "name", "the file"), nullcontext(path)
    try:
        with opened as file:
            contents = archive.read(file, _check_format)
        try:
            return _rebuild(contents)
        except ModelFileError as error:
            raise ModelFileError(f"It is inconsistent: {error} Save the model again.") from error
    except ModelFileError as error:
        raise ModelFileError(printable(f"Cannot load {name}. {error}")) from error.__cause__


def _check_format(head: dict[str, Any]) -> None:
    number = head.get("format")
    require(type(number) is int and number > 0, archive.NO_MODEL)
    if head["format"] > FORMAT:
        raise ModelFileError(
            f"It has format {number}, from mixtura {head.get('library')!s:.20}, and mixtura "
            f"{__version__} reads formats up to {FORMAT}. Upgrade mixtura."
        )


@np.errstate(all="ignore")
def _rebuild(contents: Contents) -> Any:
    """The model, with every part checked before anything is computed from it."""
    head, pools = contents
    migrations = [MIGRATIONS[older] for older in range(head["format"], FORMAT)]
    try:
        model = Reader(head["schemas"], pools, migrations).whole(head["model"])
        require(type(model) in MODELS and model.__sklearn_is_fitted__(), "it has no fitted model")
    except ModelFileError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"a part is not what it should be ({error!r:.200}).") from error
    return model
