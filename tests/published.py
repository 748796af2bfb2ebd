"""The published analyses: each case as an estimator and its arguments."""

from reference import expected, table

import mixtura as mx

CASES = {case["name"]: case for case in expected("published")}


def estimator(case, **settings):
    if case["model"] == "gaussian_mixture":
        return mx.GaussianMixture(case["k"], case["covariance"], **settings)
    if case["model"] == "binomial_mixture":
        return mx.BinomialMixture(case["k"], **settings)
    return mx.MixtureRegressor(
        case["k"],
        case["family"],
        case["features"],
        case["gate_features"] or None,
        case.get("variance", "separate"),
        case["shared"] or None,
        **settings,
    )


def arguments(case):
    rows = table(case["file"])
    columns = list(dict.fromkeys(case["features"] + case["gate_features"]))
    vectors = {name: rows[case[name]] for name in ("trials", "offset", "groups") if name in case}
    return {"X": rows[columns], "y": rows[case["target"]] if "target" in case else None, **vectors}


def reaches_best(case, log_likelihood):
    """Within 0.01 of the best known maximum, or 0.1 of a supremum on the boundary."""
    real = [other["loglik"] for other in case["other_maxima"] if other["kind"] != "spurious"]
    tolerance = 0.01 if case["optimum"] == "finite" else 0.1
    return any(abs(log_likelihood - best) < tolerance for best in [case["best_loglik"], *real])
