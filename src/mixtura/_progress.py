"""Progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int | None, *, show: bool) -> Iterator[Callable[..., None]]:
    """Yield ``advance(steps=1)``. A terminal gets a bar that vanishes, a log one line."""
    if not show:
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(f"{title} ...", markup=False, highlight=False, soft_wrap=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda steps=1: bar.advance(task, steps)
