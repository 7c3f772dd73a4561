"""Stata's .dta files. Its extended missing values, .a to .z, are missing."""

import io
import re

import pandas as pd

from ..format_registry import Format
from ..read_options import Options
from ..value_labels import from_readstat


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    from pyreadstat import read_dta

    return from_readstat(*read_dta(io.BytesIO(content), encoding=options.encoding), options, source)


FORMAT = Format("Stata data", ("dta",), re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01").match, read)
