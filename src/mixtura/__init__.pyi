from . import datasets as datasets
from . import families as families
from . import losses as losses
from . import plot as plot
from . import report as report
from ._rules import ModelFileError as ModelFileError
from .analysis.committee import committee_errors as committee_errors
from .analysis.compare import Comparison as Comparison
from .analysis.compare import compare as compare
from .analysis.dependence import local_dependence as local_dependence
from .analysis.matching import match_components as match_components
from .analysis.outcomes import outcome_by_class as outcome_by_class
from .analysis.pooling import pool_estimates as pool_estimates
from .analysis.resampling import bootstrap as bootstrap
from .analysis.resampling import likelihood_ratio_test as likelihood_ratio_test
from .analysis.scoring import log_likelihood_scorer as log_likelihood_scorer
from .analysis.threshold import choose_threshold as choose_threshold
from .data.pooling import pool_rare_levels as pool_rare_levels
from .estimators.bayes.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from .estimators.bayes.discriminant import (
    QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis,
)
from .estimators.bayes.general import BayesClassifier as BayesClassifier
from .estimators.bayes.naive import BernoulliNB as BernoulliNB
from .estimators.bayes.naive import GaussianNB as GaussianNB
from .estimators.bayes.naive import HistogramNB as HistogramNB
from .estimators.bayes.naive import NaiveBayes as NaiveBayes
from .estimators.finder.estimator import GroupFinder as GroupFinder
from .estimators.finder.estimator import find_groups as find_groups
from .estimators.mixtures.classes import BinomialMixture as BinomialMixture
from .estimators.mixtures.classes import Mixture as Mixture
from .estimators.mixtures.classes import PoissonMixture as PoissonMixture
from .estimators.mixtures.classification import MixtureClassifier as MixtureClassifier
from .estimators.mixtures.clusters import GaussianMixture as GaussianMixture
from .estimators.mixtures.clusters import StudentMixture as StudentMixture
from .estimators.mixtures.regression import MixtureRegressor as MixtureRegressor
from .estimators.ridge import BayesianRidge as BayesianRidge
from .estimators.thresholded import ThresholdedClassifier as ThresholdedClassifier
from .estimators.trees.bagging import BaggingClassifier as BaggingClassifier
from .estimators.trees.bagging import BaggingRegressor as BaggingRegressor
from .estimators.trees.boosting import AdaBoostClassifier as AdaBoostClassifier
from .estimators.trees.single import DecisionTreeClassifier as DecisionTreeClassifier
from .estimators.trees.single import DecisionTreeRegressor as DecisionTreeRegressor
from .exceptions import FitWarning as FitWarning
from .exceptions import RowError as RowError
from .findings import Finding as Finding
from .io.model_file import load as load
from .io.model_file import save as save
from .io.tables import TableError as TableError
from .io.tables import read_chunks as read_chunks
from .io.tables import read_table as read_table

__version__: str
