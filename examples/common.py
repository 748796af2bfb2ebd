"""What the examples share: their tables, and where their pictures go."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

ROOT = Path(__file__).resolve().parent.parent


def table(name):
    """One of the tables in tests/data, where a README gives their sources."""
    return pd.read_csv(ROOT / "tests" / "data" / f"{name}.csv")


def options(description):
    parser = argparse.ArgumentParser(description=description)
    default = ROOT / "build" / "figures"
    parser.add_argument("--out", type=Path, default=default, help="the folder for the pictures")
    return parser


def panels(rows=1, columns=1, size=(4.4, 3.7), **settings):
    """The axes of a new figure, each of this size."""
    figsize = size[0] * columns, size[1] * rows
    return plt.subplots(rows, columns, figsize=figsize, layout="constrained", **settings)[1]


def save(folder, name):
    """Write the current figure, and close it."""
    folder.mkdir(parents=True, exist_ok=True)
    plt.savefig(folder / f"{name}.png", dpi=110)
    plt.close()
    print(f"Drew {folder / name}.png")
