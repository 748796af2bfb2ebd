"""The default fit that answers a regression of expected/models.json."""

from cases import table

import mixtura as mx

INFLATED = {"zip": "poisson", "zinb": "negative_binomial"}


def fitted(case, seed):
    rows, family = table(case), case["family"]
    settings = {"n_components": case["n_components"], "formula": case["formula"]}
    settings |= {"random_state": seed, "n_jobs": 1}
    if family == "multinomial":
        return mx.MixtureClassifier(**settings).fit(rows)
    if family in INFLATED:
        zeros = case["zero_formula"].removeprefix("~ ")
        settings["zero_inflation"] = zeros == "1" or zeros.split(" + ")
    if mode := case.get("df_mode"):
        fixed = case["parameters"]["df"][0]
        settings["df"] = {"fixed": fixed, "shared": "shared", "per_component": "separate"}[mode]
    model = mx.MixtureRegressor(family=INFLATED.get(family, family), **settings)
    return model.fit(rows, groups=rows.get(case.get("group")))
