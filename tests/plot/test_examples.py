import re
import runpy
import sys

import pytest
from reference import DATA, ROOT, expected


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example as a script. Returns its variables, its output and its pictures' names."""
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--out", str(tmp_path)])
        variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return variables, capsys.readouterr().out, {path.stem for path in tmp_path.glob("*.png")}

    return run


def test_bishop_lists_draws_one_and_draws_all(run):
    numbers = [f"14.{n}" for n in (2, 3, 4, 5, 6, 8, 9, 10)]
    _, listed, pictures = run("bishop", "list")
    assert ([line.split()[0] for line in listed.splitlines()], pictures) == (numbers, set())
    assert run("bishop", "14.4")[2] == {"bishop-14.4"}
    found, _, pictures = run("bishop")
    assert pictures == {f"bishop-{number}" for number in numbers}
    tree = found["five_leaves"]()[0].tree_
    assert tree.threshold[~tree.is_leaf] == pytest.approx([0.4, 0.3, 0.7, 0.8])
    halfway = found["em"](found["table"]("two_lines"), 30).log_likelihood_
    assert halfway == pytest.approx(expected("two_lines")["states"]["iteration_30"]["loglik"])


def test_committee(run):
    found, _, pictures = run("committee")
    assert pictures == {"committee"}
    for errors in found["errors"].values():
        assert errors["committee_error"] == pytest.approx(
            errors["scikit-learn's committee"], abs=1e-3
        )


def test_spam(run):
    found, printed, pictures = run("spam")
    assert pictures == {"spam"}
    for name, accuracy in found["accuracy"]["scikit-learn"].items():
        assert found["accuracy"]["mixtura"][name] == pytest.approx(accuracy, abs=0.005)
    careless, careful = map(float, re.findall(r"loses ([\d.]+)%", printed))
    assert careful < 2 < careless


def test_recovery(run):
    _, printed, pictures = run("recovery")
    assert pictures == {"contours", "coins", "convergence"}
    pairs = re.findall(r"log-likelihood (\S+), and scikit-learn's (\S+)", printed)
    assert [float(ours) >= float(theirs) for ours, theirs in pairs] == [True, True]
    assert f"{expected('binomial_mixtures')['setting_1']['max_loglik']:.2f}" in printed


def test_ridge_on_its_own_table_and_on_a_named_one(run):
    found, _, pictures = run("ridge")
    assert pictures == {"penalty", "intervals"}
    assert all(0.9 < line["95% coverage"] < 0.99 for line in found["results"].values())
    assert "215 of 215 rows" in run("ridge", str(DATA / "thyroid.csv"), "--target", "T4")[1]


def test_the_gallery_shows_every_image():
    shown = re.findall(r"\(images/(.+?)\)", (ROOT / "docs" / "gallery.md").read_text("utf-8"))
    assert set(shown) == {path.name for path in (ROOT / "docs" / "images").iterdir()}
