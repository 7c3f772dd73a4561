"""JSON that holds a list of trials, as jsPsych, lab.js and JATOS save it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...errors import DataError, did_you_mean, list_some
from ..format_registry import Format
from ..numerals import respell
from ..read_options import Options
from ..records import Record, check_text_size, check_values, table_of_records

# A comment or a code fence above it is damage, but the file is still JSON.
_START = re.compile(rb'\s*(?:(?://|/\*|```)[^\n]*+\s*+){0,9}(?:(?:\[\s*)*\{\s*(?:"|\})|\[\s*\]\s*\Z)')
_NEXT = re.compile(r"[^\s,]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # what is left of an emoji when JavaScript cuts text
_USUAL_LISTS = ("trials", "data")
_MOST_LEVELS = 20
_LONGEST_NAME = 1000
_SUBMISSION = "submission"


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    check_text_size(content)
    check_values(sum(map(content.count, b",[{")))
    numeric: set[str] = set()

    def records() -> Iterator[Record]:
        for number, trial in enumerate(_trials(_parse(content.decode()), options.name), 1):
            cells: dict[str, str] = {}
            _flatten(trial, "", cells, numeric)
            yield number, cells

    try:
        table = table_of_records(records())
    except RecursionError:
        raise _too_deep() from None
    return respell(table, options.decimal, exact=numeric)


def _parse(text: str) -> Any:
    """One value, or a list of those that follow each other, as JATOS appends its submissions."""
    decoder, values, position = json.JSONDecoder(strict=False), [], len(text) - len(text.lstrip())
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position = following.start() if (following := _NEXT.search(text, position)) else len(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"the JSON is cut short or damaged at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Correct it there, or download it again."
        ) from None
    return values[0] if len(values) == 1 else values


def _trials(value: Any, name: str | None) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield from _trials_of_object(value, name)
        return
    wrappers = [name] if name else _USUAL_LISTS
    is_wrapped = any(_is_trials(x.get(key)) for x in value if isinstance(x, dict) for key in wrappers)
    if not is_wrapped and all(isinstance(x, dict) for x in value):
        yield from value
        return
    for number, part in enumerate(value, 1):
        if isinstance(part, dict):
            key = next((key for key in wrappers if _is_trials(part.get(key))), None)
            part = [part] if key is None else _trials_of_object(part, key)
        elif part != [] and not _is_trials(part):
            raise _no_trials()
        for trial in part:
            yield trial | {f"source_{_SUBMISSION}" if _SUBMISSION in trial else _SUBMISSION: number}


def _trials_of_object(value: dict[str, Any], name: str | None) -> Iterator[dict[str, Any]]:
    """A list of trials beside what holds for them all, or columns of one length."""
    lists = [key for key, x in value.items() if _is_trials(x)]
    if name is not None and name not in lists:
        raise DataError(
            f"there is no list of trials {name!r} among {list_some(value)}.{did_you_mean(name, lists)}"
        )
    if name is None and len(lists) > 1:
        raise DataError(
            f"the JSON holds several lists of trials ({list_some(lists)}). "
            f"Choose one, as in lmm.read(path, name={lists[0]!r})."
        )
    if lists:
        shared = {key: x for key, x in value.items() if key not in lists}
        yield from (shared | trial for trial in value[name or lists[0]])
        return
    columns = {key: x for key, x in value.items() if isinstance(x, list)}
    if len(set(map(len, columns.values()))) > 1 or any(isinstance(x, dict) for x in value.values()):
        raise _no_trials()
    if any(isinstance(cell, list) for x in columns.values() for cell in x):
        raise _no_trials()
    rows = zip(*columns.values(), strict=True) if columns else [()]
    yield from (value | dict(zip(columns, cells, strict=True)) for cells in rows)


def _is_trials(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _flatten(
    value: dict[str, Any], prefix: str, cells: dict[str, str], numeric: set[str], level: int = 1
) -> None:
    """An object within a trial gives columns such as response.age, and a list stays text."""
    if level > _MOST_LEVELS:
        raise _too_deep()
    for key, cell in value.items():
        name = prefix + _valid(key)
        if len(name) > _LONGEST_NAME:
            raise DataError(f"the JSON has a name of over {_LONGEST_NAME:,} characters: '{name[:40]}…'.")
        if name in cells:
            raise DataError(f"a trial has '{name}' both as a name and inside an object. Rename one.")
        if isinstance(cell, str):
            cells[name] = _valid(cell)
        elif isinstance(cell, dict):
            _flatten(cell, f"{name}.", cells, numeric, level + 1)
        elif isinstance(cell, list):
            cells[name] = _valid(json.dumps(cell, ensure_ascii=False))
        else:
            cells[name] = "" if cell is None else repr(cell)
            if type(cell) is float:
                numeric.add(name)


def _valid(text: str) -> str:
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def _no_trials() -> DataError:
    return DataError(
        'the JSON is neither a list of trials, as in [{"rt": 512}, {"rt": 634}], nor columns of one length. '
        "Export the data as CSV, or pass the table that pandas.read_json makes of it."
    )


def _too_deep() -> DataError:
    return DataError(f"the JSON is nested more than the limit of {_MOST_LEVELS} levels. Export flat trials.")


FORMAT = Format("JSON", ("json", "jsonl"), _START.match, read, is_text=True, may_be_aside=True)
