"""``mixtura compare``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import listing, suggestion
from mixtura.analysis.compare import Comparison, contest
from mixtura.analysis.compare_folds import Folds
from mixtura.analysis.compare_models import ours
from mixtura.analysis.threshold import Aim, two_classes
from mixtura.cli import console, results
from mixtura.cli.inputs import ModelInputs, load_table, read_inputs
from mixtura.cli.options import CompareFlags, Parts, ReadingOptions, RunFlags
from mixtura.cli.outputs import check_outputs
from mixtura.data.checks import as_classes
from mixtura.data.together import Twins, with_copies
from mixtura.estimators.catalog import Kind
from mixtura.estimators.choice import holds_classes
from mixtura.estimators.protocols import Estimator, OwnModel
from mixtura.findings import worded
from mixtura.io.origin import remember


def compare_table(
    reading: ReadingOptions, parts: Parts, flags: CompareFlags, run: RunFlags
) -> None:
    check_outputs({"--save": run.save, "--report": run.report}, [reading.table], force=run.force)
    inputs = read_inputs(load_table(reading), reading, parts)
    with console.rows_of_file(inputs.source, inputs.place), results.findings_held():
        classes = _classes(inputs, flags.task)
        aim = _aim(flags, classes)
        together, weights = inputs.subjects(), inputs.vectors.get("sample_weight")
        if together.unit is not None:
            once = np.ones(len(inputs.X))
            twins = Twins.of((np.asarray(column) for _, column in inputs.X.items()), once)
            together = with_copies(together, twins, once, flags.folds)
        entrants = _entrants(flags.models, classes, run.jobs)
        folds = Folds.of(
            inputs.X,
            inputs.y,
            classify=classes is not None,
            cv=flags.folds,
            groups=inputs.vectors.get("groups", together.unit),
            sample_weight=weights,
            random_state=run.seed,
        )
        comparison = contest(
            folds, entrants, flags.rank_by, run.jobs, are_ours=True, verbose=not run.quiet
        )
        comparison.diagnostics[:0] = together.findings
        comparison.reword(console.word)
        if comparison.best is None:
            raise ValueError(worded(comparison.diagnostics[-1], console.word))
        winner: OwnModel | None = None
        if aim:
            winner = comparison.choose_threshold(**aim)
        elif run.save or run.report:
            winner = comparison.refit()
        if winner is not None:
            roles = dict(inputs.origin.roles)
            roles.pop("groups", None)  # they only shaped the folds
            remember(winner, replace(inputs.origin, roles=roles))
            results.save(winner, run.save)
        _print(comparison, winner, inputs, run.as_json)
        if winner is not None:
            page = {"source": inputs.source, "notes": inputs.origin.notes, "comparison": comparison}
            results.report(run, winner, inputs.X, inputs.y, sample_weight=weights, **page)


def _classes(inputs: ModelInputs, task: str) -> np.ndarray | None:
    """The sorted classes, or None where the target is a number."""
    if task == "regression" or (task == "auto" and not holds_classes(inputs.y)):
        return None
    return as_classes(inputs.y, len(inputs.X))[0]


def _entrants(
    asked: list[Kind], classes: np.ndarray | None, n_jobs: int | None
) -> dict[str, Estimator]:
    models = ours(classes, n_jobs)
    kinds = {name: type(model).__name__ for name, model in models.items()}
    for names in (kind.classes for kind in asked):
        if not set(names) & set(kinds.values()):
            raise ValueError(
                f"{names[0]} is not among the models for this target: "
                f"{listing(dict.fromkeys(kinds.values()), most=20)}."
            )
    wanted = {name for kind in asked for name in kind.classes}
    return {name: model for name, model in models.items() if not wanted or kinds[name] in wanted}


def _aim(flags: CompareFlags, classes: np.ndarray | None) -> dict[str, Any]:
    """The arguments of `choose_threshold`, checked before the long work. Empty for no threshold."""
    max_fpr, costs = flags.max_fpr, flags.costs
    if max_fpr is None and costs is None:
        if flags.positive is None and not flags.strict:
            return {}
        costs = (1.0, 1.0)
    Aim(max_fpr, costs, flags.strict, 0.95)
    labels = two_classes(classes).tolist()
    positive = None if flags.positive is None else _label(flags.positive, labels)
    return {"max_fpr": max_fpr, "costs": costs, "strict": flags.strict, "positive": positive}


def _label(text: str, labels: list[Any]) -> Any:
    as_number = pd.to_numeric(text, errors="coerce")
    for label in labels:
        if text == str(label) or as_number == label:
            return label
    advice = suggestion(text, map(str, labels))
    raise ValueError(f"--positive is {text!r}, but the target has no such label. {advice}")


def _print(
    comparison: Comparison, winner: OwnModel | None, inputs: ModelInputs, as_json: bool
) -> None:
    summary = comparison.summary()
    if as_json:
        findings = [*comparison.diagnostics, *(() if winner is None else winner.diagnostics_)]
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
