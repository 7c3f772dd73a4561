"""R's formula syntax and term algebra. Nothing here knows any data."""

from .arithmetic import evaluate
from .formulas import Formulas, parse_formulas
from .parser import parse_expression
from .syntax import Bracket, Call, Chain, Expression, Literal, Name, Prefix, names_in

__all__ = [
    "Bracket",
    "Call",
    "Chain",
    "Expression",
    "Formulas",
    "Literal",
    "Name",
    "Prefix",
    "evaluate",
    "names_in",
    "parse_expression",
    "parse_formulas",
]
