"""How K components score rows and learn from weighted rows.

With hidden labels a family makes a mixture, and with known ones a classifier.
"""

from collections.abc import Callable

from mixtura.families.base import Family, Role, Term
from mixtura.families.basis import Basis
from mixtura.families.categorical import Categorical
from mixtura.families.counts import Bernoulli, Binomial, Poisson
from mixtura.families.design import Design
from mixtura.families.factors import Factor
from mixtura.families.formula import Formula, Part
from mixtura.families.gaps.inputs import Inputs, Slices
from mixtura.families.gates import Softmax, Weights
from mixtura.families.gaussian import Gaussian
from mixtura.families.histogram import Binarized, Histogram
from mixtura.families.linear import Linear
from mixtura.families.multinomial import Multinomial
from mixtura.families.negative_binomial import NegativeBinomial
from mixtura.families.product import Product
from mixtura.families.random_effects.family import RandomEffects
from mixtura.families.regression import Regression
from mixtura.families.rescaled import Rescaled
from mixtura.families.student import Student
from mixtura.families.wrappers import Noisy, Selected, Uniform
from mixtura.families.zero_inflated import ZeroInflated, Zeros
from mixtura.families.zero_inflated_regression import ZeroInflatedRegression

# The registry. An entry has its name on the command line, is saved in the model file, and is held
# to the contract in the tests.
DENSITIES: dict[str, Callable[[], Family]] = {
    "gaussian": Gaussian,
    "student": Student,
    "binomial": Binomial,
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "zero_inflated_poisson": lambda: ZeroInflated(Poisson()),
    "zero_inflated_negative_binomial": lambda: ZeroInflated(NegativeBinomial()),
    "zero_inflated_gaussian": lambda: ZeroInflated(Gaussian()),
    "categorical": Categorical,
    "histogram": Histogram,
    "mixed": Product,
}

# What else a model file may hold, each under the name of its class: other families, and records.
STORED: tuple[type, ...] = (
    Binarized,
    Selected,
    Noisy,
    Uniform,
    Rescaled,
    Zeros,
    Weights,
    Softmax,
    Regression,
    RandomEffects,
    ZeroInflatedRegression,
    Multinomial,
    Design,
    Basis,
    Linear,
    Inputs,
    Slices,
    Formula,
    Part,
    *Factor.__subclasses__(),
)

__all__ = [
    "DENSITIES",
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Family",
    "Gaussian",
    "Histogram",
    "NegativeBinomial",
    "Poisson",
    "Product",
    "Role",
    "Student",
    "Term",
    "ZeroInflated",
]
