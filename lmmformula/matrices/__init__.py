"""Formulas and a table become checked model matrices, with the encoding kept for new data."""

from .building import build_design
from .designs import Design
from .estimable import check_estimable
from .tables import apply_exclusions, as_factor, evaluate_column

__all__ = [
    "Design",
    "apply_exclusions",
    "as_factor",
    "build_design",
    "check_estimable",
    "evaluate_column",
]
