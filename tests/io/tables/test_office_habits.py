"""Money, units, totals, footnotes and letter case, read whole and in chunks."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from reference import outside

import mixtura as mx
from mixtura.data.schema import Schema
from mixtura.findings import Setting
from mixtura.io.screening import numbers_in_text, unfit_columns
from mixtura.io.tables import Like, Options, chunks, open_table

NAN = np.nan
rng = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "region": np.repeat(["East", "North", "West"], [7, 4, 9]),
        "year": rng.integers(2015, 2025, 20),
        "units": rng.integers(10, 900, 20),
        "revenue": rng.lognormal(7, 1, 20).round(2),
    }
)
CSV = SALES.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)


def read(text, /, **options):
    return mx.read_table(io.StringIO(text), **options)


def column(cells, separator=","):
    return pd.DataFrame({"a": cells, "n": 1}).to_csv(index=False, sep=separator)


def kinds(frame):
    return {note.kind for note in frame.attrs["notes"]}


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (
            ["$2,613.16", "$(5.00)", "($7)", "-$8", "$-9", " $ -  "],
            [2613.16, -5, -7, -8, -9, 0],
            "$",
        ),
        (["2.613,16 €", "-5,00 €", "12,- €", "7,50- €"], [2613.16, -5, 12, -7.5], "€"),
        (["USD 2613.16", "USD -5"], [2613.16, -5], "USD"),
        (["R$ 1.200,50", "R$ 3,00"], [1200.5, 3], "R$"),
        (["₹1,23,456", "₹900"], [123456, 900], "₹"),
        (["CHF 1'200.50", "CHF 12.–"], [1200.5, 12], "CHF"),
        (["1 200,50 zł", "3 zł"], [1200.5, 3], "zł"),
        (["1,200円", "30円"], [1200, 30], "円"),
        (["£1,200", "£3,400"], [1200, 3400], "£"),
        (["€1.5M", "€565K", "€0"], [1.5e6, 565e3, 0], "€"),
        (["(2613.16)", "5", "7-", "１２.５"], [-2613.16, 5, -7, 12.5], None),
        (["60%", "-7.5 %", "n/a"], [60, -7.5, NAN], "%"),
        (["5 kg", "6.5kg", "7 KG", "-", "--"], [5, 6.5, 7, NAN, NAN], "kg"),
        (["21,5 °C", "-3 °C"], [21.5, -3], "°C"),
        (["1 minute", "36 minutes", "60 minutes"], [1, 36, 60], "minutes"),
        (["850 sq ft", "1,200 sq ft"], [850, 1200], "sq ft"),
        (["Rp 5.000", "Rp 12.500"], [5000, 12500], "Rp"),
        (["34,069", "956"], [34069, 956], None),
    ],
)
def test_amounts_are_numbers_and_their_unit_is_kept(cells, values, unit):
    frame = read(column(cells))
    np.testing.assert_array_equal(frame["a"], values)
    assert frame.attrs["units"].get("a", "").lower() == (unit or "").lower()


@pytest.mark.parametrize(
    "cells",
    [
        ["2 stars", "3 stars", "4 stars", "All"] * 3,
        ["25", "C2", "43", "25", "47", "C3"],
        ["7590-VHVEG", "5575-GNVDE"],
        ["unknown", "< 100 DM", "101 - 500 DM"],
        ["0", "1", "2", "3+"] * 3,
        ["1 day", "2 weeks", "1 month"],
        ["4th", "5th", "6th"],
        ["02134", "90210", "10001-1234"],
        ["3G", "4G", "5G"],
        ["AA", "Aa", "aa"],
        ["SKU 100", "SKU 200"],
    ],
)
def test_labels_with_digits_are_text(cells):
    assert read(column(cells))["a"].tolist() == cells


def test_numbers_that_are_named_as_text_are_levels_to_a_model():
    frame = read(column([*range(100, 130), "ND"] * 3), text="a")
    assert len(Schema.learn(frame)[0].levels[0]) == 31
    assert not numbers_in_text(frame)


def test_a_later_column_settles_the_decimal_mark():
    assert read("a;b\n1.234;5,5 €\n7;6 €\n")["a"].tolist() == [1234, 7]


def test_spellings_of_a_level_are_one_level():
    text = column(["y", "Y", "N", "Y ", "n", "N"])
    assert read(text)["a"].tolist() == list("YYNYNN")
    assert kinds(read(text)) == {"spellings"}
    assert read(text, text="a")["a"].nunique() == 4


def test_new_rows_are_read_like_the_fitted_ones():
    like = Like({"ok": ["No", "Yes"], "w": None, "n": None}, {"w": "kg"}, {",": "."})
    table = open_table(io.StringIO('OK,w,n\nYES,5 kg,"1,234"\n'), like=like)
    assert table.frame.to_dict("list") == {"ok": ["Yes"], "w": [5], "n": [1234]}
    with pytest.raises(mx.TableError, match="'5 lb' in line 2, but earlier rows were in 'kg'"):
        open_table(io.StringIO("w\n5 lb\n"), like=like).check()


def test_a_share_that_may_have_changed_its_scale_is_refused_or_doubted():
    like = Like({"a": None}, {"a": "%"})
    assert not open_table(io.StringIO("a\n60%\n"), like=like).doubts
    assert open_table(io.StringIO("a\n60\n"), like=like).doubts[0].kind == "percent"
    with pytest.raises(mx.TableError, match=r"multiply shares.*numbers=\['a'\]"):
        open_table(io.StringIO("a\n0.6\n"), like=like).check()
    assert not open_table(io.StringIO("a\n0.6\n"), Options(numbers="a"), like).refusals


def summary(rows, label, how="sum"):
    units, revenue = rows[["units", "revenue"]].agg(how).round(2)
    return f"{label},,{units},{revenue}\n"


def grouped(label, *, above=False, how="sum"):
    text = HEADER + "\n"
    for name, rows in SALES.groupby("region"):
        parts = rows.to_csv(index=False, header=False), summary(rows, label.format(name), how)
        text += "".join(parts[::-1] if above else parts)
    return text


ASIDES = {
    "total": CSV + summary(SALES, "Total"),
    "any label": CSV + summary(SALES, "Yhteensä"),
    "no label": CSV + summary(SALES, ""),
    "label among numbers": CSV + summary(SALES, ",All").replace(",,", ","),
    "mean": CSV + summary(SALES, "Keskiarvo", "mean"),
    "sum and mean": CSV + summary(SALES, "Alle") + summary(SALES, "Schnitt", "mean"),
    "statistics": CSV + "".join(summary(SALES, x, x) for x in ("min", "mean", "median", "std")),
    "total first": f"{HEADER}\n{summary(SALES, 'Whole country')}{BODY}",
    "subtotals": grouped("{} total"),
    "subtotals and total": grouped("Osasumma {}") + summary(SALES, "Kaikki"),
    "subtotals like rows": grouped("{}"),
    "subtotals above": grouped("All of {}", above=True),
    "means of groups": grouped("{} average", how="mean"),
    "footnote": CSV + "Source: survey,,,\n",
    "bare footnotes": CSV + "Figures are provisional\nSource: us, them, a, b and c\n",
    "footnote apart": CSV + ",,,\nConfidential,,,\nPage,1,,\n",
    "total and footnote": CSV + summary(SALES, "Total") + "* provisional,,,\n",
    "footnote in two cells": CSV + "Note:,years are fiscal,,\n",
    "empty total": CSV + "Total,,,\n",
    "comment": CSV.replace("North", "# new meter, day 2\nNorth", 1),
    "fence": f"```csv\n{CSV}```\n",
    "header again": CSV.replace("North", f"{HEADER}\nNorth", 1),
    "units": f"{HEADER}\n,-,pcs,(EUR)\n{BODY}",
}


@pytest.mark.parametrize("form", ASIDES)
def test_rows_that_are_no_data_are_left_out_with_a_note(form):
    frame = read(ASIDES[form])
    assert_frame_equal(frame, SALES)
    assert kinds(frame) & {"totals", "remarks", "units"}


def test_a_footer_does_not_let_the_other_totals_in():
    assert_frame_equal(read(ASIDES["subtotals and total"], footer=1), SALES)


@pytest.mark.parametrize("seed", range(40))
def test_no_row_of_data_is_taken_for_a_total(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([4, 8, 30, 200])
    steps = np.arange(1, n + 1)
    makers = [steps, 1000 * steps, rng.integers(5, size=n), rng.poisson(40, n), rng.normal(size=n)]
    frame = pd.DataFrame({f"v{j}": makers[j].round(1) for j in rng.permutation(5)[: 1 + seed % 4]})
    frame["rating"] = [*rng.choice(["Good", "Average"], n - 1), "Poor"]
    frame.loc[:1, "rating"] = "Average"
    assert len(read(frame.to_csv(index=False))) == n


@pytest.mark.parametrize("tolled", [[7, 75], [7, 75, 120, 190, 260, 333, 410]])
def test_a_fee_that_comes_again_is_no_subtotal(rng, tolled):
    rides = pd.DataFrame({"fare": rng.lognormal(3, 1, 500).round(4), "toll": 0.0})
    rides["zone"] = rng.choice(["Centre", "Docks", "Park"], 500)
    rides.loc[tolled, "toll"] = 14.6304
    rides.loc[75, "zone"] = "Airport"
    assert len(read(rides.to_csv(index=False))) == 500


def test_words_in_the_first_row_are_no_second_header():
    with pytest.raises(mx.TableError, match="'ND' in line 2"):
        read("a,b\nND,NQ\n1.5,2\n2.5,3\n4,4.5\n")


def test_years_may_be_the_names_within_groups():
    frame = read(
        "land,Sales,,Cost,\n,2023,2024,2023,2024\nPeru,5,6,1,2\nChad,7,9,3,1\nMali,3,2,2,8\n"
    )
    assert list(frame) == ["land", "Sales 2023", "Sales 2024", "Cost 2023", "Cost 2024"]


def test_a_comment_may_have_as_many_commas_as_a_row():
    assert read("t,v\n1,0.5\n2,0.6\n# at 10:30, reset\n4,0.7\n")["t"].tolist() == [1, 2, 4]


def test_rows_with_only_a_label_are_data():
    assert len(read(CSV + "West,,,\nSouth,,,\n")) == 22


@pytest.mark.parametrize(
    "text",
    [
        CSV + "Total,2020,5,7.5\n",
        'a,b\n"1,234",1\n5,2\n',
        column(["1.5", "2.5", "ND"]),
        column(["5 kg", "6 lb"]),
        "10,20,30,40,50\n1,5,3,2,9\n7,7,1,2,3\n",
        CSV + "1,2\n",
    ],
)
def test_every_remedy_works(text):
    with pytest.raises(mx.TableError) as caught:
        read(text)
    remedies = [part for part in caught.value.args[0].parts if isinstance(part, Setting)]
    assert remedies
    for name, value, _ in remedies:
        assert len(read(text, **{name: value})) >= 2


@pytest.mark.parametrize("form", ["plain", "mean", "subtotals", "total first", "footnote"])
def test_chunks_hold_what_the_whole_holds(form, tmp_path, monkeypatch):
    rows = SALES.sample(5000, replace=True, random_state=0).reset_index(drop=True)
    rows["revenue"] += np.arange(5000)

    def lines(part):
        money = part["revenue"].map("${:,.2f}".format)
        region = part["region"].mask(part.index % 97 == 5, part["region"].str.upper())
        remark = np.where(part.index % 2, 'two\n"lines"', '5" nail')
        text = part.assign(region=region, revenue=money, x=remark).to_csv(index=False, header=False)
        return text.replace('"5"" nail"', '5" nail')

    def summed(part, *how):
        return summary(part, *how).replace("\n", ",\n")

    parts = [rows[start : start + 700] for start in range(0, 5000, 700)]
    body = {
        "plain": lines(rows),
        "mean": lines(rows) + summed(rows, "Keskiarvo", "mean"),
        "subtotals": "".join(lines(x) + summed(x, "Osa") for x in parts) + summed(rows, "Kaikki"),
        "total first": summed(rows, "Kaikki") + lines(rows),
        "footnote": lines(rows) + "Source: survey,,,,\n",
    }[form]
    (path := tmp_path / "sales.csv").write_text(f"Sales\n\n{HEADER},x\n{body}")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50_000)
    pieces = list(mx.read_chunks(path))
    assert len(pieces) > 2
    for frame in (mx.read_table(path), pd.concat(pieces, ignore_index=True)):
        assert_frame_equal(frame[list(rows)], rows, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "n_rows", "left_out"),
    [
        ("ccgeneral", 8950, ["CUST_ID", "TESTING"]),
        ("credit", 1000, []),
        ("marketing", 2240, ["ID", "Dt_Customer"]),
        ("superstore", 9994, ["Row ID", "Product Name"]),
        ("taxis", 6433, ["pickup", "dropoff"]),
        ("telco", 7043, ["customerID"]),
    ],
)
def test_well_known_tables_need_no_option(name, n_rows, left_out):
    frame = mx.read_table(outside(f"office/{name}.csv"))
    assert (len(frame), list(unfit_columns(frame))) == (n_rows, left_out)
