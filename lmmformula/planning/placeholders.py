"""Make a model from a design that has no responses yet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..api.model import Model
from ..errors import DataError, Error
from ..families.base.family import Family
from ..families.registry import find_family
from ..formula import Formulas, names_in, parse_formulas
from ..formula.terms import expand
from ..io.recording import open_source
from .runner import quietly

_LEAST_ROWS = 24


def model_of_design(formula: str | Sequence[str], data: Any, family: str | Family, values: Any) -> Model:
    """Responses that `data` lacks get stand-ins, which every simulation replaces.

    If it lacks the column of people too, it holds the trials of one person.
    """
    formulas, source, found = parse_formulas(formula), open_source(data), find_family(family)
    table = source.table.copy()
    bars = [bar for right in formulas.linear.values() for bar in expand(right, []).bars]
    groups = {name for bar in bars for node in bar.group for name in names_in(node)} - set(table.columns)
    if len(groups) == 1 and not _answers(formulas) & set(table.columns):
        people = max(4, _LEAST_ROWS // max(len(table), 1))
        table = pd.concat(
            [table.assign(**dict.fromkeys(groups, k)) for k in range(people)], ignore_index=True
        )
    if not (lacking := sorted(_answers(formulas) - set(table.columns))):
        return Model(formula, source, family)
    if "set" in formulas.response_terms or found.specialise or len(formulas.response) > 1:
        raise DataError(
            f"data lacks '{lacking[0]}', from which the {found.name} family learns its categories or sets. "
            "Add it with any valid responses; they are replaced in every simulation."
        )
    table = table.assign(**{name: _stand_in(name, formulas, found, table, values) for name in lacking})
    try:
        with quietly():
            model = Model(formula, table, family)
    except Error as error:
        raise type(error)(
            f"{error}\n(data lacks '{lacking[0]}', so stand-in responses were tried.)"
        ) from None
    model._source = source  # whose files no journal may replace
    return model


def _answers(formulas: Formulas) -> set[str]:
    nodes = [*formulas.response, *formulas.response_terms.get("dec", {}).values()]
    return {name for node in nodes for name in names_in(node)}


def _stand_in(name: str, formulas: Formulas, family: Family, table: pd.DataFrame, values: Any) -> Any:
    def column(term: str) -> pd.Series | None:
        nodes = formulas.response_terms.get(term, {}).values()
        return next((table[x] for node in nodes for x in names_in(node) if x in table.columns), None)

    turns = np.arange(len(table))
    if all(name not in names_in(node) for node in formulas.response):  # a choice
        return turns % 2 if (target := column("target")) is None else target
    if (level := column("stim")) is not None:  # so that the curve rises
        return (level.rank(method="dense") > level.nunique() / 2).astype(int)
    if "thres" in family.terms:
        given = values.keys() if isinstance(values, Mapping | pd.Series) else ()
        return 1 + turns % max(2, 1 + sum(str(x).startswith("b_Intercept[") for x in given))
    return turns % 2 if family.discrete else np.random.default_rng(0).uniform(0.3, 0.9, len(table))
