"""The tables, figures and verdict of a fit's report."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from ...apa import format_level
from ...errors import AnalysisWarning
from ...formula import names_in
from ...io.provenance import Source
from ...notes import for_paper
from ...posterior.draws import Posterior
from ...responses.missing_values import read_outcome
from ..data_section import describe_columns, name_files
from ..evidence_tables import find_curves, robustness_table
from ..tables import Table, table, with_labels
from ..write_up import Picture, Section, Verdict, WriteUp
from .descriptives import descriptive_tables
from .effects import effect_tables
from .findings import Findings
from .follow_ups import follow_up_tables
from .method import describe_diagnostics, describe_prior, describe_rows
from .naming import capitalised, name_model, name_rows
from .results import describe_coefficients

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TemplateLike(Protocol):
    """What a report takes from the template that made a fit."""

    def derived(self, fit: Any) -> Mapping[str, Any]: ...
    @property
    def draw(self) -> Callable[[Any], Mapping[str, Callable[[], "Figure"]]]: ...


# The CSV keeps each parameter's name, by which `Fit.draws` and `Fit.derive` know it.
_IN_WORDS: dict[str, Any] = {"headings": {"Description": "Parameter"}, "hidden": ("Parameter",)}


def fit_tables(findings: Findings) -> dict[str, Table]:
    return (
        _estimate_tables(findings)
        | findings.evidence.tables()
        | follow_up_tables(findings.follow_ups)
        | _prior_table(findings)
        | _data_tables(findings.posterior)
    )


def describe_fit(
    findings: Findings, source: Source | list[Source] | None, own: Section | None = None
) -> WriteUp:
    """`own` is a template's section. Of the general figures, it leaves only a misfit's and the chains."""
    from ...plots.fits.catalogue import standard_figures
    from ...plots.model_tables import plot_robustness_panels

    posterior, structure, evidence = findings.posterior, findings.structure, findings.evidence
    tests = {findings.names.term(term): test for term, test in evidence.tests.items()}
    curves = find_curves(tests)
    draw_curves = partial(plot_robustness_panels, {term: tests[term] for term in curves}, "BF₁₀")
    figures = standard_figures(posterior, findings.level, only_faults=bool(own and own.pictures))
    files = name_files(source) if isinstance(source, Source) else []
    sections = [
        Section(
            "Data",
            [" ".join([*files, *describe_rows(posterior), *for_paper(structure.outcome.notes)])],
            _data_tables(posterior),
        ),
        Section("Estimates", tables=_estimate_tables(findings) | _prior_table(findings)),
        *([replace(own, pictures=())] if own else []),
        Section("Bayes factors", evidence.refusals, evidence.tables()),
        Section("Follow-up analyses", tables=follow_up_tables(findings.follow_ups)),
        Section("Figures", pictures=[*(own.pictures if own else ()), *(Picture(*x) for x in figures)]),
        Section(
            "Robustness",
            tables=robustness_table(tests),
            pictures=[Picture("Bayes factors under other priors", "", draw_curves)] if curves else [],
        ),
    ]
    return WriteUp(name_model(structure), structure.design.formulas.texts, _judge(findings), sections)


def describe_template(template: TemplateLike, fit: Any) -> Section:
    tables = {
        f"derived_{k + 1}": table(quantity, capitalised(title))
        for k, (title, quantity) in enumerate(template.derived(fit).items())
    }
    pictures = [Picture(capitalised(title), "", draw) for title, draw in template.draw(fit).items()]
    return Section("Derived quantities", tables=tables, pictures=pictures)


def _judge(findings: Findings) -> Verdict:
    structure, convergence = findings.structure, findings.posterior.convergence
    # The family's checks are quick, and their warnings are about these data.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AnalysisWarning)
        for own in [part.structure for part in structure.parts.values()] or [structure]:
            read_outcome(own.design, own.family)
    cautions = [str(x.message) for x in caught if issubclass(x.category, AnalysisWarning)]
    cautions += [*findings.evidence.notes, *(x.describe() for x in findings.checks if x.check is None)]
    details = [describe_diagnostics(findings.posterior), *map(findings.names.in_words, convergence.problems)]
    if not convergence.converged:  # such draws predict nothing that could be judged
        return Verdict(False, "Not converged: do not report these numbers.", details, cautions)
    if misfits := [x.describe() for x in findings.checks if x.misfit]:
        return Verdict(False, "Converged, but the model misses the data.", [*misfits, *details], cautions)
    is_checked = bool(findings.checks) and all(x.check for x in findings.checks)
    return Verdict(
        True, "Converged." + " The predictive check found no misfit." * is_checked, details, cautions
    )


def _estimate_tables(findings: Findings) -> dict[str, Table]:
    summary, structure = findings.summary, findings.structure
    names = [name for section in summary.sections for name in section.labels]
    names.sort(key=lambda name: not structure.is_coefficient(name))
    data = with_labels(summary.to_frame().loc[names].rename_axis("Parameter"))
    data.insert(1, "Description", list(map(findings.names.in_table, names)))
    percent = format_level(summary.level)
    note = f"Posterior means and SDs. Lower and Upper bound {percent} equal-tailed credible intervals."
    note = " ".join([note, *describe_coefficients(findings)])
    effects = effect_tables(structure, findings.effects, findings.level)
    return {"estimates": Table(data, "Estimates", note, **_IN_WORDS)} | effects


def _prior_table(findings: Findings) -> dict[str, Table]:
    rows = [
        {"Parameter": name, "Description": findings.names.in_table(name)}
        | {"Prior": describe_prior(row), "Source": "default" if row.is_default else "set"}
        for name, row in findings.posterior.specification.priors.items()
    ]
    note = "In Stan's notation, on each parameter's own scale. An intercept is at the mean of the predictors."
    return {"priors": Table(pd.DataFrame(rows), "Priors for estimation", note, **_IN_WORDS)}


def _data_tables(posterior: Posterior) -> dict[str, Table]:
    design = posterior.structure.design
    layout = design.encoder.layout
    people = {name for node in layout.grouping() for name in names_in(node)}
    factors = {name for x in layout.terms for name, levels in design.variables(x).items() if levels}
    rows = f"the {len(design.table):,} {name_rows(posterior.structure)} used"
    rows += " of the first imputed table" * bool(posterior.specification.completed)
    columns = describe_columns(design.table, rows, factors=factors, people=people)
    return descriptive_tables(posterior) | columns
