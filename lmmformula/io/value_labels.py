"""Codes with value labels, as SPSS, Stata, R's haven, JASP and jamovi keep them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import list_some, warn
from .cells import TEXT
from .column_types import tidy, tidy_cell
from .numerals import is_number, readings, respell
from .read_options import Options

_NON_ANSWER_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|77+|88+)")


def from_readstat(table: Any, about: Any, options: Options, source: str) -> pd.DataFrame:
    """Apply the labels that pyreadstat gives beside a table."""
    text = []
    for name in table.columns:
        if about.readstat_variable_types[name] == "string":
            table[name] = tidy(table[name].astype(TEXT))
        elif table[name].dtype == object:
            table[name] = table[name].infer_objects()
        if options.labels and (labels := about.variable_value_labels.get(name)):
            is_ordinal = about.variable_measure.get(name) == "ordinal"
            table[name] = with_labels(table[name], labels, is_ordinal, options, source)
        if table[name].dtype == TEXT:
            text.append(name)
    return respell(table, options.decimal, exact=set(table.columns).difference(text))


def with_labels(
    codes: pd.Series,
    labels: Mapping[Any, str],
    is_ordinal: bool,
    options: Options,
    source: str,
    order: Sequence[Any] = (),
) -> pd.Series:
    """Make a factor in this `order` or that of its codes, unless the labels only annotate a numeric scale."""
    codes = codes.mask(codes.isin(list(options.missing or ())))
    # Stata also labels its kinds of missing value, which are letters or NaN.
    labels = {x: text for x, text in labels.items() if isinstance(x, str) == (codes.dtype == TEXT) and x == x}
    seen = sorted(codes.dropna().unique())
    labelled = [code for code in seen if code in labels]
    bare = [code for code in seen if code not in labels]
    if not labelled:
        return codes
    if bare and codes.dtype != TEXT:
        non_answers = [
            f"{code:g} ('{labels[code]}')"
            for code in labelled
            if _NON_ANSWER_CODE.fullmatch(f"{code:g}") and not bare[0] - 1 <= code <= bare[-1] + 1
        ]
        if non_answers:
            warn(
                f"{source}: in '{codes.name}', {list_some(non_answers)} is not declared missing, so it "
                "counts as a value. Declare it in the file, or use lmm.read(path, missing=[...])."
            )
        has_anchors = min(labels) < bare[0] and bare[-1] < max(labels)
        if has_anchors or len(labelled) <= len(bare):
            return codes
    places = {code: place for place, code in enumerate(order)}
    seen.sort(key=lambda code: places.get(code, len(places)))
    names = [tidy_cell(labels.get(code, "")) or str(code).removesuffix(".0") for code in seen]
    uses = Counter(names)
    names = [
        name if uses[name] == 1 else f"{name} ({str(code).removesuffix('.0')})"
        for name, code in zip(names, seen, strict=True)
    ]
    factor = pd.Categorical(codes, categories=seen, ordered=is_ordinal)
    return pd.Series(factor.rename_categories(names), index=codes.index, name=codes.name)


def from_levels(
    values: pd.Series, levels: Sequence[tuple[Any, str]], is_ordinal: bool, options: Options, source: str
) -> pd.Series:
    """JASP and jamovi list every value of a factor, with a label that may only repeat it."""
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() == values.count() and numbers.nunique() == values.nunique():
        known = pd.to_numeric(pd.Series([value for value, _ in levels], dtype=object), errors="coerce")
        values, order = numbers.astype(float), known.tolist()
        texts = zip(order, (label for _, label in levels), strict=True)
        labels = {x: label for x, label in texts if label and not _spells(label, x)}
    else:
        values, order = (
            values.map(_as_text, na_action="ignore").astype(TEXT),
            [_as_text(x) for x, _ in levels],
        )
        labels = {x: label or x for x, (_, label) in zip(order, levels, strict=True)}
    return with_labels(values, labels, is_ordinal, options, source, order) if options.labels else values


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"


def _spells(label: str, number: float) -> bool:
    return is_number(label) and any(abs(x - number) <= 0.5 * 10.0**-places for x, places in readings(label))


def with_filter(table: pd.DataFrame, passes: np.ndarray, source: str) -> pd.DataFrame:
    """A file's filter belongs to its analyses, so every row is kept and a column records it."""
    if passes.all():
        return table
    name = "filter"
    while name in table:
        name = f"source_{name}"
    warn(
        f"{source}: the file's filter hides {(~passes).sum():,} of {len(passes):,} rows. All were read. "
        f'To leave those out, give exclude="!{name}".'
    )
    return table.assign(**{name: passes})
