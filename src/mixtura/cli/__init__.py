"""The command line: arguments and printing. Commands import the rest when they run."""

from mixtura.cli.commands import main

__all__ = ["main"]
