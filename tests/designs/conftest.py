import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def table():
    """The 36 rows on which R computed the reference matrices."""
    data = json.loads((Path(__file__).parent / "formulas.json").read_text(encoding="utf-8"))[0]
    columns = {}
    for column in data["columns"]:
        values = column["values"]
        if column["type"] in ("factor", "ordered"):
            values = pd.Categorical(values, column["levels"], ordered=column["type"] == "ordered")
        columns[column["name"]] = values
    return pd.DataFrame(columns)
