"""Write up a t-test, a correlation, a test of counts, an ANOVA, a regression or descriptives."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .. import apa
from ..designs import apply_exclusions
from ..errors import Error
from ..io.files import PathLike, check_report_path
from ..io.provenance import Source
from ..results import (
    AnovaLike,
    BayesFactorLike,
    CorrelationLike,
    CorrelationMatrixLike,
    DescriptivesLike,
    ModelComparisonLike,
    TTestLike,
)
from .calls import arguments_by_name, columns_used, formulas_of, input_files, names_read, write_test_script
from .data_section import describe_columns, name_files, name_software
from .evidence_tables import robustness_table
from .page import Picture, Section, Verdict, WriteUp, write_page
from .tables import Table, with_labels

_LARGE_ERROR = 0.02
_MOST_POST_HOC_LEVELS = 8
_MOST_CURVES = 28  # the pairs of eight columns


def report_test(result: Any, path: PathLike, title: str | None, embed_data: bool) -> Path:
    inputs = input_files(result)
    check_report_path(path, inputs)
    write_up = describe_test(result)
    text = {"": [f"{result.text()} {name_software('NumPy', 'SciPy')}"]}
    script = write_test_script(result, embed_data)
    return write_page(path, replace(write_up, title=title or write_up.title), text, script, inputs)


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
    inputs = tuple(input_files(result))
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
        row |= dict(zip((result.estimated, "lower", "upper"), result.estimate, strict=True))
        note += f" The {result.estimated} and the 95% equal-tailed interval are of the unrestricted effect."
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
    return WriteUp(f"Bayesian {result.test}", formulas_of(result), verdict, sections)


def _describe_comparison(result: ModelComparisonLike) -> WriteUp:
    models = result.models.assign(terms=[" + ".join(x) or "Null model" for x in result.models["terms"]])
    kept = f" Every model includes {apa.join_words(result.group_terms)}." if result.group_terms else ""
    note = f"BF₁₀ is against the {result.baseline} model. The prior is {result.prior}.{kept}"
    tables = {"models": Table(models, "Model comparison", note, {"terms": "Model"}, ("log_bf10",))}
    held = (
        "the models that hold the term, but no interaction with it"
        if result.baseline == "null"
        else "the full model"
    )
    note = f"Each compares {held}, with the same less the term. Values above 1 favour the term."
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
    note = f"{result.pair_method} Only the odds are corrected for the number of "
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
    note += "equal-tailed credible interval are of the unrestricted coefficient."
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
    given = arguments_by_name(call) if (call := getattr(result, "_call", None)) else {}
    source = next((value for value in given.values() if isinstance(value, Source)), None)
    tables = {}
    if source is not None and (used := columns_used(result, given, conditions=False)):
        table = apply_exclusions(source.table, given.get("exclude"))[0]
        people = [value for name in ("paired", "id") if isinstance(value := given.get(name), str)]
        factors = list(result.factors) if isinstance(result, AnovaLike | DescriptivesLike) else []
        if isinstance(result, AnovaLike) and result.people is not None:
            people.append(str(result.people.name))
        if isinstance(result, TTestLike) and result.samples.outcome:
            factors = list(used - names_read(result.samples.outcome))
        rows = f"the {len(table):,} rows" + (" not excluded" if given.get("exclude") else "")
        table = table.loc[:, [str(name) in used for name in table.columns]]
        tables = describe_columns(table, rows, factors=factors, people=people)
    return Section("Data", [*name_files(source), *(sample or []), *result.notes], tables | (own or {}))
