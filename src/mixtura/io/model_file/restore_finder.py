"""What a group finder stores, and the checks on it. Its labels and example rows are left out."""

from typing import Any

from mixtura import _rules as rules
from mixtura._rules import instance, require, require_of
from mixtura.estimators.finder.estimator import GroupFinder
from mixtura.estimators.finder.law_sentences import LawWords
from mixtura.estimators.finder.profile import GroupProfile, Measure
from mixtura.estimators.finder.rules import Rule
from mixtura.estimators.finder.table import ColumnParts
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.groups.grouping import STRAY, Grouping
from mixtura.io.model_file.restore_models import stores

RECORDS = ColumnParts, GroupProfile, Measure, Rule, LawWords  # which check themselves


@stores(GroupFinder, "parts_ units_ mixture_ grouping_ profile_ rules_ laws_")
def finder(model: Any) -> None:
    instance(model, "parts_", ColumnParts)
    instance(model, "profile_", GroupProfile)
    instance(model, "grouping_", Grouping)
    rules.named_texts(model, "units_")
    mixture, n_groups = model.mixture_, len(model.profile_.shares)
    is_fitted = isinstance(mixture, BaseMixture) and mixture.__sklearn_is_fitted__()
    require_of(model, "mixture_", is_fitted, "is not a fitted mixture")
    require({*model.parts_.fitted} <= {*mixture.schema_.names}, "its mixture has other columns")
    require({*model.parts_.fitted} <= {*model.profile_.by_column}, "its profile lacks a column")
    _check_grouping(model.grouping_, mixture.n_components_, n_groups)
    sound = rules.is_list_of(model.rules_, Rule)
    sound = sound and all(rule.group < n_groups and rule.n_rows for rule in model.rules_)
    require_of(model, "rules_", sound, "are not those of its groups")
    instance(model, "laws_", LawWords)
    sound = len(model.laws_.names) == len(model.laws_.sentences) == n_groups
    require_of(model, "laws_", sound, "are not those of its groups")
    model._publish()


def _check_grouping(grouping: Grouping, n_components: int, n_groups: int) -> None:
    rules.array(grouping, "group_of", "int64", n_components)
    each_has_one = {*grouping.group_of.tolist()} - {STRAY} == {*range(n_groups)} != set()
    require_of(grouping, "group_of", each_has_one, "does not give each group its components")
    known = grouping.verdict in ("distinct", "overlapping", "one")
    require_of(grouping, "verdict", known, "is unknown")
    rules.floats(grouping, "stability", n_groups, low=0, high=1)
    rules.counts(grouping, "n_found")
    rules.named_texts(grouping, "left_out")
    rules.texts(grouping, "choices findings")
    rules.frame(grouping, "candidates", {"b": "chosen"}, least_rows=0)
