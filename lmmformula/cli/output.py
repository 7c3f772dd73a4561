"""Print results on standard output, and everything else on standard error."""

import io
import json
import sys
from typing import Any

import typer


def show(result: Any, *, as_json: bool, **tables: Any) -> None:
    """Print a result that has `to_dict()` and `text()`, followed by any named DataFrames."""
    if as_json:
        from ..evidence.apa import as_plain

        extras = {name: as_plain(table.to_dict("records")) for name, table in tables.items()}
        typer.echo(json.dumps(result.to_dict() | extras, allow_nan=False))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows could not take δ or BF₁₀
    extras = {
        name: table.to_string(index=False, float_format="{:.4g}".format) for name, table in tables.items()
    }
    typer.echo(
        "\n\n".join(
            [str(result), *(f"{name.capitalize()}\n{text}" for name, text in extras.items()), result.text()]
        )
    )


def report_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a warning without the line of code that raised it."""
    typer.echo(f"Warning: {message}", err=True)
