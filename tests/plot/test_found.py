"""The pictures of a group finder, read back from their axes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx
from mixtura import plot

rng = np.random.default_rng(0)
GROUP = (np.arange(300) % 3 == 0).astype(int)
TABLE = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd")).assign(
    b=rng.normal(3 * GROUP),
    d=rng.normal(3 * GROUP),
    c=rng.normal(10 * GROUP),
    kind=np.where(rng.random(300) < 0.2 + 0.6 * GROUP, "p", "q"),
)


@pytest.fixture(scope="module")
def found():
    return mx.find_groups(TABLE, describe=["kind"])


def test_the_first_direction_parts_the_groups(found):
    ax = plot.groups(found, TABLE)
    first, second = (cloud.get_offsets()[:, 0] for cloud in ax.collections)
    assert first.max() < second.min() or second.max() < first.min()
    assert ax.get_xlabel().startswith("mostly c")
    assert [text.get_text() for text in ax.texts] == ["1", "0"]


def test_distributions_have_each_group_s_shares_and_medians(found):
    shares = (TABLE["kind"] == "p").groupby(GROUP).mean()
    texts = [text.get_text() for text in plot.distributions(found, TABLE, "kind").texts]
    assert texts[:4:2] == [f"{share:.0%}" for share in shares]
    ax = plot.distributions(found, TABLE, "c")
    medians = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "^"]
    assert_allclose(medians[:2], TABLE["c"].groupby(GROUP).quantile(0.5, "lower"))


def test_a_column_that_is_not_there_is_named(found):
    with pytest.raises(ValueError, match="Did you mean 'kind'"):
        plot.distributions(found, TABLE, "knid")


def test_each_law_runs_through_its_own_rows():
    table = TABLE[["a", "d"]].assign(
        y=(6 * GROUP - 3) * TABLE["a"] + TABLE["d"] + rng.normal(0, 0.02, 300)
    )
    ax = plot.laws(mx.find_groups(table, target="y"), table)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "y, adjusted")
    for cloud, line, slope in zip(ax.collections, ax.lines, (-3, 3), strict=True):
        x, moved = cloud.get_offsets().T
        assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(slope, abs=0.05)
        assert np.abs(moved - np.interp(x, *line.get_data())).max() < 0.1


def test_a_row_without_measurements_is_drawn_among_its_group(found):
    table = TABLE.copy()
    table.loc[0, [*"abcd"]] = np.nan
    own = plot.groups(found, table).collections[found.predict(table)[0]].get_offsets()[:, 0]
    assert abs(own[0] - own.mean()) < own.std() / 2
