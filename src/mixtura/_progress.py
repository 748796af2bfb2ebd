"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int | None, *, show: bool) -> Iterator[Callable[..., None]]:
    """Yield ``advance(steps=1)``. A terminal gets a bar that vanishes, a log one line."""
    if not (show and sys.stderr and sys.stderr.isatty()):
        if show:
            print(f"{title} ...", file=sys.stderr, flush=True)
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda steps=1: bar.advance(task, steps)
