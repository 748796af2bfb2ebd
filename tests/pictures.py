"""What the tests of plots and of the report share."""

import warnings

import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def quiet_fits_and_closed_figures():
    import matplotlib.pyplot as plt

    from mixtura import FitWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        warnings.filterwarnings("error", "constrained_layout not applied")
        yield
    plt.close("all")
