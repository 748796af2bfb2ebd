"""Columns that are left out unasked, and those that must not be."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from reference import DATA, table

import mixtura as mx
from mixtura.data.levels import MAX_LEVELS
from mixtura.io.screening import unfit_columns

N = 60
rng = np.random.default_rng(0)
COUNT = np.arange(1, N + 1)
DISTINCT = rng.choice(np.arange(20_000, 90_000), N, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("a", [np.nan] * N, "empty"),
        ("a", pd.date_range("2024-01-01", periods=N), "dates"),
        ("a", [datetime.date(2024, 1, 1)] * N, "dates"),
        ("a", ["01/02/24", "03/04/24"] * 30, "dates"),
        ("a", ["10:30", "11:45"] * 30, "dates"),
        ("a", [20240131, 20240201] * 30, "dates"),
        ("timestamp", 1_700_000_000 + DISTINCT, "dates"),
        ("day", 45_299 + COUNT, "dates"),
        ("x1", COUNT, "numbers the rows"),
        ("Nummer", COUNT - 1, "numbers the rows"),
        ("a", rng.permutation(COUNT), "numbers the rows"),
        ("a", COUNT + 1000, "numbers the rows"),
        ("PassengerId", DISTINCT, "identifier"),
        ("site_id", [1, 2, 3] * 20, "identifier"),
        ("Order No.", DISTINCT, "identifier"),
        ("a", DISTINCT + 4 * 10**14, "identifier"),
        ("a", [f"S{i}" for i in COUNT], "hardly repeat"),
        ("a", [f"We saw {i} birds that day" for i in COUNT], "free text"),
        ("a", [f"S{i}" for i in range(MAX_LEVELS + 1)] * 3, "too many"),
        *((name, DISTINCT, "identifier") for name in ("customerid", "USERID", "Kundennummer")),
        ("sku", ["A-17", "B-20", "C-31"] * 20, "identifier"),
        ("Postal Code", [42420, 90036, 33311] * 20, "identifier"),
        ("customer_number", [103, 112, 114] * 20, "identifier"),
        ("Telefon", DISTINCT + 4 * 10**9, "identifier"),
        ("created_at", 1_700_000_000 + DISTINCT, "dates"),
        ("a", (1_700_000_000 + DISTINCT) * 1000, "dates"),
        ("Verkauft", 45_000 + DISTINCT % 700, "dates"),
        ("period", [202401, 202402, 202312] * 20, "dates"),
        ("a", [[1], [2]], "neither"),
        ("family", [*map(str, range(1, 900)), "36A"] * 3, "identifier"),
    ],
)
def test_left_out(name, values, reason):
    assert reason in unfit_columns(pd.DataFrame({name: values}))[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(DISTINCT)),
        ("steps_per_day", DISTINCT),
        ("a", DISTINCT),
        ("number_of_visits", DISTINCT),
        ("day", COUNT),
        ("x", COUNT),
        ("dose_mg", COUNT),
        ("a", COUNT + 1959),
        ("a", COUNT * 5),
        ("id", COUNT / 7),
        ("PhoneService", ["Yes", "No"] * 30),
        ("has_phone", [0, 1] * 30),
        ("has_id", [0, 1] * 30),
        ("id_type", ["Passport", "Licence", "Card"] * 20),
        ("phone_minutes", DISTINCT % 900),
        ("amount_paid", DISTINCT),
        ("paid", DISTINCT % 900),
        ("salary", 45_000 + DISTINCT % 700),
        ("revenue", 1_700_000_000 + DISTINCT),
        ("num_orders", DISTINCT % 9),
        ("acid", [1, 2, 3] * 20),
        ("a", ["Oslo", "May", "Lisbon"] * 20),
        ("a", [f"S{i}" for i in range(MAX_LEVELS)] * 3),
        ("a", pd.Categorical(COUNT)),
        ("a", [True, None, False]),
        ("a", [np.inf, 1, 2, 3, 4]),
    ],
)
def test_kept(name, values):
    assert unfit_columns(pd.DataFrame({name: values})) == {}


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv")), ids=lambda path: path.name)
def test_published_tables_lose_no_column(path):
    assert unfit_columns(table(path.name)) == {}


SIZES = pd.DataFrame({"size": rng.normal(size=2 * N).round(3)})
SOURCES = {
    "frame": lambda X: X,
    "file": lambda X: mx.read_table(io.StringIO(X.to_csv(index=False))),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("a", [*(f"{i:03}" for i in range(1, N)), "036A"]),
        ("family", [*map(str, range(1, N)), "36A"]),
        ("a", [*map(str, range(2, N)), "36A", "E17"]),
    ],
)
def test_numbers_that_are_codes_do_not_stop_the_finder(source, name, codes):
    X = SOURCES[source](SIZES.assign(**{name: codes * 2}))
    assert mx.find_groups(X, random_state=0).columns_ == ["size"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", [str, object])
@pytest.mark.parametrize(
    ("values", "slip"), [(np.r_[COUNT, COUNT] + 50, "136A"), (np.arange(2 * N) / 8, "1O.5")]
)
def test_a_slip_in_a_measurement_does(source, kind, values, slip):
    weight = pd.Series(values).astype(kind).mask(np.arange(2 * N) == 70, slip)
    with pytest.raises(ValueError, match=f"'weight' has .*'{slip}' in (row 70|line 72)"):
        mx.find_groups(SOURCES[source](SIZES.assign(weight=weight)))
