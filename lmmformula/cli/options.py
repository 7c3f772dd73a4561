"""Arguments and options that several subcommands share, and their conversion."""

import os
import re
from typing import Annotated, Any

import typer

from ..errors import Error
from ..follow_ups import read_follow_ups

Data = Annotated[str, typer.Argument(help="A data file, or a folder or quoted pattern of them.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Exclude = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CONDITION",
        help='Leave out the rows that meet it: "rt < 0.15", or with a reason, "anticipations: rt < 0.15". '
        "May be repeated.",
    ),
]
Report = Annotated[
    str | None, typer.Option(metavar="FILE", help="Also write a report, as .html or as .docx for Word.")
]
Means = Annotated[
    list[str] | None,
    typer.Option(metavar="FACTOR", help="Add its levels' estimated means; A:B for cells. May be repeated."),
]
Pairs = Annotated[
    list[str] | None, typer.Option(metavar="FACTOR", help="Compare each two of its levels. May be repeated.")
]
By = Annotated[
    list[str] | None,
    typer.Option(metavar="FACTOR", help="Give --pairs and --means within its levels. May be repeated."),
]
Planned = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL=WEIGHTS",
        help='For --pairs, a contrast of its levels: "drug vs rest=1,-0.5,-0.5". May be repeated.',
    ),
]
Null = Annotated[
    str | None, typer.Option(metavar="TERMS", help='Terms that every model keeps: "age + gender".')
]
Inclusion = Annotated[
    str, typer.Option(metavar="MODELS", help="Test a term over matched models, or over all.")
]
ModelPrior = Annotated[str, typer.Option(metavar="PRIOR", help='uniform, or "beta_binomial(1, 1)".')]
Reverse = Annotated[
    list[str] | None,
    typer.Option(metavar="ITEM", help="An item that is keyed the other way. May be repeated."),
]
Limits = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="The lowest and highest possible answer."),
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same draws.")]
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
    """Map each reason to its condition. A condition without a reason is its own."""
    found: dict[str, str] = {}
    for text in conditions or ():
        named = re.fullmatch(r"([^\W\d][\w\s.,'/-]*):\s+(.+)", text, re.DOTALL)
        reason, condition = named.groups() if named else (text, text)
        is_new = found.get(reason, condition) == condition
        found[reason] = condition if is_new else f"({found[reason]}) | ({condition})"
    return found or None


def as_mapping(option: str, items: list[str] | None, usage: str, default: str = "") -> dict[str, str] | None:
    """Read NAME=VALUE pairs. A bare value is for the name `default`, if there is one."""
    found: dict[str, str] = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.rpartition("="))
        name = name or default
        if not name or not value or name in found:
            raise Error(f"{option} takes {usage}, once for each name, not '{item}'.")
        found[name] = value
    return found or None


def as_follow_ups(
    means: list[str] | None, pairs: list[str] | None, by: list[str] | None, planned: list[str] | None
) -> dict[str, Any]:
    """Give the keywords with which a result's text and report take follow-up analyses."""
    usage = "LABEL=WEIGHT,WEIGHT,..."
    contrasts = {
        label: [number_or_text(weight) for weight in weights.split(",")]
        for label, weights in (as_mapping("--planned", planned, usage) or {}).items()
    }
    if wrong := [x for weights in contrasts.values() for x in weights if isinstance(x, str)]:
        raise Error(f"--planned takes {usage}, but '{wrong[0]}' is not a number.")
    keywords: dict[str, Any] = {"means": means, "pairs": pairs, "by": by, "contrasts": contrasts}
    read_follow_ups(**keywords)
    return {name: value for name, value in keywords.items() if value}


def check_outputs(data: str | None, *, report: str | None, save: str | None = None) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace something else."""
    if data and " ~ " in data and not os.path.exists(data):
        raise Error(f"the data file comes first, and then the formula '{data}'.")
    if report is None and save is None:
        return
    from ..io.files import check_output, check_report_path
    from ..io.finding import find_files

    inputs = find_files(data) if data else []
    page = None if report is None else check_report_path(report, inputs)
    if save is not None and check_output(save, inputs) == page:
        raise Error(f"--save and --report both name '{save}'. Give each its own file.")


def number_or_text(text: str) -> float | str:
    """Tell a number, such as a scale, from text, such as a distribution."""
    try:
        return float(text)
    except ValueError:
        return text


def counts_or_column(given: list[str], read: list[str] | None, report: str | None) -> tuple[Any, Any]:
    """Tell counts, which come without data, from a file and what to count in it."""
    counts = [number_or_text(text) for text in given]
    has_counts = all(isinstance(count, float) for count in counts)
    if not has_counts and len(given) != 2:
        raise Error("give either the counts, or a data file and then one column or quoted formula.")
    check_outputs(None if has_counts else given[0], report=report)
    return (counts, None) if has_counts else (given[1], load(given[0], read))


def load(path: str, options: list[str] | None) -> Any:
    """Give the path itself, or the table read with the `--read` options."""
    if not options:
        return path
    from dataclasses import fields

    from ..io.read_options import Options
    from ..io.sources import read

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
    from ..default_tests.table_inputs import names_for_wide
    from ..default_tests.wide import from_wide

    parts = [cell.partition("=") for cell in cells]
    mapped = {name: levels.split(",") for name, has_levels, levels in parts if has_levels}
    if mapped and len(mapped) < len(cells):
        raise Error(
            "give levels, as in --cell CS=congruent,stand, to every column or to none, and name each once."
        )
    response, people = names_for_wide(formula)
    return from_wide(data, mapped or cells, within=within or "condition", response=response, id=id or people)
