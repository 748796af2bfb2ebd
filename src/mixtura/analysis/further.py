"""The analyses of latent classes that need the rows again, as reports and the command show them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from mixtura._text import counted
from mixtura.analysis.dependence import local_dependence
from mixtura.analysis.outcomes import outcome_by_class
from mixtura.data.levels import hushed
from mixtura.estimators.protocols import Clusters, Summarised, supports
from mixtura.estimators.summary import Summary, number
from mixtura.exceptions import RowError
from mixtura.findings import Finding, Text, message_of

MOST_PAIRS = 15  # that are shown
MOST_PARAMETERS = 600  # for which pairs are tested unasked
LEVEL = 0.05


@dataclass(frozen=True)
class Further:
    """An outcome that cannot be analysed is a finding, so that it does not cost the fit."""

    dependence: pd.DataFrame | None = None
    outcomes: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @classmethod
    @hushed()
    def of(
        cls, model: Summarised, X: Any, y: Any, outcomes: Mapping[str, Any], **vectors: Any
    ) -> Self:
        dependence, found, findings = None, {}, []
        if supports(model, Clusters) and model.n_components_ > 1:
            with suppress(ValueError):  # it has no pairs to test
                if model.n_parameters_ <= MOST_PARAMETERS:
                    dependence = local_dependence(model, X, **vectors)
        for name, outcome in outcomes.items():
            try:
                found[name] = outcome_by_class(model, X, outcome, y=y, **vectors)
            except RowError:
                raise
            except ValueError as error:
                said = Text(f"The outcome {name!r} could not be compared. ", message_of(error))
                findings.append(Finding("outcome", said, column=name))
        return cls(dependence, found, tuple(findings))

    def summary(self) -> Summary:
        sentences, tables = [], {}
        if (pairs := self.dependence) is not None:
            sentences.append(
                f"Of {counted(len(pairs), 'pair')} of columns, {(pairs['p_value'] < LEVEL).sum()} "
                f"break local independence at the {LEVEL:.0%} level, and "
                f"{(pairs['p_adjusted'] < LEVEL).sum()} after Holm's adjustment."
            )
            some = f" (the worst {MOST_PAIRS} of {len(pairs):,})" * (len(pairs) > MOST_PAIRS)
            tables[f"Local dependence{some}"] = pairs.head(MOST_PAIRS)
        for name, table in self.outcomes.items():
            test, noun = table.attrs, table.columns[0]
            verdict = "differ" if test["p_value"] < LEVEL else "do not clearly differ"
            sentences.append(
                f"The {noun}s {verdict} in {name}: Wald's χ² is {number(test['statistic'])} on "
                f"{counted(test['df'], 'degree')} of freedom, p = {test['p_value']:.2g}."
            )
            what = "Shares" if "level" in table else "Mean"
            heading = f"{what} of {name} by {noun}, corrected for misclassification"
            tables[heading] = table.drop(columns="p_value")
        return Summary("Further analyses", sentences, self.findings, tables)
