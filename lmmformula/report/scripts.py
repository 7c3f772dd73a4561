"""Write the Python that repeats a call. Users' text only ever enters it as a quoted literal."""

import base64
import json
import math
import os
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..designs.declared_people import PEOPLE
from ..io.provenance import RecordedCall, Source
from ..priors.syntax import Prior

_LONGEST_PLAIN_LIST = 60
_LINE = 88
_UNPACK = '''def unpack(text):
    """Expand a compressed list of values."""
    return json.loads(zlib.decompress(base64.b64decode(text)))'''
_FROM_FILES = "It reads the data from their files, so run it in the folder where the analysis ran."
_EMBEDDED = (
    "The data did not come straight from a file, so the script holds every value of the columns that were "
    "used: whoever has this report has them too."
)
_LEFT_OUT = (
    "The data did not come straight from a file and are left out: put them in place of the dots. "
    "With embed_data=True the script would hold them."
)


@dataclass(frozen=True)
class Script:
    text: str
    remark: str  # where it finds its data


@dataclass(frozen=True)
class Code:
    """Text of our own that goes into a script as it is."""

    text: str


@dataclass
class Writer:
    """Collects the imports and data that a script's calls need."""

    embed_data: bool
    columns: Collection[str] | None = None  # of a table, those to embed; by default all
    _imports: set[str] = field(default_factory=set)
    _data: list[str] = field(default_factory=list)
    _remarks: list[str] = field(default_factory=list)

    def script(self, name: str, call: RecordedCall, then: Sequence[str]) -> Script:
        """Assign the call's result to `name`, and follow it with the lines `then`."""
        statement = f"{name} = {self.call(call)}"
        blocks = [f"# Written by lmmformula {__version__}. Other versions may give other last digits."]
        for group in (("base64", "json", "zlib"), ("pandas as pd",)):
            blocks.append("\n".join(f"import {module}" for module in group if module in self._imports))
        blocks += ["import lmmformula as lmm", f"\n{_UNPACK}\n" if "zlib" in self._imports else ""]
        blocks += ["\n".join(self._data), "\n".join([statement, *then])]
        return Script("\n\n".join(filter(None, blocks)) + "\n", " ".join(dict.fromkeys(self._remarks)))

    def call(self, call: RecordedCall) -> str:
        parts = [self.value(argument) for argument in call.arguments]
        parts += [f"{key}={self.value(value)}" for key, value in call.keywords.items()]
        return _bracket(f"lmm.{call.function}(", parts, ")")

    def value(self, value: Any) -> str:
        match value:
            case Code():
                return value.text
            case Source():
                text = self._source(value)
                name = f"data_{len(self._data) + 1}" if self._data else "data"
                self._data.append(f"{name} = {text}")
                if not value.is_on_disk and (people := value.table.attrs.get(PEOPLE)) and text != "...":
                    self._data[-1] += f"\n{name}.attrs[{self.value(PEOPLE)}] = {self.value(people)}"
                return name
            case Prior():
                keywords = value.arguments()
                return self.call(RecordedCall("prior", (keywords.pop("distribution"),), keywords))
            case np.generic() | np.ndarray():
                return self.value(value.tolist())
            case os.PathLike():
                return self.value(os.fspath(value))
            case str():
                plain = str.__repr__(value)
                return f'"{plain[1:-1]}"' if '"' not in value else plain
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case None | bool() | int() | float():
                return repr(value)
            case Mapping():
                return _bracket("{", [f"{self.value(k)}: {self.value(x)}" for k, x in value.items()], "}")
            case tuple() if len(value) == 1:
                return f"({self.value(value[0])},)"
            case tuple():
                return _bracket("(", [self.value(item) for item in value], ")")
            case list() | set() | frozenset() | range():
                return _bracket("[", [self.value(item) for item in value], "]")
        return self.value(str(value))

    def observations(self, values: Any) -> Code:
        """Write the values of a sample that was passed as an array."""
        if not self._may_embed():
            return Code("...")
        if isinstance(values, pd.Series):
            return Code(self._series(values, named=True))
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return Code(self._list(np.asarray(values).tolist()))

    def _source(self, source: Source) -> str:
        if source.origin is not None and source.is_on_disk:
            self._remarks.append(_FROM_FILES)
            return self.call(source.origin.call)
        if not self._may_embed():
            return "..."
        table = source.table
        columns = [
            f"{self.value(name)}: {self._series(table.iloc[:, k])}"
            for k, name in enumerate(table.columns)
            if self.columns is None or str(name) in self.columns or name == table.attrs.get(PEOPLE)
        ]
        text = "pd.DataFrame(" + _bracket("{", columns, "}") + ")"
        if self.columns is None and table.index.dtype.kind != "i":  # a table of counts
            text += f".set_axis({self._list(table.index.tolist())})"
        return text

    def _may_embed(self) -> bool:
        self._remarks.append(_EMBEDDED if self.embed_data else _LEFT_OUT)
        return self.embed_data

    def _series(self, series: pd.Series, *, named: bool = False) -> str:
        self._imports.add("pandas as pd")
        if isinstance(series.dtype, pd.CategoricalDtype):
            codes, levels = (self._list(x.tolist()) for x in (series.cat.codes, series.cat.categories))
            parts = [f"pd.Categorical.from_codes({codes}, {levels}, ordered={series.cat.ordered})"]
        else:
            values = series.astype(object).where(series.notna(), None).tolist()
            parts = [self._list(values), f"dtype={self.value(str(series.dtype))}"]
        parts += [f"name={self.value(series.name)}"] if named and series.name is not None else []
        return f"pd.Series({', '.join(parts)})"

    def _list(self, values: list[Any]) -> str:
        text = json.dumps(values, separators=(",", ":"), default=_as_json)
        if len(values) <= _LONGEST_PLAIN_LIST:
            return f"[{', '.join(map(self.value, json.loads(text)))}]"
        self._imports |= {"base64", "json", "zlib"}
        return f'unpack("{base64.b64encode(zlib.compress(text.encode(), 1)).decode()}")'


def _as_json(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else None if value is pd.NA else str(value)


def _bracket(opening: str, parts: list[str], closing: str) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    if len(line) <= _LINE and "\n" not in line:
        return line
    body = "".join(f"    {part},\n" for part in (part.replace("\n", "\n    ") for part in parts))
    return f"{opening}\n{body}{closing}"
