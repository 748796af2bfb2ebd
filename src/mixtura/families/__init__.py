"""How K components score rows and learn from weighted rows.

With hidden labels a family makes a mixture, and with known ones a classifier.
"""

from mixtura.families.base import Family, Role, Term
from mixtura.families.categorical import Categorical
from mixtura.families.counts import Bernoulli, Binomial, Poisson
from mixtura.families.gaussian import Gaussian
from mixtura.families.histogram import Histogram
from mixtura.families.product import Product

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Family",
    "Gaussian",
    "Histogram",
    "Poisson",
    "Product",
    "Role",
    "Term",
]
