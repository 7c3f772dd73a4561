"""Write up a t-test, a correlation, a test of counts, an ANOVA, a regression or descriptives."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import apa
from ..errors import Error, FormulaError
from ..files import PathLike, check_report_path
from ..formula import names_in, parse_expression
from ..matrices import apply_exclusions
from ..matrices.tables import parse_exclusions
from ..provenance import Call, Source
from ..reading.columns import tidy_cell
from ..results import (
    AnovaLike,
    BayesFactorLike,
    CorrelationLike,
    CorrelationMatrixLike,
    DescriptivesLike,
    ModelComparisonLike,
    TTestLike,
)
from .data_section import describe_columns, name_files
from .evidence_tables import robustness_table
from .page import Picture, Section, Verdict, WriteUp, write_page
from .scripts import Script, Writer
from .software import name_software
from .tables import Table, with_labels

_LARGE_ERROR = 0.02
_MOST_POST_HOC_LEVELS = 8
_MOST_CURVES = 28  # the pairs of eight columns
# The arguments that can name columns, and those that can be raw observations.
_NAMING = ("x", "y", "k", "formula", "table", "paired", "id", "covariates")
_OBSERVED = ("x", "y", "k", "table")


def report_test(result: Any, path: PathLike, title: str | None, embed_data: bool) -> Path:
    inputs = _inputs(result)
    check_report_path(path, inputs)
    write_up = describe_test(result)
    text = {"": [f"{result.text()} {name_software('NumPy', 'SciPy')}"]}
    script = write_test_script(result, embed_data)
    return write_page(path, replace(write_up, title=title or write_up.title), text, script, inputs)


def write_test_script(result: Any, embed_data: bool) -> Script:
    call: Call | None = getattr(result, "_call", None)
    if call is None:
        return Script("", "This result is part of a larger analysis, whose own report has the script.")
    given = _by_name(call)
    writer = Writer(embed_data, _columns_used(result, given))
    written = {
        name: writer.observations(value) if name in _OBSERVED and _is_array(value) else _as_list(value)
        for name, value in given.items()
    }
    positional = list(written)[: len(call.arguments)]
    while positional and written[positional[-1]] is None:
        positional.pop()
    keywords = {
        name: value
        for name, value in written.items()
        if name not in positional
        if not (isinstance(value, str | float | int | tuple | None) and value == call.defaults[name])
    }
    call = Call(call.function, tuple(written[name] for name in positional), keywords)
    script = writer.script("result", call, ["print(result)", "print(result.text())"])
    return replace(script, remark=f"This Python script gives the same numbers. {script.remark}")


def describe_test(result: Any) -> WriteUp:
    if isinstance(result, ModelComparisonLike):
        write_up = _describe_comparison(result)
    elif isinstance(result, CorrelationMatrixLike):
        write_up = _describe_matrix(result)
    elif isinstance(result, DescriptivesLike):
        verdict = Verdict(True, "Exact.", ["These are descriptive statistics; nothing was sampled."])
        sections = [_data_section(result), Section("Results", [], *_describe_cells(result))]
        write_up = WriteUp(f"Descriptives of {result.response}", [], verdict, sections)
    else:
        write_up = _describe_single(result)
    inputs = tuple(_inputs(result))
    sections = [
        replace(section, tables={name: replace(x, inputs=inputs) for name, x in section.tables.items()})
        for section in write_up.sections
    ]
    return replace(write_up, sections=sections)


def _describe_single(result: BayesFactorLike) -> WriteUp:
    row: dict[str, Any] = {"Hypotheses": " against ".join(result.hypotheses)}
    row |= {name: getattr(result, name) for name in ("log_bf10", "bf10", "bf01", "log_bf10_se")}
    note = f"{result.symbol} is {result.effect}. Its prior is {result.prior}."
    if result.find_quantiles:
        row |= dict(zip(("median", "lower", "upper"), (result.median, *result.interval), strict=True))
        note += " The median and the 95% equal-tailed credible interval are under the alternative."
    row["Evidence"] = (
        f"{apa.grade_evidence(result.log_bf10)}, for {result.hypotheses[result.log_bf10 < 0][:2]}"
    )
    headings = dict(zip(("bf10", "bf01"), result.names, strict=True))
    test = Table(pd.DataFrame([row]), "Bayes factor", note, headings, hidden=("log_bf10",))

    tables, pictures = _try_cells(result) if isinstance(result, TTestLike) else ({}, [])
    if "counts" in result.statistics:
        counts = pd.DataFrame(*(result.statistics[name] for name in ("counts", "rows", "columns")))
        tables["counts"] = Table(with_labels(counts), "Counts", headings={name: name for name in counts})
    if isinstance(result, CorrelationLike):
        pictures.append(Picture("The complete pairs", "", result.plot_scatter))
    if result.find_curves:
        caption = "The wheel shows how well each hypothesis predicted the data."
        pictures.append(Picture("Prior and posterior", caption, result.plot))
    checks = []
    if result.find_robustness:
        checks.append(Picture("The Bayes factor under other priors", "", result.plot_robustness))
    if result.find_sequential:
        caption = "The observations enter in the order of the data."
        checks.append(Picture("Sequential analysis", caption, result.plot_sequential))
    ranges = robustness_table({result.symbol: result})
    sections = [
        _data_section(result, [f"Tested: {result.sample}."] if result.sample else [], tables),
        Section("Results", tables={"test": test}),
        Section("Figures", pictures=pictures),
        Section("Robustness", tables=ranges, pictures=checks),
    ]
    verdict = _judge(result.method, result.log_bf10_se)
    return WriteUp(f"Bayesian {result.test}", _formulas(result), verdict, sections)


def _describe_comparison(result: ModelComparisonLike) -> WriteUp:
    models = result.models.assign(terms=[" + ".join(x) or "Null model" for x in result.models["terms"]])
    kept = f" Every model includes {apa.join_words(result.group_terms)}." if result.group_terms else ""
    note = f"BF₁₀ is against the null model. The prior is {result.prior}.{kept}"
    tables = {"models": Table(models, "Model comparison", note, {"terms": "Model"}, ("log_bf10",))}
    note = "Each compares the models that hold the term, but no interaction with it, with the same models "
    note += "less the term. Values above 1 favour the term."
    headings = {"term": "Term", "bf10": "Inclusion BF"}
    tables["effects"] = Table(with_labels(result.effects), "Effects", note, headings, ("log_bf10",))
    cells, pictures = (
        _try_cells(result) if isinstance(result, AnovaLike) and result.factors.shape[1] else ({}, [])
    )
    if isinstance(result, AnovaLike):
        tables |= _post_hoc_tables(result)
    pictures.append(Picture("Inclusion Bayes factors", "", result.plot))
    sections = [
        _data_section(result, [f"Analysed: {result.sample}."], cells),
        Section("Results", tables=tables),
        Section("Figures", pictures=pictures),
        Section(
            "Robustness",
            tables=robustness_table({term: result.bayes_factor(term) for term in result.terms}),
            pictures=[Picture("Inclusion Bayes factors under other priors", "", result.plot_robustness)],
        ),
    ]
    verdict = _judge(result.method, result.models["log_bf10_se"].max())
    return WriteUp(f"Bayesian {result.test}", [result.formula], verdict, sections)


def _post_hoc_tables(result: AnovaLike) -> dict[str, Table]:
    note = "Default t-tests, not adjusted for any covariate. Only the odds are corrected for the number of "
    note += "pairs. The median and 95% equal-tailed credible interval are for δ, first minus second."
    tables: dict[str, Table] = {}
    for factor in result.factors:
        if 2 < result.factors[factor].nunique() <= _MOST_POST_HOC_LEVELS:
            with suppress(Error):  # such as levels with one observation, which no t-test can compare
                tables[f"pairs_{len(tables) + 1}"] = Table(
                    result.pairs(factor),
                    f"Post-hoc comparisons of {factor}",
                    note,
                    {"first": "First", "second": "Second"},
                    ("paired", "log_bf10", "t", "df"),
                )
    return tables


def _describe_matrix(result: CorrelationMatrixLike) -> WriteUp:
    first = next(iter(result.tests.values()))
    note = f"{' against '.join(first.hypotheses)}. The prior is {first.prior}. The median and the 95% "
    note += "equal-tailed credible interval are under the alternative."
    headings = {"bf10": first.names[0], "r": first.sample.split()[0]}
    pairs = Table(result.to_frame(), "Correlations", note, headings, ("log_bf10",))
    sections = [
        _data_section(result),
        Section("Results", tables={"correlations": pairs}),
        Section("Figures", pictures=[Picture("The pairs and their posteriors", "", result.plot)]),
    ]
    if len(result.tests) <= _MOST_CURVES:
        ranges = robustness_table({" – ".join(pair): test for pair, test in result.tests.items()})
        sections.append(Section("Robustness", tables=ranges))
    verdict = _judge(first.method, max(test.log_bf10_se for test in result.tests.values()))
    return WriteUp(f"Bayesian {first.test}s", [], verdict, sections)


def _describe_cells(cells: DescriptivesLike) -> tuple[dict[str, Table], list[Picture]]:
    frame = with_labels(cells.table) if cells.factors else cells.table.reset_index(drop=True)
    note = " ".join([f"SE, Lower and Upper are for {cells.interval_name}.", *cells.notes])
    table = Table(frame, f"Descriptives of {cells.response}", note)
    return {"descriptives": table}, [Picture(f"Means of {cells.response}", "", cells.plot)]


def _try_cells(result: TTestLike | AnovaLike) -> tuple[dict[str, Table], list[Picture]]:
    try:
        return _describe_cells(result.describe())
    except Error:  # nobody has every condition, so there are no within-person intervals
        return {}, []


def _judge(method: str, error: float) -> Verdict:
    size = f"{error:.1%}" if error >= apa.VISIBLE_ERROR else "below 0.1%"
    detail = f"The method was {method}, and the largest numerical error of a Bayes factor is {size}."
    is_sound = error <= _LARGE_ERROR
    return Verdict(is_sound, "Numerically precise." if is_sound else "Numerically imprecise.", [detail])


def _data_section(
    result: Any, sample: list[str] | None = None, own: dict[str, Table] | None = None
) -> Section:
    given = _by_name(call) if (call := getattr(result, "_call", None)) else {}
    source = next((value for value in given.values() if isinstance(value, Source)), None)
    tables = {}
    if source is not None and (used := _columns_used(result, given, conditions=False)):
        table = apply_exclusions(source.table, given.get("exclude"))[0]
        people = [value for name in ("paired", "id") if isinstance(value := given.get(name), str)]
        factors = list(result.factors) if isinstance(result, AnovaLike | DescriptivesLike) else []
        if isinstance(result, AnovaLike) and result.people is not None:
            people.append(str(result.people.name))
        if isinstance(result, TTestLike) and result.samples.outcome:
            factors = list(used - _names(result.samples.outcome))
        rows = f"the {len(table):,} rows" + (" not excluded" if given.get("exclude") else "")
        table = table.loc[:, [str(name) in used for name in table.columns]]
        tables = describe_columns(table, rows, factors=factors, people=people)
    return Section("Data", [*name_files(source), *(sample or []), *result.notes], tables | (own or {}))


def _columns_used(result: Any, given: dict[str, Any], *, conditions: bool = True) -> set[str] | None:
    """Name the columns that a call reads, or give None for a table of counts, which is read whole."""
    source = next((value for value in given.values() if isinstance(value, Source)), None)
    if source is None or given.get("table") is source:
        return None
    texts = [x for name in _NAMING for x in np.ravel(np.array(given.get(name), dtype=object))]
    names = {name for text in texts if type(text) in (str, int, np.str_) for name in _names(str(text))}
    if isinstance(result, CorrelationMatrixLike):
        names |= set(result.values.columns)
    if conditions:
        names |= {name for node in parse_exclusions(given.get("exclude")).values() for name in names_in(node)}
    names = set(map(tidy_cell, names))
    return {str(name) for name in source.table.columns if tidy_cell(str(name)) in names or "." in names}


def _names(text: str) -> set[str]:
    try:
        return {text, *names_in(parse_expression(text))}
    except FormulaError:
        return {text}


def _by_name(call: Call) -> dict[str, Any]:
    return dict(zip(call.defaults, call.arguments, strict=False)) | dict(call.keywords)


def _is_array(value: Any) -> bool:
    """Tell observations from a number, a column's name or a list of names."""
    if isinstance(value, Source) or np.ndim(value) == 0:
        return False
    return not all(isinstance(item, str) for item in value)


def _as_list(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _formulas(result: Any) -> list[str]:
    call = getattr(result, "_call", None)
    return [x for x in call.arguments[:1] if isinstance(x, str) and "~" in x] if call else []


def _inputs(result: Any) -> list[Path]:
    call = getattr(result, "_call", None)
    return [file for source in call.sources for file in source.files] if call else []
