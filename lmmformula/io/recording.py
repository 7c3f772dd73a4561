"""Record a test's call and its data, so that its report can hold a script that makes it again."""

import copy
import inspect
import os
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from .provenance import RecordedCall, Source, copy_table, naming_file_rows, source_of


def open_source(data: Any) -> Source:
    """Read any `data` argument into a table that nobody else can change, keeping track of its files."""
    from .sources import as_table

    return source_of(copy_table(as_table(data), deep=True))


def recorded[**P, R](table_at: int | None = None) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a test's result remember its call.

    A path is read here, so that the report has the table even if the file changes. It is the keyword `data`,
    or the positional argument `table_at` if there is no such keyword.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        defaults = {name: x.default for name, x in inspect.signature(function).parameters.items()}
        name_at = None if table_at is None else list(defaults)[table_at]

        @wraps(function)
        def run(*arguments: P.args, **keywords: P.kwargs) -> R:
            given: dict[Any, Any] = dict(enumerate(arguments)) | keywords
            has_data = given.get("data") is not None
            place = "data" if has_data else table_at if table_at in given else name_at
            if not has_data and "y" in defaults and given.get(1, given.get("y")) is not None:
                place = None  # two samples
            kept = {key: _keep(value, may_be_table=key == place) for key, value in given.items()}
            if isinstance(source := kept.get(place), Source):
                given[place] = source.table
            positions = range(len(arguments))
            with naming_file_rows(source.table if isinstance(source, Source) else None):
                result = function(*[given.pop(k) for k in positions], **given)
            call = RecordedCall(function.__name__, tuple(kept.pop(k) for k in positions), kept, defaults)
            object.__setattr__(result, "_call", call)  # results are frozen
            return result

        return run

    return decorate


def _keep(value: Any, *, may_be_table: bool) -> Any:
    if may_be_table and (isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "collect_schema")):
        return open_source(value)
    if hasattr(value, "columns"):
        return open_source(value)
    return value if value is None or isinstance(value, str | int | float) else _snapshot(value)


def _snapshot(value: Any) -> Any:
    try:
        return value.copy() if hasattr(value, "iloc") else copy.copy(value)  # pandas copies lazily
    except TypeError:  # such as a generator, which the test itself will refuse
        return value
