"""Tables and vectors in the forms in which they come, for every estimator."""

import datetime as dt
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from saved_models import CASES, arguments, fitted, rows
from sklearn.base import clone, is_classifier

import mixtura as mx
from mixtura.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

ONE_OF_EACH = list({type(case[0]): name for name, case in CASES.items()}.values())
ONE_OF_EACH.remove("groups_with_target")  # a finder takes its vectors as columns
ONE_OF_EACH += ["gaussian_nb", "binomial_regressor"]


def calls(name):
    """Each method that takes X with a vector, each of those vectors, and sound arguments."""
    model, (X, y, vectors) = fitted(name), arguments(name, rows())
    given = vectors | {"sample_weight": pd.Series(np.arange(80) % 3 + 1.0)}
    given |= {} if y is None else {"y": y}
    given |= {"groups": pd.Series(np.arange(80))}
    for method in ("fit", "partial_fit", "score", "bic", "responsibilities"):
        if hasattr(model, method):
            own = getattr(clone(model) if "fit" in method else model, method)
            first = method == "partial_fit" and is_classifier(model)
            taken = {role: given[role] for role in given if role in signature(own).parameters}
            for role in taken:
                yield own, X, role, taken | ({"classes": model.classes_} if first else {})


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_same_index_in_another_order_is_refused(name):
    for method, X, role, given in calls(name):
        with pytest.raises(ValueError, match=f"X and {role} have the same index in different"):
            method(X, **given | {role: given[role][::-1]})


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_masked_value_is_missing(name):
    for method, X, role, given in calls(name):
        if role == "groups" and not hasattr(fitted(name), "bic"):
            continue  # the others read them only for folds of their own
        masked = np.ma.array(given[role].to_numpy(), mask=np.arange(80) == 17)
        with pytest.raises(mx.RowError, match=f"{role} has NaN in row 17"):
            method(X, **given | {role: masked})


@pytest.mark.parametrize(
    "function",
    [
        mx.compare,
        lambda X, y, **rest: mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.1, **rest),
        lambda X, y, **rest: mx.bootstrap(fitted("mixture_classifier"), X, y, **rest),
        lambda X, y, **rest: mx.log_likelihood_scorer(fitted("thresholded"), X, y, **rest),
    ],
)
def test_functions_check_the_order_and_the_mask_too(function):
    X, y, _ = arguments("thresholded", rows())
    with pytest.raises(ValueError, match="X and y have the same index"):
        function(X.sort_values("a"), y)
    with pytest.raises(ValueError, match="X and sample_weight have the same index"):
        function(X, y, sample_weight=X["a"].abs().sort_values())
    with pytest.raises(mx.RowError, match="y has NaN in row 17"):
        function(X, np.ma.array(y.to_numpy(), mask=np.arange(80) == 17))


@pytest.mark.parametrize("index", [np.arange(80) + 1, np.arange(80) * 2, [0] * 80])
def test_an_index_with_other_labels_is_paired_by_position(index):
    X, y = rows()[["a"]], rows()["y"]
    found = mx.BayesianRidge(0).fit(X, y.set_axis(index)).coef_
    assert found == pytest.approx(np.polyfit(X["a"], y, 1)[0])


@pytest.mark.parametrize(
    "names", [[2019, 2020], [0, 1], [1, 0], [0.5, "b"], pd.to_datetime(["2020", "2021"])]
)
def test_names_that_are_not_text_are_checked(names):
    X, y = rows()[["a", "b"]].set_axis(names, axis=1), rows()["y"]
    for model in (mx.BayesianRidge(), mx.GaussianMixture(1), mx.DecisionTreeRegressor()):
        assert len(model.fit(X, y).predict(X)) == 80
        with pytest.raises(ValueError, match="order"):
            model.predict(X.iloc[:, ::-1])


def test_a_list_of_columns_takes_a_name_that_is_a_number():
    X = rows()[["a", "b"]].set_axis([2019, 2020], axis=1)
    assert mx.MixtureRegressor(1, columns=[2020]).fit(X, rows()["y"]).terms_ == ["2020"]


def dictionary(levels, ordered=False):
    return pa.DictionaryArray.from_arrays(
        pa.array([0, 1, None, 0], pa.int8()), levels, ordered=ordered
    )


@pytest.mark.parametrize(
    "form", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
@pytest.mark.parametrize(
    ("column", "levels", "codes"),
    [
        (dictionary(["low", "high"]), ("high", "low"), [1, 0, np.nan, 1]),
        (dictionary(["low", "high"], ordered=True), ("low", "high"), [0, 1, np.nan, 0]),
        (dictionary([30, 10]), (10, 30), [1, 0, np.nan, 1]),
        (
            pa.chunked_array([dictionary(["b", "c"]), dictionary(["a", "b"])]),
            ("a", "b", "c"),
            [1, 2, np.nan, 1, 0, 1, np.nan, 0],
        ),
        (pa.array(["b", None, "a"], pa.string_view()), ("a", "b"), [1, np.nan, 0]),
        (pa.array([True, None, False]), None, [1, np.nan, 0]),
        (pa.array([7, None]), None, [7, np.nan]),
        (pa.array([None, None]), None, [np.nan, np.nan]),
    ],
)
def test_arrow_columns_keep_their_meaning(form, column, levels, codes):
    schema, values = Schema.learn(form(pa.table({"c": column})))
    assert schema.levels == (levels,)
    np.testing.assert_array_equal(values[:][:, 0], codes)


@pytest.mark.parametrize("has_arrow", [True, False])
@pytest.mark.parametrize(
    ("kind", "levels"),
    [(pl.String, ("a", "b")), (pl.Categorical, ("a", "b")), (pl.Enum(["c", "b", "a"]), ("b", "a"))],
)
def test_polars_text_keeps_its_meaning(kind, levels, has_arrow, monkeypatch):
    X = pl.DataFrame({"c": pl.Series(["b", None, "a"], dtype=kind)})
    if not has_arrow:
        monkeypatch.setattr("narwhals.stable.v2.dependencies.get_pyarrow", lambda: None)
    schema, values = Schema.learn(X)
    assert schema.levels == (levels,)
    np.testing.assert_array_equal(values[:][:, 0], [levels.index("b"), np.nan, levels.index("a")])


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("usual", [[0.5, np.nan], [2**40, 7], [np.nan, 3]])
def test_a_wide_frame_keeps_each_column_in_its_place(form, usual):
    given = [None if np.isnan(cell) else cell for cell in usual]
    kinds, encoded = [given, [True, False], ["v", "u"], given], [usual, [1, 0], [1, 0], usual]
    schema, values = Schema.learn(form({f"v{j}": cells for j, cells in enumerate(kinds * 5)}))
    assert schema.levels == (None, None, ("u", "v"), None) * 5
    np.testing.assert_array_equal(values[:].T, encoded * 5)


@pytest.mark.parametrize("kind", [pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_arrow_labels(kind):
    X, y, _ = arguments("thresholded", rows())
    arrow = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(y.tolist()).cast(kind)))
    assert mx.GaussianNB().fit(X, arrow).score(X, arrow) == mx.GaussianNB().fit(X, y).score(X, y)


DAYS = [dt.date(2024, 1, 1), None, dt.date(2024, 1, 2)]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"when": DAYS}),
        pd.DataFrame({"when": pd.period_range("2024", periods=3, freq="M")}),
        pd.DataFrame({"when": [dt.time(9), dt.time(10), None]}),
        pd.DataFrame({"when": pd.interval_range(0, 3)}),
        pl.DataFrame({"when": [dt.time(9), dt.time(10), None]}),
        pl.DataFrame({"when": [[1], [2, 3], []]}),
        pa.table({"when": DAYS}),
    ],
)
def test_a_column_that_is_no_number_is_named(X):
    for model in (mx.Mixture(None, 1), mx.BayesianRidge(), mx.DecisionTreeRegressor()):
        with pytest.raises((ValueError, TypeError), match=r"column 'when' holds .*Leave it out"):
            model.fit(X, [1.0, 2, 3])


def test_dates_as_classes_are_named():
    y = pd.Series([DAYS[0], DAYS[2]] * 40, name="day")
    with pytest.raises(ValueError, match=r"y \(column 'day'\) holds .*astype"):
        mx.GaussianNB().fit(rows()[["a"]], y)
