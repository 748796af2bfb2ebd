"""The Python in the manual runs, and its links lead somewhere."""

import re
import shutil

import matplotlib
import pytest
from reference import ROOT

import mixtura as mx

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if CODE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("examples", "tests/data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {"__name__": "__main__"}
    for code in CODE.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", CODE.sub("", page.read_text("utf-8"))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_architecture_names_modules_that_exist():
    paths = [path.as_posix() for top in ("src", "tests") for path in (ROOT / top).rglob("*")]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert [name for name in named if not any(f"/{name}" in path for path in paths)] == []


@pytest.mark.parametrize("name", mx.__all__)
def test_public_names_are_documented(name):
    assert getattr(mx, name).__doc__
