import numpy as np
from numpy.testing import assert_array_equal

from mixtura.data.block import Block
from mixtura.data.schema import Schema
from mixtura.families.design import NUMERIC, Design
from mixtura.families.factors import Compound, Level, Number

SCHEMA = Schema(("dose", "site", "age"), (None, ("a", "b", "c"), None), named=True)
BLOCK = Block(np.array([[1, 2, np.nan, 4], [0, 2, 2, np.nan], [5, 6, 7, 8]]), range(4))


def test_every_indicator_of_a_gap_is_a_gap():
    indicators = Design.every_level(SCHEMA).raw(BLOCK)[1:4]
    assert_array_equal(indicators, [[1, 0, 0, np.nan], [0, 0, 0, np.nan], [0, 1, 1, np.nan]])


def test_a_compound_term_is_the_product_of_its_factors():
    compounds = (None, Compound("dose:site=c", (Number(0), Level(1, 2))))
    design = Design(
        SCHEMA, np.array([2, 0]), np.full(2, NUMERIC), np.zeros(2), np.ones(2), compounds
    )
    assert_array_equal(design.raw(BLOCK), [[5, 6, 7, 8], [0, 2, np.nan, np.nan]])
    assert design.reading([1]).tolist() == [False, True]
    assert design[np.array([1])].columns.tolist() == [0, 1]
    assert design[np.array([1])].name(0) == "dose:site=c"
