"""What the summary of a mixture says of its components."""

import pandas as pd

import mixtura as mx


def test_a_summary_tells_one_of_two_levels(rng):
    answers = {"cooks": rng.choice(["no", "yes"], 60), "diet": rng.choice([*"abc"], 60)}
    summary = mx.Mixture().fit(pd.DataFrame(answers)).summary()
    [told] = [each for each in summary.sentences if each.startswith("Component 0")]
    assert summary.title == "Latent classes"
    assert "p(cooks=no)" not in told
    assert all(name in told for name in ("p(cooks=yes)", "p(diet=a)", "p(diet=b)", "p(diet=c)"))
