"""What a regression's outcome may be, given its linear predictor."""

import pkgutil

from mixtura.families.responses.base import Response

# The registry. An entry is a `family` of MixtureRegressor and of the command line, is saved in the
# model file, and is held to the contract in the tests.
_LISTED = (
    "gaussian:Gaussian",
    "binomial:Binomial",
    "poisson:Poisson",
    "negative_binomial:NegativeBinomial",
    "beta_binomial:BetaBinomial",
    "student:Student",
    "gamma:Gamma",
)

RESPONSES: dict[str, Response] = {
    response.name: response
    for response in (pkgutil.resolve_name(f"{__name__}.{entry}")() for entry in _LISTED)
}

__all__ = ["RESPONSES", "Response"]
