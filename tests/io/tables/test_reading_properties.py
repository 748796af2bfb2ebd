"""Random tables come back as they were saved, and damaged files give a table or a clear error."""

import csv
import io
import os
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixtura as mx
from mixtura.io.screening import unfit_columns
from mixtura.io.tables import open_table

ROUNDS = int(os.environ.get("MIXTURA_FUZZ_ROUNDS", 300))
WORDS = [
    "Oslo",
    "New York",
    "a,b",
    "c;d",
    'the "one"',
    "two\nlines",
    "Genève",
    "None",
    "=1+1",
    "#1",
]
SPLINTERS = [
    *(bytes([byte]) for byte in b',;\t| "\n\r\0#.-0e\xff\x1f\x0c'),
    *(b"NA", b"1e999", b"9" * 400, b"inf", b"True", b"2024-02-30", b"1/1/0001", b"\xef\xbb\xbf"),
]


def random_file(rng):
    """A frame, and its bytes in one of the ways that people save one."""
    n = rng.choice([2, 3, 8, 30, 250])
    makers = [
        lambda: rng.randrange(-999, 9999) + rng.choice([0.5, 0.25]),
        lambda: rng.randrange(1000),
        lambda: rng.choice(WORDS),
        lambda: rng.choice([np.nan, 1.5, -20.25, 3.5]),
    ]
    chosen = [makers[0], *rng.choices(makers, k=rng.randrange(1, 5))]
    rng.shuffle(chosen)
    frame = pd.DataFrame({f"v{j}": [make() for _ in range(n)] for j, make in enumerate(chosen)})
    separator, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
    text = frame.to_csv(
        index=False,
        sep=separator,
        decimal=rng.choice(".,"),
        na_rep=rng.choice(["", "NA"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=end,
    )
    above = rng.choice(["", "", f"Our survey{end}", f"Made in May, 2024{end}{end}", f"# note{end}"])
    below = rng.choice(["", end, separator * (frame.shape[1] - 1) + end])
    return frame, (above + text + below).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_random_tables_come_back():
    for seed in range(ROUNDS):
        frame, data = random_file(random.Random(seed))
        if (frame == "None").all().any():
            continue  # alone in a column, that word is a missing number
        assert_frame_equal(mx.read_table(io.BytesIO(data)), frame, obj=f"seed {seed}")


def damage(data, rng):
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(min(len(data), rng.choice([30, len(data)])) + 1)
        cut = rng.choice([0, 0, 1, 3, 20, len(data)])
        data = data[:at] + rng.choice(SPLINTERS) + data[at + cut :]
    return data


def test_damaged_files_give_a_table_or_our_error():
    n_read = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        try:
            table = open_table(io.BytesIO(damage(random_file(rng)[1], rng)))
        except mx.TableError:
            continue
        n_read += 1
        assert (
            table.verbatim().shape == table.frame.shape == (len(table.rows), table.frame.shape[1])
        )
        assert set(unfit_columns(table.frame)) <= set(table.frame)
    assert 0.3 * ROUNDS < n_read < 0.9 * ROUNDS
