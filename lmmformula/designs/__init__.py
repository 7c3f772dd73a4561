"""Formulas and a table become checked model matrices, with the encoding kept for new data."""

from .build import build_design
from .columns import apply_exclusions, as_factor, evaluate_column
from .design import Design
from .estimable import check_estimable

__all__ = [
    "Design",
    "apply_exclusions",
    "as_factor",
    "build_design",
    "check_estimable",
    "evaluate_column",
]
