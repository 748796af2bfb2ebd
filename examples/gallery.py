"""Redraw every picture of docs/gallery.md. That of the report needs Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, options, panels, save, table
from sklearn.datasets import load_iris

import mixtura as mx

EXAMPLES = ["bishop", "committee", "spam", "recovery", "ridge"]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)


def chromium(page, *flags):
    """Open a file in a headless browser with a new profile, and return what that prints."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        line = [BROWSER, *QUIET.split(), *as_root, f"--user-data-dir={profile}", *flags]
        done = subprocess.run([*line, page.as_uri()], capture_output=True, check=True, timeout=120)
    return done.stdout.decode()


def laws(out):
    tone = mx.read_table(ROOT / "examples" / "tone.csv")
    mx.plot.laws(mx.find_groups(tone, target="tuned"), tone, ax=panels(size=(6, 4)))
    save(out, "laws")


def mixtures(out):
    X = table("faithful")
    model, (left, right) = mx.GaussianMixture(range(1, 7), random_state=0).fit(X), panels(1, 2)
    mx.plot.clusters(model, X, ax=left)
    mx.plot.criterion(model, ax=right)
    save(out, "clusters")

    X = table("thyroid")
    model, (left, right) = mx.GaussianMixture(3, random_state=0).fit(X), panels(1, 2)
    mx.plot.projection(model, X, ax=left)
    mx.plot.profiles(model, X, ax=right)
    save(out, "projection")
    mx.plot.pairs(model, X, ax=panels(size=(7.5, 7)))
    save(out, "pairs")

    rows = table("no")
    X, y = rows[["NO"]], rows["Equivalence"]
    model, axes = mx.MixtureRegressor(2, gate="all", random_state=0).fit(X, y), panels(2, 2).flat
    mx.plot.lines(model, X, y, ax=axes[0])
    mx.plot.predictive_density(model, X, y, ax=axes[1])
    mx.plot.gate(model, X, ax=axes[2])
    mx.plot.memberships(model, X, y, ax=axes[3])
    save(out, "experts")


def items(out):
    people = mx.read_table(ROOT / "examples" / "habits.csv")
    asked = {"columns": range(8), "gate": ["age", "sex"], "random_state": 0}
    mx.plot.items(mx.Mixture(None, 3, **asked).fit(people), ax=panels(size=(6, 3.6)))
    save(out, "items")


def trajectories(out):
    chicks = table("models/chickweight")
    asked = {"random_effects": ["Time"], "variance": "shared", "random_state": 0}
    model = mx.MixtureRegressor(4, formula="weight ~ Time + I(Time**2)", **asked)
    model.fit(chicks, groups=chicks["Chick"])
    ax = panels(size=(6, 4))
    mx.plot.trajectories(model, chicks, chicks["weight"], groups=chicks["Chick"], ax=ax)
    save(out, "trajectories")


def classifiers(out):
    iris = load_iris(as_frame=True)
    X, y = iris.data.iloc[:, 2:], iris.target.map(dict(enumerate(iris.target_names)))
    y, (left, right) = y.rename("species"), panels(1, 2, (4.8, 3.7))
    mx.plot.probability_surface(mx.QuadraticDiscriminantAnalysis().fit(X, y), X, y, ax=left)
    mx.plot.partition(mx.DecisionTreeClassifier(max_depth=3).fit(X, y), X, y, ax=right)
    save(out, "surfaces")

    mail = table("spambase")
    model = mx.DecisionTreeClassifier(ccp_alpha="cv").fit(mail.drop(columns="type"), mail["type"])
    left, right = panels(1, 2, (5.2, 3.8), width_ratios=[2, 1])
    mx.plot.tree(model, ax=left)
    mx.plot.pruning_path(model, ax=right)
    save(out, "tree")


def report(out):
    command = "mixtura fit examples/penguins.csv --describe species --report penguins.html"
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "examples").mkdir()
        shutil.copy(ROOT / "examples" / "penguins.csv", Path(folder) / "examples")
        line = [sys.executable, "-c", "from mixtura.cli import main; main()", *command.split()[1:]]
        subprocess.run(line, cwd=folder, check=True)
        size = "--window-size=1200,1010", "--force-device-scale-factor=1.5"
        chromium(
            Path(folder) / "penguins.html", *size, f"--screenshot={out.resolve() / 'report.png'}"
        )


if __name__ == "__main__":
    parser = options(__doc__)
    parser.set_defaults(out=ROOT / "docs" / "images")
    out = parser.parse_args().out
    for name in EXAMPLES:
        subprocess.run([sys.executable, ROOT / "examples" / f"{name}.py", "--out", out], check=True)
    laws(out)
    mixtures(out)
    items(out)
    trajectories(out)
    classifiers(out)
    if BROWSER:
        report(out)
    else:
        print("There is no chromium on the PATH, so report.png is left as it is.")
