"""Pictures of fitted models.

Each function takes ``ax=``, makes a figure without it, and returns the axes that it drew on.
A component has the same `color` in all of them.
"""

from mixtura.plot.boosting import boosting_history, boosting_round, losses
from mixtura.plot.classifiers import confusion, probability_surface, roc, scores
from mixtura.plot.densities import clusters, pairs, profiles, projection
from mixtura.plot.found_groups import distributions, groups
from mixtura.plot.found_laws import laws
from mixtura.plot.items import items
from mixtura.plot.mixtures import convergence, criterion, memberships
from mixtura.plot.regressions import gate, intervals, lines, predictions, predictive_density
from mixtura.plot.ridge import coefficients, cross_validation, evidence
from mixtura.plot.style import color
from mixtura.plot.subjects import trajectories
from mixtura.plot.trees import importances, partition, pruning_path, tree

__all__ = [
    "boosting_history",
    "boosting_round",
    "clusters",
    "coefficients",
    "color",
    "confusion",
    "convergence",
    "criterion",
    "cross_validation",
    "distributions",
    "evidence",
    "gate",
    "groups",
    "importances",
    "intervals",
    "items",
    "laws",
    "lines",
    "losses",
    "memberships",
    "pairs",
    "partition",
    "predictions",
    "predictive_density",
    "probability_surface",
    "profiles",
    "projection",
    "pruning_path",
    "roc",
    "scores",
    "trajectories",
    "tree",
]
