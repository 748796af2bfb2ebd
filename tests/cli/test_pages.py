"""``--report``, and the commands of the manual."""

import html
import re
import shutil
from pathlib import Path

import pytest
from reference import ROOT

import mixtura as mx


@pytest.mark.parametrize(
    "line",
    [
        "fit t.csv --target hits --columns a --trials trials --offset offset --groups colour -k 2",
        "fit t.csv --target hits --columns a --n-trials 10 --weights trials -k 2 --json",
        "compare t.csv --target answer --columns a,b --models lda --groups visits --max-fpr 0.2",
    ],
)
def test_the_report_has_its_command_and_notes(shell, table, line):
    table.loc[0, ["hits", "answer"]] = None
    table.to_csv("t.csv", index=False)
    shell(f"{line} --report 'my page.html'")
    page = html.unescape(Path("my page.html").read_text("utf-8"))
    assert f"mixtura {line} --report 'my page.html'" in page
    assert "Left out 1 row with no value in" in page


def test_the_commands_of_the_manual_work(shell):
    shutil.copytree(ROOT / "examples", "examples")
    manual = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    lines = re.findall(r"^mixtura ([^#\n]+)", manual, re.MULTILINE)
    assert {line.split()[0] for line in lines} == {"fit", "compare", "predict", "show"}
    for line in lines:
        printed, output = shell(line).stdout, re.search(r" -o (\S+)", line)
        if output:
            table = re.search(r"examples/\S+", line)[0]
            assert len(mx.read_table(output[1])) == len(mx.read_table(table))
        assert bool(printed) != (line.startswith("predict") and bool(output))
