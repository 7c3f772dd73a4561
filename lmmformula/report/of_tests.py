"""The parts that the reports of all simple tests share, and the report of a single Bayes factor."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from .. import apa
from ..designs import apply_exclusions
from ..io.provenance import Source
from ..results import BayesFactorLike
from .calls import arguments_by_name, columns_used, formulas_of
from .data_section import describe_columns, name_files
from .evidence_tables import robustness_table
from .tables import Table
from .write_up import Picture, Section, Verdict, WriteUp

_LARGE_ERROR = 0.02


@dataclass(frozen=True)
class Particulars:
    """What one kind of test adds to the report of its Bayes factor."""

    descriptives: Mapping[str, Table] = field(default_factory=dict)
    estimates: Mapping[str, Table] = field(default_factory=dict)
    pictures: Sequence[Picture] = ()
    factors: Collection[str] = ()  # the columns that are labels, even if they hold numbers
    cautions: Sequence[str] = ()
    is_of_counts: bool = False  # so the columns need no table of their own


def describe_single(result: BayesFactorLike, own: Particulars) -> WriteUp:
    row: dict[str, Any] = {"Hypotheses": " against ".join(result.hypotheses)}
    row |= {name: getattr(result, name) for name in ("log_bf10", "bf10", "bf01", "log_bf10_se")}
    note = f"The prior is {result.prior}."
    if result.find_quantiles:
        row |= dict(zip((result.estimated, "lower", "upper"), result.estimate, strict=True))
        note += (
            f" {result.symbol} is {result.effect}. Its posterior {result.estimated} and 95% equal-tailed "
            "credible interval are free of any restriction by the hypotheses."
        )
    favoured = result.hypotheses[result.log_bf10 < 0][:2]
    row["Evidence"] = f"{apa.grade_evidence(result.log_bf10)}, for {favoured}"
    headings = dict(zip(("bf10", "bf01"), result.names, strict=True))
    bounded = (result.estimated, "lower", "upper") if result.bounded else ()
    test = Table(pd.DataFrame([row]), "Bayes factor", note, headings, ("log_bf10",), bounded=bounded)
    pictures, checks = list(own.pictures), []
    if result.find_curves:
        caption = "The wheel shows how well each hypothesis predicted the data."
        pictures.append(Picture("Prior and posterior", caption, result.plot))
    if result.find_robustness:
        checks.append(Picture("The Bayes factor under other priors", "", result.plot_robustness))
    if result.find_sequential:
        caption = "The observations enter in the order of the data."
        checks.append(Picture("Sequential analysis", caption, result.plot_sequential))
    tested = [f"Tested: {result.sample}."] if result.sample else []
    data = describe_data(result, tested, own.descriptives, factors=own.factors)
    name = result.symbol if result.find_quantiles else result.test.capitalize()
    sections = [
        replace(data, tables=own.descriptives) if own.is_of_counts else data,
        Section("Results", tables={"test": test, **own.estimates}),
        Section("Figures", pictures=pictures),
        Section("Robustness", tables=robustness_table({name: result}), pictures=checks),
    ]
    verdict = judge(result.method, result.log_bf10_se, own.cautions)
    return WriteUp(f"Bayesian {result.test}", formulas_of(result), verdict, sections)


def judge(method: str, error: float, cautions: Sequence[str] = ()) -> Verdict:
    size = f"{error:.1%}" if error >= apa.VISIBLE_ERROR else "below 0.1%"
    detail = f"The method was {method}, and the largest numerical error of a Bayes factor is {size}."
    headline = "Numerically precise" if error <= _LARGE_ERROR else "Numerically imprecise"
    doubt = ", but an assumption is in doubt" * bool(cautions and error <= _LARGE_ERROR)
    return Verdict(error <= _LARGE_ERROR and not cautions, f"{headline}{doubt}.", [detail], cautions)


def describe_data(
    result: Any,
    sentences: Sequence[str] = (),
    own: Mapping[str, Table] | None = None,
    *,
    factors: Collection[str] = (),
    people: Collection[str] = (),
) -> Section:
    """Name the files, and tabulate the columns that the result's call read, before its `own` tables."""
    given = arguments_by_name(call) if (call := getattr(result, "_call", None)) else {}
    source = next((value for value in given.values() if isinstance(value, Source)), None)
    tables = {}
    if source is not None and (used := columns_used(result, given, conditions=False)):
        table = apply_exclusions(source.table, given.get("exclude"))[0]
        people = [*people, *(value for name in ("paired", "id") if isinstance(value := given.get(name), str))]
        rows = f"the {len(table):,} rows" + (" not excluded" if given.get("exclude") else "")
        table = table.loc[:, [str(name) in used for name in table.columns]]
        tables = describe_columns(table, rows, factors=factors, people=people)
    paragraph = " ".join([*name_files(source), *sentences, *result.notes])
    return Section("Data", [paragraph] if paragraph else [], {**tables, **(own or {})})
