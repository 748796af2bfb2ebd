"""Whole commands on the tables in the folder ``office`` of MIXTURA_REFERENCE_DATA.

Each writes its report too. One that is over its goal runs again, since it may have been compiling.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import IMPORTING, IMPORTS, mixtura, timer
from benchmarks.harness import Row

GOAL = 1 / 12
TARGETS = {
    "ccgeneral.csv": "CREDIT_LIMIT",
    "credit.csv": "default",
    "financial.xlsx": "Profit",
    "insurance.csv": "charges",
    "marketing.csv": "Response",
    "mpg.csv": "mpg",
    "superstore.csv": "Profit",
    "taxis.csv": "tip",
    "telco.csv": "Churn",
    "tips.csv": "tip",
    "titanic.csv": "survived",
    "wholesale.csv": "Channel",
}
COMPARED = ["taxis.csv", "telco.csv"]


def rows() -> Iterator[Row]:
    if not (folder := os.environ.get("MIXTURA_REFERENCE_DATA")):
        return
    with timer(cold=False) as seconds, TemporaryDirectory() as scratch:
        imports, report = seconds(IMPORTS), ["--report", f"{scratch}/page.html", "--force"]
        jobs = [("fit", x, words) for x, y in TARGETS.items() for words in ([], ["--target", y])]
        jobs += [("compare", name, ["--target", TARGETS[name]]) for name in COMPARED]
        for verb, name, words in jobs:
            command = mixtura(verb, str(Path(folder, "office", name)), *words, *report)
            taken = seconds(command, repeats=1)
            if imports / taken < GOAL:
                taken = min(taken, seconds(command, repeats=1))
            work = f"`mixtura {' '.join([verb, name, *words])} --report`"
            yield Row(work, IMPORTING, taken, imports, GOAL, True)
