"""Sampling weights, as the weights that a likelihood takes.

They are scaled to add up to Kish's effective sample size, (Σ w)² / Σ w². So their own scale does
not matter, and the criteria do not take a few heavy rows for the evidence of many.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from mixtura.data.block import Block, naming_rows
from mixtura.data.checks import refuse
from mixtura.data.source import Source

SURVEY = "survey_weight"


def surveyed(blocks: Source) -> Source:
    """With the sampling weights scaled, and counted in each unit's weight."""
    top, total, squares = np.array(blocks.reduce([naming_rows(_sums)])[0]).T
    relative = top / top.max()
    scale = (total @ relative) / (squares @ relative**2) / top.max()
    return blocks.view(partial(weighted, scale))


def weighted(scale: float, block: Block) -> Block:
    if block.survey is None:
        return block
    survey = scale * block.survey
    if block.groups is None:
        return replace(block, survey=survey, weight=block.weights * survey)
    return replace(block, survey=survey, group_weight=survey)


def sampling_weights(block: Block) -> np.ndarray:
    """Of the units. A unit's term in a sum has its weight, and in the variance this once more."""
    if block.survey is None:
        return np.ones(len(block) if block.groups is None else len(block.groups.starts))
    return block.survey if block.groups is None else block.survey[block.groups.starts]


def check_groups(block: Block) -> None:
    if block.groups is not None and block.survey is not None:
        differs = block.survey != block.groups.spread(sampling_weights(block))
        need = "a group is sampled whole, so its rows must have one sampling weight"
        refuse(differs, block.survey, SURVEY, need, "Its first row has another.")


def _sums(block: Block) -> list[tuple[float, float, float]]:
    """Relative to the largest, whose square might overflow."""
    check_groups(block)
    own, copies = sampling_weights(block), block.units.weights
    relative = own / own.max()
    return [(own.max(), copies @ relative, copies @ relative**2)]
