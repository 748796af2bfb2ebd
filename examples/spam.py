"""Five generative classifiers on Spambase, and a threshold fit for a real spam filter."""

import pandas as pd
from common import options, panels, save, table
from sklearn import discriminant_analysis, naive_bayes
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx

out = options(__doc__).parse_args().out
mail, splits = table("spambase"), table("spambase_splits")
X, y = mail.drop(columns="type"), mail["type"]

ours = {
    "LDA": mx.LinearDiscriminantAnalysis(),
    "QDA": mx.QuadraticDiscriminantAnalysis(),
    "Bernoulli": mx.BernoulliNB(),
    "Gaussian": mx.GaussianNB(reg_covar=1e-9 * X.var().max()),  # what scikit-learn adds
    "Histogram": mx.HistogramNB(bins="class_means"),
}
theirs = {
    "LDA": discriminant_analysis.LinearDiscriminantAnalysis(),
    # Without reg_param it refuses a fold in which one class has a constant column.
    "QDA": discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=1e-3),
    "Bernoulli": make_pipeline(StandardScaler(), naive_bayes.BernoulliNB()),  # cut at the mean
    "Gaussian": naive_bayes.GaussianNB(),
}
folds = PredefinedSplit(splits["fold"])
accuracy = {
    library: {name: cross_val_score(model, X, y, cv=folds).mean() for name, model in models.items()}
    for library, models in (("mixtura", ours), ("scikit-learn", theirs))
}
print("Accuracy over ten folds")
print(pd.DataFrame(accuracy).round(4).to_string(na_rep=""), end="\n\n")

test = splits["holdout_a"] == 1
naive = {
    name: ours[name].fit(X[~test], y[~test]) for name in ("Bernoulli", "Gaussian", "Histogram")
}
left, right = panels(1, 2, (4.4, 4.4))
mx.plot.roc(naive, X[test], y[test], ax=left).set_title("naive Bayes on the test rows")

# Losing good mail is far worse than seeing spam. The test rows have no say in the threshold.
careful = mx.choose_threshold(ours["Bernoulli"], X[~test], y[~test], max_fpr=0.01, positive="spam")
for name, model in (("At even odds", naive["Bernoulli"]), ("With a cap of 1%", careful)):
    lost, caught = pd.Series(model.predict(X[test]) == "spam").groupby(y[test].to_numpy()).mean()
    print(
        f"{name}, Bernoulli catches {caught:.1%} of the test spam and loses {lost:.1%} of the rest."
    )
mx.plot.roc(careful, ax=right).set_title("choosing the filter's threshold")
save(out, "spam")
