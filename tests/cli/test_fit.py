"""``mixtura fit`` and ``mixtura show``."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from published import CASES, reaches_best
from reference import DATA, ROOT, outside

import mixtura as mx
from mixtura.estimators.catalog import KINDS
from mixtura.io.model_file.kinds import MODELS

QUICK = "-k 2 --set n_init=2"
CLASSIFY, REGRESS = "--columns a,b --target answer", "--columns a,b --target y"
FLAGS = {
    "GaussianMixture": f"--columns a,b {QUICK}",
    "StudentMixture": f"--columns a,b {QUICK}",
    "BinomialMixture": f"--columns hits --trials trials {QUICK}",
    "PoissonMixture": f"--columns visits {QUICK}",
    "Mixture": f"--columns a,colour {QUICK}",
    "MixtureRegressor": f"{REGRESS} {QUICK}",
    "MixtureClassifier": f"{CLASSIFY} {QUICK}",
    "BayesClassifier": f"{CLASSIFY} {QUICK}",
    "BayesianRidge": REGRESS,
    "DecisionTreeRegressor": REGRESS,
    "BaggingRegressor": REGRESS,
    "ThresholdedClassifier": f"{CLASSIFY} --set estimator=lda --set threshold=1",
}


def test_a_plain_regression_prints_the_choice_and_each_line(shell):
    shutil.copy(ROOT / "examples" / "tone.csv", ".")
    result = shell("fit tone.csv --target tuned --model regression")
    chosen = int(
        re.search(r"BIC chose (\d) components for 150 rows, out of 1 to 6", result.stdout)[1]
    )
    lines = re.findall(r"Component \d .*: tuned = \S+ \+ (\S+) × stretchratio", result.stdout)
    assert len(lines) == chosen > 1
    assert float(lines[1]) == pytest.approx(1, abs=0.02)
    assert "Searching" in result.stderr
    assert "Searching" not in result.stdout


def test_without_a_target_it_clusters_standard_input(shell):
    result = shell(
        "fit - --model gmm -k 1-3 -q", input=(ROOT / "examples" / "faithful.csv").read_bytes()
    )
    assert "BIC chose 2 components for 272 rows" in result.stdout
    assert "Log-likelihood -1130.264" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(("k", "log_likelihood"), [(2, -21018.635), (3, -38101.867)])
def test_the_textbook_files(shell, k, log_likelihood):
    found = shell.json(f"fit {shlex.quote(str(outside(f'{k}gaussian.txt')))} --model gmm -k 1-4")
    assert (found["model"], found["n_components"]) == ("GaussianMixture", k)
    assert found["columns"] == ["x1", "x2"]
    assert found["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-3)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "target" in case])
def test_the_published_regressions(shell, name):
    case = CASES[name]
    lists = {"columns": case["features"], "gate": case["gate_features"], "shared": case["shared"]}
    flags = [
        *(
            f"--{key} {case[key]}"
            for key in ("target", "family", "trials", "offset", "groups")
            if key in case
        ),
        *(f"--{key} {','.join(names)}" for key, names in lists.items() if names),
        f"-k {case['k']} --set variance={case.get('variance', 'separate')}",
    ]
    shutil.copy(DATA / case["file"], ".")
    assert reaches_best(case, shell.json(f"fit {case['file']} {' '.join(flags)}")["log_likelihood"])


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("--columns a,b,one", "GaussianMixture"),
        ("--columns a,colour", "Mixture"),
        ("--columns a,visits,flag", "Mixture"),
        ("--columns visits,hits", "PoissonMixture"),
        ("--columns visits,hits --family gaussian", "GaussianMixture"),
        ("--columns hits --n-trials 10", "BinomialMixture"),
        ("--columns hits --set n_trials=10", "BinomialMixture"),
        ("--columns a --family histogram", "Mixture"),
        ("--columns a --target answer", "MixtureClassifier"),
        ("--columns a --target flag", "MixtureClassifier"),
        ("--columns a --target flag --family poisson", "MixtureRegressor"),
        ("--columns a --target hits --n-trials 10", "MixtureRegressor"),
        ("--columns a --target colour", "BayesClassifier"),
    ],
)
def test_the_table_decides_the_model(shell, flags, model):
    assert shell.json(f"fit table.csv {flags} {QUICK}")["model"] == model


def test_every_estimator_has_a_name():
    assert {name for kind in KINDS.values() for name in kind.classes} == {
        kind.__name__ for kind in MODELS - {mx.GroupFinder}
    }


@pytest.mark.parametrize(
    ("short", "name"), [(short, name) for short, kind in KINDS.items() for name in kind.classes]
)
def test_every_model_is_fitted_saved_shown_and_used(shell, short, name):
    flags = FLAGS.get(name, CLASSIFY)
    fitted = shell(f"fit table.csv --model {short.upper()} {flags} --save m.mixtura")
    assert shell("show m.mixtura").stdout == fitted.stdout
    found = shell.json(f"fit table.csv --model {name.lower()} {flags}")
    assert shell.json("show m.mixtura") == found
    assert (found["model"], found["n_rows"]) == (name, 80)
    assert len(shell.table("predict m.mixtura table.csv")) == 80
    # One that was fitted in Python has no record of a table.
    model = mx.load("m.mixtura")
    del model.origin_
    mx.save(model, "m.mixtura")
    assert shell.json("show m.mixtura")["n_rows"] == 80


def test_flags_give_what_python_does(shell, table):
    flags = "--target 12 --columns 1-2 --gate b --weights visits --seed 3 --jobs 1"
    found = shell.json(f"fit table.csv {flags} {QUICK}")
    model = mx.MixtureRegressor(2, gate=["b"], n_init=2, random_state=3)
    model.fit(table[["a", "b"]], table["y"], table["visits"])
    assert found["log_likelihood"] == model.log_likelihood_
    assert found["bic"] == model.bic()


def test_set_reads_values_and_members(shell):
    settings = shell.json(
        f"fit table.csv --model bagging {CLASSIFY} --set estimator.max-depth=2 "
        "--set estimator=tree --set bootstrap=false --set max_samples=0.5"
    )["settings"]
    assert settings["estimator"] == "DecisionTreeClassifier(max_depth=2, min_samples_leaf=5)"
    assert (settings["bootstrap"], settings["max_samples"]) == (False, 0.5)
    found = shell.json(f"fit table.csv --columns a,b {QUICK} --set covariance_type=diag,tied")
    assert [line["covariance_type"] for line in found["selection"]] == ["diag", "tied"]


def test_what_is_left_out_is_said(shell, table):
    table = table[["a", "flag"]].assign(id=range(80), day="2024-01-31", **{"b, c": table["b"]})
    table.loc[[3, 9], "flag"] = np.nan
    table.to_csv("table.csv", index=False)
    text = shell(f"fit table.csv --target flag {QUICK}").stdout
    assert "Left out column 'id', because it looks like an identifier." in text
    assert "Left out 2 rows with no value in 'flag'." in text
    found = shell.json(f"fit table.csv --target flag {QUICK}")
    assert (found["n_rows"], found["n_rows_without_target"]) == (78, 2)
    assert (found["columns"], list(found["columns_left_out"])) == (["a", "b, c"], ["id", "day"])
    assert repr(found["classes"]) == "[0, 1]"
    named = shell.json(f"fit table.csv --columns id --columns 'b, c' {QUICK}")
    assert named["columns"] == ["id", "b, c"]


def test_few_rows_get_few_components(shell, table):
    table[["a"]].head(16).to_csv("few.csv", index=False)
    found = shell.json("fit few.csv --family gaussian")
    assert [line["n_components"] for line in found["selection"]] == [1, 2, 3]


def test_a_finding_is_printed_once_with_its_flag(shell):
    result = shell(f"fit table.csv --columns a,one {QUICK} --set max_iter=1")
    assert result.output.count("Column 'one' is constant") == 1
    assert "Raise --set max_iter," in result.stdout
    assert "Warning" in result.stderr
    assert "--set ccp_alpha=cv" in shell(f"fit table.csv --model tree {CLASSIFY}").stdout


def test_an_error_names_the_line_of_the_file(shell):
    Path("gaps.csv").write_text("Title\n\nx,y,z\n1,2,3\n2,,1\n\n3,,2\n,4,7\n5,3,4\n6,1,1\n")
    assert "has NaN in line 8." in shell.error("fit gaps.csv --target y --weights x --model ridge")


def test_measurements_with_a_stray_word_are_not_dropped(shell, table):
    table[["a", "b"]].astype(object).replace(table["b"][4], "ND").to_csv("t.csv", index=False)
    assert "--missing" in shell.error("fit t.csv")
    assert shell.json(f"fit t.csv --missing ND {QUICK}")["columns"] == ["a", "b"]
    assert shell.json(f"fit t.csv --exclude b {QUICK}")["columns"] == ["a"]


def test_names_stay_text(shell, table):
    names = ["[red]a", "\x1b[2Jb"]
    pd.DataFrame(table[["a", "b"]].to_numpy(), columns=names).to_csv("t.csv", index=False)
    text = shell(f"fit t.csv {QUICK}").stdout
    assert "mean([red]a)" in text
    assert "mean(\\x1b[2Jb)" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target answr", "Did you mean 'answer'?"),
        ("--target 0", "positions run from 1 to 15"),
        ("--columns hits --trials 20", "use --n-trials"),
        ("--target y --columns a,y", "--target and --columns. Keep one"),
        (f"{CLASSIFY} --model lda --gate a", "--gate does not apply to Linear"),
        ("--columns a --offset offset", "--offset does not apply to GaussianMixture"),
        ("--columns a --model gmm --n-trials 3", "--n-trials does not apply"),
        ("--columns a --model gmm --family poisson", "--family poisson does not apply"),
        ("--columns hits --model binomial --family poisson --n-trials 10", "--family poisson"),
        ("--columns a --target y --weights colour --model ridge", "has the text"),
        ("--columns a --model gmm --target y", "takes no --target"),
        ("--columns a,colour --model gmm", "--model Mixture"),
        ("--model gmm --describe a", "--describe is for the search for groups, and --model"),
        ("--describe colur", "Did you mean 'colour'?"),
        ("--model ridge", "Name it in --target"),
        (f"{REGRESS} --family poisson --trials trials", "trials belong to --family binomial"),
        (f"{CLASSIFY} --model lda --groups colour", "--groups does not apply"),
        (f"{CLASSIFY} --model lda -k 1", "-k does not apply"),
        (f"{CLASSIFY} --model lda --shared a", "--shared does not apply"),
        (f"{CLASSIFY} --model thresholded", "--set estimator=lda"),
        (f"{CLASSIFY} --model adaboost --set estimator__max_depth=1", "--set estimator=tree"),
        (f"{CLASSIFY} --model bagging --set estimator=ridge", "must be an instance"),
        (f"{REGRESS} --set max_itr=5", "Did you mean 'max_iter'?"),
        (f"{REGRESS} --set max_iter", "NAME=VALUE"),
        (f"{REGRESS} --set max_iter=many", "max_iter must be"),
        (f"{REGRESS} --set gate=a", "Use --gate"),
        (f"{REGRESS} -k 2 --set n_components=3", "repeats"),
        (f"{REGRESS} --model regression -k 90", "too few rows"),
        ("--columns a --target visits --family binomial", "has 7 in line 2."),
        ("--columns a --save table.csv", "would overwrite table.csv"),
        ("--columns a --save m --report ./m", "the same file"),
        ("--columns a --save nowhere/m", "no folder"),
        ("--columns a --report .", "is a folder"),
        ("--columns a --save -", "name of a file"),
    ],
)
def test_a_mistake_is_one_message(shell, flags, message):
    before = Path("table.csv").read_bytes()
    assert message in shell.error(f"fit table.csv {flags}")
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit absent.csv", 1, "absent.csv: No such file"),
        ("show table.csv", 1, "not a model"),
        ("fit table.csv --model ridg", 2, "Did you mean 'ridge'?"),
        ("fit table.csv -k 3-1", 2, "such as 3, 1-6"),
    ],
)
def test_a_bad_file_or_flag_is_one_message(shell, line, status, message):
    assert message in shell.error(line, status)


def test_a_link_to_the_table_is_not_overwritten(shell):
    Path("link.csv").symlink_to("table.csv")
    assert "overwrite" in shell.error("fit table.csv --save link.csv")
