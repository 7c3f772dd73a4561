"""jamovi's own files, in the layout that it has written since version 0.9."""

import io
import json
import operator
import re
import zipfile
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ..cells import TEXT
from ..column_types import tidy
from ..format_registry import Format
from ..read_options import Options
from ..records import MAX_TEXT_BYTES, check_characters, check_shape, check_values
from ..unpacking import archive_members
from ..value_labels import from_levels, with_filter

_LAYOUT = "1.0.2"
_TYPES = {"number": "<f8", "integer": "<i4", "string": "<i4"}  # a string is its place in strings.bin
_MISSING = np.iinfo(np.int32).min
_RULE = re.compile(r"""\s*(==|!=|<=|>=|<|>)\s*(?:'(.*)'|"(.*)"|([-+]?[\d.]+(?:e[-+]?\d+)?))\s*""")
_COMPARISONS = {"==": "eq", "!=": "ne", "<=": "le", ">=": "ge", "<": "lt", ">": "gt"}


def recognises(content: bytes) -> bool:
    members = set(archive_members(content))
    return {"metadata.json", "data.bin"} <= members and "analyses.json" not in members


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def part(*names: str) -> bytes:
            return next((archive.read(name) for name in names if name in archive.namelist()), b"")

        version = re.search(rb"Data-Archive-Version: *(\S+)", part("meta", "META-INF/MANIFEST.MF"))
        if (layout := version[1].decode() if version else "unknown") != _LAYOUT:
            raise _other_layout(f"its layout is {layout}, and only {_LAYOUT} is known")
        about, labels = _parse(part("metadata.json"))["dataSet"], _parse(part("xdata.json") or b"{}")
        data, strings = part("data.bin"), part("strings.bin")
    rows, fields = about["rowCount"], about["fields"]
    check_shape(rows, len(fields))
    if len(data) != rows * sum(np.dtype(_TYPES[field["type"]]).itemsize for field in fields):
        raise _other_layout("its data do not have the size that it declares")
    table, passes, start = {}, np.ones(rows, bool), 0
    for field in fields:
        stored = np.frombuffer(data, _TYPES[field["type"]], rows, start)
        start += stored.nbytes
        if field.get("columnType") == "Filter":
            passes &= (stored == 1) | (not field.get("active", True))
        else:
            own = labels.get(field["name"], {}).get("labels") or []
            table[field["name"]] = _column(field, stored, own, strings, options, source)
    return with_filter(pd.DataFrame(table), passes, source)


def _parse(content: bytes) -> Any:
    if len(content) > MAX_TEXT_BYTES:
        raise _other_layout("its description of the columns is past the limit")
    check_values(sum(map(content.count, b",[{")))
    return json.loads(content)


def _column(
    field: dict[str, Any], stored: Any, labels: list[Any], strings: bytes, options: Options, source: str
) -> pd.Series:
    values = pd.Series(stored, name=field["name"])
    if field["type"] == "string":
        return _without_missing(_texts(values, strings), field)
    values = values if field["type"] == "number" else values.mask(values == _MISSING)
    if field["measureType"] in ("Continuous", "ID") or not labels:
        return _without_missing(values, field)
    # A level is stored as its code, its label, and the text that it was imported as.
    is_text = field.get("dataType") == "Text"
    levels = {
        code: ((rest[0] if rest else label) if is_text else code, label) for code, label, *rest in labels
    }
    shown = values.map({code: label for code, (_, label) in levels.items()})
    if is_text:
        values = values.map({code: value for code, (value, _) in levels.items()})
    values = _without_missing(values, field, shown)
    return from_levels(values, list(levels.values()), field["measureType"] == "Ordinal", options, source)


def _texts(places: pd.Series, strings: bytes) -> pd.Series:
    texts, total = {}, 0
    for place, count in places[places >= 0].value_counts().items():
        end = strings.index(b"\0", place)
        check_characters(total := total + (end - place) * count)
        texts[place] = strings[place:end].decode()
    return tidy(places.map(texts).astype(TEXT)).rename(places.name)


def _without_missing(values: pd.Series, field: dict[str, Any], shown: pd.Series | None = None) -> pd.Series:
    """Apply the column's rules for missing values, such as `== 99` or `== 'refused'`."""
    for rule in field.get("missingValues") or ():
        if not (match := _RULE.fullmatch(rule)):
            raise _other_layout(f"the rule {rule!r} for missing values of '{field['name']}' is not known")
        compare, mark = getattr(operator, _COMPARISONS[match[1]]), match[match.lastindex or 0]
        if match[4]:
            values = values.mask(compare(pd.to_numeric(values, errors="coerce"), float(mark)))
        else:
            values = values.mask(compare((values if shown is None else shown).astype(TEXT), mark))
    return values


def _other_layout(why: str) -> DataError:
    return DataError(
        f"this jamovi file cannot be read: {why}. Open it in jamovi, and save it again or export it as CSV."
    )


FORMAT = Format("a jamovi file", ("omv",), recognises, read, is_typed=True, may_be_aside=True)
