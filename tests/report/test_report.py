import json
import runpy
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from reference import ROOT, table
from sklearn.base import clone

import mixtura as mx
from mixtura.report import write_report

QUICK = {"n_init": 2, "random_state": 0}
SCRIPT = "<script>alert(1)</script>"

rng = np.random.default_rng(0)
GROUP = rng.integers(2, size=200)
MIXED = pd.DataFrame(
    {
        "$x$": rng.normal(4 * GROUP),
        SCRIPT: np.where(rng.random(200) < 0.2 + 0.6 * GROUP, "<b>", "_hidden"),
        "体重": rng.poisson(1 + 5 * GROUP),
        "constant": 1.0,
    }
)
GAPS = MIXED.mask(rng.random(MIXED.shape) < 0.05)
NUMBER = pd.Series(rng.normal(MIXED["$x$"] * (2 * GROUP - 1), 0.5), name="=1+1")
LABEL = pd.Series(np.where(GROUP, "</td>", "$^$"), name="[red]")
TRIAL, SEIZURE, TONE = table("betablocker.csv"), table("seizure.csv"), table("tone.csv")
ONE, WORD = MIXED[["$x$"]], MIXED[[SCRIPT]]

FITS = {
    "clusters": (
        mx.GaussianMixture((1, 2), ["full", "diag"], **QUICK),
        table("iris.csv"),
        None,
        {},
    ),
    "one group": (mx.GaussianMixture(), ONE.to_numpy(), None, {}),
    "latent classes": (mx.Mixture(None, 2, **QUICK), GAPS, None, {"sample_weight": 1 + GROUP}),
    "coins": (mx.BinomialMixture(2, **QUICK), TRIAL[["Deaths"]], None, {"trials": TRIAL.Total}),
    "experts": (mx.MixtureRegressor(2, gate=[SCRIPT], **QUICK), MIXED, NUMBER, {}),
    "binomial": (
        mx.MixtureRegressor(2, "binomial", **QUICK),
        TRIAL[["Treated"]],
        TRIAL.Deaths,
        {"trials": TRIAL.Total, "groups": TRIAL.Center},
    ),
    "poisson": (
        mx.MixtureRegressor(2, "poisson", **QUICK),
        SEIZURE.iloc[:, 1:4],
        SEIZURE.Seizures,
        {"offset": SEIZURE.logHours},
    ),
    "noise and labels": (
        mx.StudentMixture(2, noise=True, **QUICK),
        ONE,
        None,
        {"labels": LABEL.where(np.arange(200) < 10)},
    ),
    "a logarithm": (
        mx.MixtureRegressor(formula="log(tuned) ~ 1"),
        TONE.iloc[:, :1],
        TONE.tuned,
        {},
    ),
    "logistic": (mx.MixtureClassifier(), ONE, LABEL, {}),
    "naive Bayes": (mx.NaiveBayes(), GAPS, LABEL, {}),
    "three classes": (mx.GaussianNB(), table("iris.csv"), np.arange(150) // 50, {}),
    "tree": (mx.DecisionTreeClassifier(ccp_alpha="cv"), GAPS, LABEL, {}),
    "tree on a category": (mx.DecisionTreeRegressor(), WORD, NUMBER, {}),
    "bagging": (mx.BaggingRegressor(random_state=0), GAPS, NUMBER, {}),
    "boosting": (mx.AdaBoostClassifier(), GAPS, LABEL, {}),
    "ridge": (mx.BayesianRidge("cv"), MIXED, NUMBER, {}),
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses, self.pictures = set(), "", [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            svg = ElementTree.fromstring(b64decode(dict(attributes)["src"].partition(",")[2]))
            self.pictures.append("".join(svg.itertext()))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", FITS)
def test_every_kind_of_model_gets_a_whole_page(name, tmp_path):
    model, X, y, vectors = FITS[name]
    model = clone(model).fit(X, y, **vectors)
    texts = {"command": f"mixtura fit '{SCRIPT}'", "source": "</title><b>"}
    write_report(tmp_path / "r.html", model, X, y, notes=["<b>A note."], **texts, **vectors)
    page, summary = Page(tmp_path / "r.html"), model.summary()
    said = [*summary.sentences, *summary.findings, *summary.tables, *texts.values(), "<b>A note."]
    assert [text for text in said if text not in page.text] == []
    assert page.pictures
    assert "could not be drawn" not in page.text
    assert not page.tags & {"script", "b", "link", "iframe"}
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert ("Take care" in page.text) == bool(summary.findings)


def test_a_comparison_with_a_threshold(tmp_path):
    comparison = mx.compare(MIXED, LABEL, [mx.NaiveBayes(), mx.DecisionTreeClassifier()], cv=3)
    model = comparison.choose_threshold(max_fpr=0.05, positive="$^$")
    write_report(tmp_path / "r.html", model, MIXED, LABEL, comparison=comparison)
    page = Page(tmp_path / "r.html")
    assert all(s in page.text for each in (comparison, model) for s in each.summary().sentences)
    assert "could not be drawn" not in page.text
    assert "($^$ caught)" in page.pictures[1]
    assert f"{model.choice_['tpr']:.1%} at {model.choice_['fpr']:.1%}" in page.pictures[1]


def test_the_order_of_the_page_and_its_opening_figures(tmp_path):
    model = mx.BayesianRidge().fit(MIXED, NUMBER)
    write_report(tmp_path / "r.html", model, MIXED, NUMBER, command="mixtura fit it")
    text = Page(tmp_path / "r.html").text
    share = f"accounts for {model.score(MIXED, NUMBER):.0%} of the variance of =1+1"
    parts = share, "is constant", "Posterior means", "Predictive intervals", "mixtura fit it"
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_the_page_neither_reads_nor_changes_the_state_of_matplotlib(tmp_path):
    model = mx.GaussianMixture().fit(ONE)
    write_report(tmp_path / "plain.html", model, ONE)
    with plt.style.context("dark_background"):
        before = dict(mpl.rcParams)
        write_report(tmp_path / "dark.html", model, ONE)
        assert dict(mpl.rcParams) == before
    assert (tmp_path / "dark.html").read_bytes() == (tmp_path / "plain.html").read_bytes()
    assert not plt.get_fignums()


def test_the_wrong_table_is_refused_and_the_old_page_kept(tmp_path):
    (path := tmp_path / "r.html").write_text("old")
    with pytest.raises(ValueError, match="feature names"):
        write_report(path, mx.GaussianMixture().fit(ONE), TONE)
    assert path.read_text() == "old"


def test_a_picture_that_does_not_suit_the_rows_says_why(tmp_path):
    model, sample = mx.GaussianNB().fit(ONE, LABEL), GROUP == 0
    write_report(tmp_path / "r.html", model, ONE[sample], LABEL[sample])
    assert "could not be drawn. An ROC curve needs rows" in Page(tmp_path / "r.html").text


# The report runs no script, so a page around it does the measuring, in frames of each width.
MEASURE = """<iframe src="r.html" width="1280"></iframe><iframe src="r.html" width="360"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify([0, 1].map(i => {
  const page = frames[i].document, root = page.documentElement;
  return {
    overflow: root.scrollWidth - root.clientWidth,
    widths: [...page.images].map(image => image.naturalWidth ? image.width : 0),
    beside: page.images[0].y < page.getElementById("care").offsetTop,
  };
}))</script>"""


def test_in_a_browser_wide_and_narrow(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    gallery = runpy.run_path(ROOT / "examples" / "gallery.py")
    if not gallery["BROWSER"]:
        pytest.skip("Chromium is not installed")
    X = MIXED.rename(columns={"$x$": "a_very_long_name" * 10})
    model = mx.MixtureRegressor((1, 2), **QUICK).fit(X, NUMBER)
    write_report(tmp_path / "r.html", model, X, NUMBER, command="x" * 300, source="y" * 200)
    (tmp_path / "measure.html").write_text(MEASURE)
    flags = "--allow-file-access-from-files", "--dump-dom"
    dom = gallery["chromium"](tmp_path / "measure.html", *flags)
    wide, narrow = json.loads(dom.partition("<body>")[2].partition("</body>")[0])
    assert (wide["overflow"], narrow["overflow"]) == (0, 0)
    assert (wide["beside"], narrow["beside"]) == (True, False)
    assert min(wide["widths"]) > 450
    assert min(narrow["widths"]) > 300


def test_the_page_of_groups_opens_with_who_they_are(tmp_path):
    X = GAPS.assign(**{"[red]": LABEL, "wide": rng.normal(9 * GROUP)})
    X.loc[3, "wide"] = 9999
    found = mx.find_groups(X, describe=["[red]"])
    write_report(tmp_path / "r.html", found, X)
    page, summary = Page(tmp_path / "r.html"), found.summary()
    parts = [
        summary.trust,
        "individual rows",
        *(text for group in summary.groups for text in (group.size, group.sentence)),
        "Profile",
        "Rules of thumb",
        "Typical rows",
        "In row 3, wide is 9,999",
        "Candidates",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert "could not be drawn" not in page.text
    assert not page.tags & {"script", "link", "iframe"}
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "</td>" in page.pictures[1]
