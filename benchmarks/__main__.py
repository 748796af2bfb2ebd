"""Run the suites, each a module with ``rows()``, and print one Markdown table."""

import argparse
import importlib
import pkgutil
import sys

import benchmarks.suites
from benchmarks.harness import Fact, Row

SUITES = [module.name for module in pkgutil.iter_modules(benchmarks.suites.__path__)]


def amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:.3g} {unit}" if value < 1000 else f"{value:.0f} {unit}"


def line(row: Row | Fact) -> str:
    if isinstance(row, Fact):
        return (
            f"| {row.work} | | | | | {row.goal}{' **missed**' * (not row.agrees)} | {row.found} |"
        )
    ratio = row.theirs / row.ours
    goal = "" if row.goal is None else f"{row.goal:.3g}×" + " **missed**" * bool(ratio < row.goal)
    check = row.note if row.agrees else f"**DISAGREES** {row.note}"
    times = amount(row.ours, row.unit), amount(row.theirs, row.unit)
    return f"| {' | '.join([row.work, row.peer, *times, f'{ratio:.3g}×', goal, check])} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    print("| Work | Beside | Ours | Theirs | Ratio | Goal | Check |\n|---|---|--:|--:|--:|--:|---|")
    agreed = True
    for suite in chosen:
        for row in importlib.import_module(f"benchmarks.suites.{suite}").rows():
            print(line(row), flush=True)
            agreed &= row.agrees
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
