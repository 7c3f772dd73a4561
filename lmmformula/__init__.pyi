from .errors import AnalysisWarning as AnalysisWarning
from .errors import DataError as DataError
from .errors import Error as Error
from .errors import FormulaError as FormulaError
from .errors import PriorError as PriorError

__version__: str
from .reading import read as read
from .evidence.bayes_factor import BayesFactor as BayesFactor
