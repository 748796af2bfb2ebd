"""How K components score rows and learn from weighted rows.

With hidden labels a family makes a mixture, and with known ones a classifier.
"""

from collections.abc import Callable

from mixtura.families.base import Family, Role, Term
from mixtura.families.categorical import Categorical
from mixtura.families.counts import Bernoulli, Binomial, Poisson
from mixtura.families.gaussian import Gaussian
from mixtura.families.histogram import Histogram
from mixtura.families.product import Product

# The registry. An entry has its name on the command line, and is held to the tests' contract.
DENSITIES: dict[str, Callable[[], Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "categorical": Categorical,
    "histogram": Histogram,
    "mixed": Product,
}

__all__ = [
    "DENSITIES",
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
