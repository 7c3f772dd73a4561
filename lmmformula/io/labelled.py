"""Read the files of SPSS, Stata and R, whose columns carry their own types and labels."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, did_you_mean, list_some, warn
from .column_types import tidy, tidy_cell
from .numerals import respell
from .read_options import Options

_NON_ANSWER_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|77+|88+)")


def read_spss(content: bytes, options: Options, source: str) -> pd.DataFrame:
    """Read a .sav or .zsav file. Values declared missing are missing."""
    from pyreadstat import read_sav

    return _with_labels(*read_sav(io.BytesIO(content), encoding=options.encoding), options, source)


def read_stata(content: bytes, options: Options, source: str) -> pd.DataFrame:
    """Read a .dta file."""
    from pyreadstat import read_dta

    return _with_labels(*read_dta(io.BytesIO(content), encoding=options.encoding), options, source)


def _with_labels(table: Any, about: Any, options: Options, source: str) -> pd.DataFrame:
    text = []
    for name in table.columns:
        if about.readstat_variable_types[name] == "string":
            table[name] = tidy(table[name].astype("str"))
        elif table[name].dtype == object:
            table[name] = table[name].infer_objects()
        if options.labels and (labels := about.variable_value_labels.get(name)):
            table[name] = _label(table[name], labels, about.variable_measure.get(name), options, source)
        if table[name].dtype == "str":
            text.append(name)
    return respell(table, options.decimal, exact=set(table.columns).difference(text))


def _label(
    codes: pd.Series, labels: Mapping[Any, str], measure: str | None, options: Options, source: str
) -> pd.Series:
    """Make a factor in the order of its codes, unless the labels only annotate a numeric scale."""
    codes = codes.mask(codes.isin(list(options.missing or ())))
    seen = sorted(codes.dropna().unique())
    labelled = [code for code in seen if code in labels]
    bare = [code for code in seen if code not in labels]
    if not labelled:
        return codes
    if bare and codes.dtype != "str":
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
    names = [tidy_cell(labels.get(code, "")) or str(code).removesuffix(".0") for code in seen]
    uses = Counter(names)
    names = [
        name if uses[name] == 1 else f"{name} ({str(code).removesuffix('.0')})"
        for name, code in zip(names, seen, strict=True)
    ]
    factor = pd.Categorical(codes, categories=seen, ordered=measure == "ordinal")
    return pd.Series(factor.rename_categories(names), index=codes.index)


def read_r(content: bytes, options: Options, source: str) -> pd.DataFrame:
    """Read the data frame in an .rds or .RData file. Factors keep their order, and no R code runs."""
    from rdata import conversion, parser

    def from_haven(codes: Any, attributes: Mapping[str, Any]) -> Any:
        named = attributes.get("labels")
        if named is None or not options.labels:
            return codes
        labels = {code: str(label) for label, code in named.to_series().items()}
        return _label(pd.Series(codes), labels, None, options, source).array

    def from_days(days: Any, _: Any) -> Any:
        return pd.to_datetime(days, unit="D").array

    def from_frame(columns: Mapping[str, Any], attributes: Any) -> Any:
        flat = {}
        for name, values in columns.items():
            if getattr(values, "ndim", 1) == 1:
                flat[name] = values
                continue
            # scale() and poly() leave a matrix in a column.
            parts = np.asarray(values).T
            flat.update({name if len(parts) == 1 else f"{name}.{i}": part for i, part in enumerate(parts, 1)})
        return conversion.dataframe_constructor(flat, attributes)

    is_workspace = content.startswith(b"RD")
    classes: Any = {
        **conversion.DEFAULT_CLASS_MAP,
        "haven_labelled": from_haven,
        "Date": from_days,
        "data.frame": from_frame,
    }
    with warnings.catch_warnings():
        # rdata remarks on every class that it passes over, such as a tibble's.
        warnings.filterwarnings("ignore", "Missing constructor|Unknown encoding|Tag not implemented")
        parsed = parser.parse_data(content, extension=".rda" if is_workspace else ".rds")
        stored = conversion.convert(parsed, classes, default_encoding=options.encoding or "utf-8")
    table = stored if isinstance(stored, pd.DataFrame) else _choose_frame(stored, options.name)
    return table.rename(columns=str).reset_index(drop=True)


def _choose_frame(stored: Any, wanted: str | None) -> pd.DataFrame:
    objects = stored if isinstance(stored, Mapping) else {}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise DataError("the file holds no data frame. In R, save one with saveRDS(as.data.frame(x), path).")
    if wanted is None and len(frames) > 1:
        raise DataError(
            f"the file holds several data frames ({list_some(frames)}). "
            f"Choose one, as in lmm.read(path, name={next(iter(frames))!r})."
        )
    if wanted is not None and wanted not in frames:
        raise DataError(
            f"there is no data frame {wanted!r} among {list_some(frames)}.{did_you_mean(wanted, frames)}"
        )
    return frames[wanted or next(iter(frames))]
