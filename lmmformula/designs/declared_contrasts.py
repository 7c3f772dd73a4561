"""The contrasts that a table brings from R, joined with those that a call gives."""

from typing import Any

import pandas as pd

from ..formula import Formulas, Name
from ..formula.pasted import is_call
from ..formula.terms import expand
from ..io.provenance import CONTRASTS
from .contrasts import ContrastChoice, Weights, read_codings


def all_contrasts(formulas: Formulas, table: pd.DataFrame, given: ContrastChoice) -> dict[str, Any] | None:
    """In JSON's types. As in R, a table's own hold where a formula has the bare factor."""
    found = dict(given or {}) if read_codings(given) else {}
    if declared := table.attrs.get(CONTRASTS):
        sides = [expand(right, list(map(str, table.columns))) for right in formulas.linear.values()]
        sides += [bar.effects for side in sides for bar in side.bars]
        bare = {node.name for side in sides for node in side.variables if isinstance(node, Name)}
        calls = [node for side in sides for node in side.variables if is_call(node, "cs")]
        bare |= {x.name for call in calls for x in call.children if isinstance(x, Name)}
        factors = bare.intersection(table.select_dtypes(exclude=["number", "bool"]).columns)
        found = {name: coding for name, coding in declared.items() if name in factors} | found
    plain = {name: x.plain() for name, x in read_codings(found).items() if isinstance(x, Weights)}
    return {str(name): x for name, x in found.items()} | plain or None
