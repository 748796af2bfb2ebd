"""A setting that a sentence names, as its flag."""

import shlex

import click

from mixtura.cli.commands import compare, fit, predict
from mixtura.data.vectors import VECTORS
from mixtura.findings import Setting

_OPTIONS = {
    each.name: each for command in (compare, predict, fit) for each in command.params if each.name
}
# The flags whose names are not those of Python's parameters.
_RENAMED = {
    "n_components": "sizes",
    "n_groups": "sizes",
    "random_state": "seed",
    "n_jobs": "jobs",
    "verbose": "quiet",
    **{name: vector.flag for name, vector in VECTORS.items()},
}
_ONE_AT_A_TIME = ("text", "numbers", "missing")


def flag_of(name: str) -> str | None:
    """The flag that stands for a parameter, if it has one of its own."""
    option = _OPTIONS.get(_RENAMED.get(name, name))
    return option.opts[0] if option else None


def as_flag(setting: Setting) -> str:
    """What to type, such as ``-k 3`` or ``--set covariance_type=diag``."""
    typed, context = _typed(setting), click.get_current_context(silent=True)
    if context is None or context.command is not compare:
        return typed
    is_own = any(flag_of(setting.name) in option.opts for option in compare.params)
    return typed if is_own else f"{typed} (in 'mixtura fit')"


def _typed(setting: Setting) -> str:
    name, value, _ = setting
    flag = flag_of(name)
    if value is None:
        return flag or f"--set {name}"
    if flag and isinstance(value, bool):
        return flag if value else f"--no-{name}"
    items = list(map(str, value)) if isinstance(value, list | tuple | range) else [str(value)]
    items = items if name in _ONE_AT_A_TIME else [",".join(items)]
    return " ".join(
        f"{flag} {shlex.quote(item)}" if flag else f"--set {shlex.quote(f'{name}={item}')}"
        for item in items
    )
