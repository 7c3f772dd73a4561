"""The file formats, each a module of `formats` that names its record `FORMAT`, in the order of trial."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .read_options import Options

if TYPE_CHECKING:
    import pandas as pd

_MODULES = (
    "workbooks",
    "spss",
    "stata",
    "r_data",
    "parquet",
    "matlab",
    "jasp",
    "jamovi",
    "json_trials",
    "pcibex",
    "eprime_log",
    "delimited",
)


@dataclass(frozen=True)
class Format:
    """How to tell a format by its content, and to read it."""

    name: str
    suffixes: tuple[str, ...]  # by which its files are found in a folder
    recognises: Callable[[bytes], object]
    read: Callable[[bytes, Options, str], "pd.DataFrame"]  # the last argument names the file in warnings
    is_text: bool = False  # both functions are given UTF-8
    is_typed: bool = False  # its text never stands for numbers
    numbers_rows: bool = False  # the table is indexed by the file's rows, which do not simply count from 1
    may_be_aside: bool = False  # beside other data files it is more often settings or an analysis


def formats() -> Iterator[Format]:
    for module in _MODULES:
        yield importlib.import_module(f"{__package__}.formats.{module}").FORMAT
