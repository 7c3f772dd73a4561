"""Read a test's recorded call: its arguments, columns and files, and the script that repeats it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..designs.columns import parse_exclusions
from ..errors import FormulaError
from ..formula import names_in, parse_expression
from ..io.column_types import tidy_cell
from ..io.provenance import RecordedCall, Source
from .scripts import Script, Writer

# The arguments that can name columns, and those that can be raw observations.
_NAMING = (
    *("x", "y", "k", "k1", "counts", "formula", "table", "effect", "se"),
    *("paired", "id", "covariates", "null", "control", "weights", "labels"),
)
_OBSERVED = ("x", "y", "k", "table", "data", "effect", "se")


def write_test_script(result: Any, embed_data: bool, follow_ups: Mapping[str, Any]) -> Script:
    call: RecordedCall | None = getattr(result, "_call", None)
    if call is None:
        return Script("", "This result is part of a larger analysis, whose own report has the script.")
    given = arguments_by_name(call)
    writer = Writer(embed_data, columns_used(result, given))
    written = {
        name: writer.observations(value) if name in _OBSERVED and _is_array(value) else _as_list(value)
        for name, value in given.items()
    }
    positional = list(written)[: len(call.arguments)]
    while positional and written[positional[-1]] is None:
        positional.pop()
    keywords = {
        name: value
        for name, value in written.items()
        if name not in positional
        if not (isinstance(value, str | float | int | tuple | None) and value == call.defaults[name])
    }
    call = RecordedCall(call.function, tuple(written[name] for name in positional), keywords)
    asked = ", ".join(f"{name}={writer.value(_as_list(value))}" for name, value in follow_ups.items())
    script = writer.script("result", call, ["print(result)", f"print(result.text({asked}))"])
    return replace(script, remark=f"This Python script gives the same numbers. {script.remark}")


def columns_used(result: Any, given: dict[str, Any], *, conditions: bool = True) -> set[str] | None:
    """Name the columns that a call reads, or give None for a table of counts, which is read whole."""
    source = next((value for value in given.values() if isinstance(value, Source)), None)
    if source is None or given.get("table") is source:
        return None
    texts = [x for name in _NAMING for x in np.ravel(np.array(given.get(name), dtype=object))]
    names = {name for text in texts if type(text) in (str, int, np.str_) for name in names_read(str(text))}
    names |= set(result._columns_read)
    if conditions:
        names |= {name for node in parse_exclusions(given.get("exclude")).values() for name in names_in(node)}
    names = set(map(tidy_cell, names))
    return {str(name) for name in source.table.columns if tidy_cell(str(name)) in names or "." in names}


def names_read(text: str) -> set[str]:
    try:
        return {text, *names_in(parse_expression(text))}
    except FormulaError:
        return {text}


def arguments_by_name(call: RecordedCall) -> dict[str, Any]:
    return dict(zip(call.defaults, call.arguments, strict=False)) | dict(call.keywords)


def _is_array(value: Any) -> bool:
    """Tell observations from a number, a column's name or a list of names."""
    if isinstance(value, Source) or np.ndim(value) == 0:
        return False
    return not all(isinstance(item, str) for item in value)


def _as_list(value: Any) -> Any:
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        return value.to_dict()  # such as counts by category
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def formulas_of(result: Any) -> list[str]:
    call = getattr(result, "_call", None)
    return [x for x in call.arguments[:1] if isinstance(x, str) and "~" in x] if call else []


def input_files(result: Any) -> list[Path]:
    call = getattr(result, "_call", None)
    return [file for source in call.sources for file in source.files] if call else []
