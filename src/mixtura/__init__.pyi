from . import losses as losses
from .analysis.committee import committee_errors as committee_errors
from .estimators.bagging import BaggingClassifier as BaggingClassifier
from .estimators.bagging import BaggingRegressor as BaggingRegressor
from .estimators.boosting import AdaBoostClassifier as AdaBoostClassifier
from .estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
from .estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
from .exceptions import FitWarning as FitWarning
from .exceptions import RowError as RowError
from .io.grid import TableError as TableError
from .io.tables import read_table as read_table

__version__: str
from . import families as families
from .estimators.density import BinomialMixture as BinomialMixture
from .estimators.density import GaussianMixture as GaussianMixture
from .estimators.density import Mixture as Mixture
from .estimators.density import PoissonMixture as PoissonMixture
from .estimators.regression import MixtureClassifier as MixtureClassifier
from .estimators.regression import MixtureRegressor as MixtureRegressor
from .estimators.ridge import BayesianRidge as BayesianRidge
from .estimators.bayes import BayesClassifier as BayesClassifier
from .estimators.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from .estimators.discriminant import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
from .estimators.naive_bayes import BernoulliNB as BernoulliNB
from .estimators.naive_bayes import GaussianNB as GaussianNB
from .estimators.naive_bayes import HistogramNB as HistogramNB
from .estimators.naive_bayes import NaiveBayes as NaiveBayes
