"""Arguments and options that several subcommands share, and their conversion."""

from typing import Annotated, Any

import typer

from ..errors import Error

Data = Annotated[str, typer.Argument(help="A data file, or a folder or quoted pattern of them.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Exclude = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CONDITION", help='Leave out the rows that meet it, such as "rt < 0.15". May be repeated.'
    ),
]
Alternative = Annotated[str, typer.Option(metavar="SIDE", help="two-sided, greater or less.")]
Read = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OPTION=VALUE",
        help='For an ambiguous file: an option of lmm.read, as in "decimal=,". May be repeated.',
    ),
]
Cells = Annotated[
    list[str] | None,
    typer.Option(
        "--cell",
        metavar="COLUMN[=LEVEL,...]",
        help="For a wide table: a column of measurements, once for each. Without levels, they are the parts "
        "of its name between underscores.",
    ),
]
Within = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FACTOR", help="For a wide table: a within-person factor, once for each, in level order."
    ),
]


def as_exclusions(conditions: list[str] | None) -> dict[str, str] | None:
    """Give each condition as its own reason."""
    return {condition: condition for condition in conditions} if conditions else None


def number_or_text(text: str) -> float | str:
    """Tell a number, such as a scale, from text, such as a distribution."""
    try:
        return float(text)
    except ValueError:
        return text


def load(path: str, options: list[str] | None) -> Any:
    """Give the path itself, or the table read with the `--read` options."""
    if not options:
        return path
    from dataclasses import fields

    from ..reading import read
    from ..reading.options import Options

    known = [field.name for field in fields(Options)]
    given: dict[str, Any] = {}
    for option in options:
        name, has_value, text = option.partition("=")
        if name not in known or not has_value:
            raise Error(f"--read takes OPTION=VALUE, with one of {', '.join(known)}, not '{option}'.")
        given[name] = _read_value(name, text)
    return read(path, **given)


def _read_value(name: str, text: str) -> Any:
    if name in ("fill", "labels"):
        if text.casefold() not in ("true", "false"):
            raise Error(f"--read {name}= takes true or false, not '{text}'.")
        return text.casefold() == "true"
    if name == "missing":
        marks = text.split(",") if text else []
        return [*marks, *(number for number in map(number_or_text, marks) if isinstance(number, float))]
    if name == "skip":
        return [_read_value("header", row) for row in text.split(",")]
    return int(text) if name in ("header", "sheet") and text.isdecimal() else text.replace(r"\t", "\t")


def reshape(
    data: Any, formula: str, cells: list[str] | None, within: list[str] | None, id: str | None = None
) -> Any:
    """Make a wide table long, with the names that the formula uses for the response and the people."""
    if not cells:
        if within:
            raise Error("--within is for a wide table, so name its columns with --cell.")
        return data
    from ..classical.tables import names_for_wide
    from ..classical.wide import from_wide

    parts = [cell.partition("=") for cell in cells]
    mapped = {name: levels.split(",") for name, has_levels, levels in parts if has_levels}
    if mapped and len(mapped) < len(cells):
        raise Error(
            "give levels, as in --cell CS=congruent,stand, to every column or to none, and name each once."
        )
    response, people = names_for_wide(formula)
    return from_wide(data, mapped or cells, within=within or "condition", response=response, id=id or people)
