"""SPSS's .sav and .zsav files. Values declared missing are missing."""

import io
import re

import pandas as pd

from ..format_registry import Format
from ..read_options import Options
from ..value_labels import from_readstat


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    from pyreadstat import read_sav

    return from_readstat(*read_sav(io.BytesIO(content), encoding=options.encoding), options, source)


FORMAT = Format("SPSS data", ("sav", "zsav"), re.compile(rb"\$FL[23]").match, read)
