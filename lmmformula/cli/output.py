"""Print results on standard output, and everything else on standard error."""

import io
import json
import re
import sys
from typing import Any

import typer

_OPTIONS = {
    "covariates": "--covariate",
    "contrasts": "--contrast",
    **{
        name: f"--{name.replace('_', '-')}"
        for name in ("model_prior", "heterogeneity_prior", "inclusion", "null")
    },
    **{
        name: f"--{name}"
        for name in ("means", "pairs", "by", "method", "units", "control", "reverse", "limits")
    },
    **{name: f"--{name}" for name in ("aggregate", "paired", "id", "exclude", "mu", "within")},
    **{name: f"--{name}" for name in ("family", "link", "chains", "draws", "warmup", "seed")},
    **{
        name: f"--read {name}="
        for name in (
            "encoding",
            "separator",
            "decimal",
            "header",
            "skip",
            "fill",
            "missing",
            "sheet",
            "labels",
        )
    },
}


def show(result: Any, *, as_json: bool, report: str | None = None, **follow_ups: Any) -> None:
    """Print a result that has `to_dict()` and `text()`, with any follow-up analyses."""
    whole = result._following(**follow_ups)
    if report is not None:
        announce("report", result.report(report, **follow_ups))
    if as_json:
        print_json(whole.to_dict())
    else:
        print_text(whole, whole.text())


def print_text(*parts: object) -> None:
    """Print with an empty line between the parts."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows could not take δ or BF₁₀
    typer.echo("\n\n".join(map(str, parts)))


def print_json(content: dict[str, Any]) -> None:
    typer.echo(json.dumps(content, allow_nan=False))


def announce(kind: str, path: object) -> None:
    """Say that a file was written."""
    typer.echo(f"Wrote the {kind} to {path}", err=True)


def report_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a warning without the line of code that raised it."""
    typer.echo(f"Warning: {with_options(str(message))}", err=True)


def with_options(message: str) -> str:
    """Say how the Python keywords that a message recommends are spelt on the command line."""
    keywords = dict.fromkeys(re.findall(r"\b([a-z_]+)=(?!=)", message))
    spellings = [f"{name}= is {_OPTIONS[name]}" for name in keywords if name in _OPTIONS]
    return f"{message}\nOn the command line, {', '.join(spellings)}." if spellings else message
