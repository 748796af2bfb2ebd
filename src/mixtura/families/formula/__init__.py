"""Formulas. `parsing` turns text into a `Formula`, which is data, and `binding` turns that into
the terms of a table. Neither runs any of it as code.
"""

from mixtura.families.formula.parts import Formula, Part

__all__ = ["Formula", "Part"]
