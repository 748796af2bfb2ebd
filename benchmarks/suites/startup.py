"""What a user waits for a command: the first time, and every time after."""

from collections.abc import Iterator

from benchmarks.commands import IMPORTING, IMPORTS, mixtura, timer
from benchmarks.harness import Fact, Row

GOALS = {"fit examples/faithful.csv": 1 / 1.7, "fit examples/tone.csv --target tuned": None}


def rows() -> Iterator[Row | Fact]:
    with timer(cold=False) as seconds:
        yield Fact("`mixtura --help`", f"{seconds(mixtura('--help')):.2f} s")
        seconds(["-c", "import mixtura.cli.find"], repeats=1)  # writes the bytecode
    for line, goal in GOALS.items():
        with timer(cold=True) as seconds:
            command = mixtura(*line.split())
            first = seconds(command, repeats=1)
            # In turns, since the machine's pace drifts.
            turns = [[seconds(each, repeats=1) for each in (command, IMPORTS)] for _ in range(6)]
            later, imports = map(min, zip(*turns, strict=True))
        yield Row(f"`mixtura {line}`, first run", IMPORTING, first, imports, None, True, "compiles")
        yield Row(f"`mixtura {line}`, later runs", IMPORTING, later, imports, goal, True)
