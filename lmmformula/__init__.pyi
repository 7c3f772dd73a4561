from .errors import AnalysisWarning as AnalysisWarning
from .errors import DataError as DataError
from .errors import Error as Error
from .errors import FormulaError as FormulaError
from .errors import PriorError as PriorError

__version__: str
from .classical.binomial import binomial_test as binomial_test
from .classical.contingency_tables import contingency as contingency
from .classical.correlations import correlation as correlation
from .classical.correlations import correlation_from_stats as correlation_from_stats
from .classical.descriptives import describe as describe
from .classical.regressions import regression as regression
from .classical.regressions import regression_from_stats as regression_from_stats
from .classical.ttests import meta_ttest as meta_ttest
from .classical.ttests import ttest as ttest
from .classical.ttests import ttest_from_stats as ttest_from_stats
from .classical.variance_analysis import anova as anova
from .classical.wide import from_wide as from_wide
from .evidence.bayes_factor import BayesFactor as BayesFactor
from .interface.fitting import Fit as Fit
from .interface.fitting import Model as Model
from .interface.fitting import fit as fit
from .matrices.building import design as design
from .matrices.designs import Design as Design
from .priors.spelling import prior as prior
from .reading import read as read
from .posterior.quantity import Quantity as Quantity
