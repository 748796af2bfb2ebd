"""``mixtura compare``."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mixtura._text import listing, suggestion
from mixtura.analysis.compare import Comparison, compare
from mixtura.analysis.compare_models import ours
from mixtura.analysis.threshold import Rule
from mixtura.cli import results
from mixtura.cli.inputs import Inputs, placed, read_inputs, rows_of_file
from mixtura.cli.models import holds_labels
from mixtura.cli.options import Contest, Parts, Reading, Run
from mixtura.cli.outputs import check_outputs
from mixtura.data.checks import as_classes
from mixtura.estimators.thresholded import check_two_classes
from mixtura.exceptions import RowError


def compare_table(reading: Reading, parts: Parts, contest: Contest, run: Run, command: str) -> None:
    check_outputs({"--save": run.save, "--report": run.report}, [reading.table], force=run.force)
    inputs = read_inputs(reading, parts)
    with rows_of_file(inputs.source, inputs.place), results.findings_held():
        classes = _classes(inputs, contest.task)
        aim = _aim(contest, classes)
        comparison = compare(
            inputs.X,
            inputs.y,
            _entrants(contest.models, classes, run.jobs),
            cv=contest.folds,
            task="regression" if classes is None else "classification",
            rank_by=contest.rank_by,
            random_state=run.seed,
            n_jobs=run.jobs,
            verbose=not run.quiet,
            **inputs.vectors,
        )
        _place_errors(comparison, inputs)
        if comparison.best is None:
            raise ValueError(comparison.diagnostics[-1])
        winner = None
        if aim:
            winner = comparison.choose_threshold(**aim)
        elif run.save or run.report:
            winner = comparison.refit()
    if winner is not None:
        roles = dict(inputs.origin.roles)
        roles.pop("groups", None)  # they only shaped the folds
        winner.origin_ = replace(inputs.origin, roles=roles)
    results.save(winner, run.save)
    _print(comparison, winner, inputs, run.as_json)
    weights = {name: own for name, own in inputs.vectors.items() if name == "sample_weight"}
    results.report(run.report, winner, inputs, command, comparison=comparison, **weights)


def _place_errors(comparison: Comparison, inputs: Inputs) -> None:
    """Why a model could not be scored, with its row as the file numbers it."""
    for name, error in comparison.errors.items():
        if isinstance(error, RowError):
            old, new = comparison.at[name, "reason"], placed(error, inputs.place)
            comparison.at[name, "reason"] = new
            comparison.diagnostics = [text.replace(old, new) for text in comparison.diagnostics]


def _classes(inputs: Inputs, task: str) -> Any:
    """The sorted classes, or None where the target is a number."""
    if task == "regression" or (task == "auto" and not holds_labels(inputs.y)):
        return None
    return as_classes(inputs.y, len(inputs.X))[0]


def _entrants(asked: list[list[str]], classes: Any, n_jobs: int | None) -> dict[str, Any]:
    models = ours(classes, n_jobs)
    kinds = {name: type(model).__name__ for name, model in models.items()}
    for names in asked:
        if not set(names) & set(kinds.values()):
            raise ValueError(
                f"{names[0]} is not among the models for this target: "
                f"{listing(dict.fromkeys(kinds.values()), most=20)}."
            )
    wanted = {name for names in asked for name in names}
    return {name: model for name, model in models.items() if not wanted or kinds[name] in wanted}


def _aim(contest: Contest, classes: Any) -> dict[str, Any]:
    """The arguments of `choose_threshold`, checked before the long work. Empty for no threshold."""
    max_fpr, costs = contest.max_fpr, contest.costs
    if contest.strict and max_fpr is None:
        raise ValueError("--strict applies to --max-fpr.")
    if max_fpr is None and costs is None:
        if contest.positive is None:
            return {}
        costs = (1.0, 1.0)
    elif max_fpr is not None and costs is not None:
        raise ValueError("Give --max-fpr or --costs, not both.")
    if classes is None:
        raise ValueError("A threshold needs a target of two classes, but this one is a number.")
    check_two_classes(classes)
    Rule(max_fpr, costs, contest.strict, 0.95)
    positive = None if contest.positive is None else _label(contest.positive, classes.tolist())
    return {"max_fpr": max_fpr, "costs": costs, "strict": contest.strict, "positive": positive}


def _label(text: str, labels: list[Any]) -> Any:
    as_number = pd.to_numeric(text, errors="coerce")
    for label in labels:
        if text == str(label) or as_number == label:
            return label
    advice = suggestion(text, map(str, labels))
    raise ValueError(f"--positive is {text!r}, but the target has no such label. {advice}")


def _print(comparison: Comparison, winner: Any, inputs: Inputs, as_json: bool) -> None:
    summary = comparison.summary()
    if as_json:
        findings = [*comparison.diagnostics, *getattr(winner, "diagnostics_", ())]
        document = {
            "best": comparison.best,
            "rank_by": comparison.rank_by,
            "n_rows": len(inputs.X),
            "columns": list(inputs.X.columns),
            **results.table_facts(inputs.origin),
            "classes": comparison.classes,
            "diagnostics": list(dict.fromkeys(findings)),
            "summary": [summary.title, *summary.sentences],
            "scores": summary.parameters,
            "winner": None if winner is None else results.described(winner),
        }
        results.print_json(document)
        return
    summaries = [summary]
    if winner is not None:
        own = winner.summary()
        unsaid = [finding for finding in own.findings if finding not in summary.findings]
        summaries.append(replace(own, findings=unsaid))
    results.print_text(summaries, inputs.origin.notes)
