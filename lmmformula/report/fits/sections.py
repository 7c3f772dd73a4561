"""Write up a fitted model."""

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
from ...posterior.draws import Posterior
from ...posterior.summary import Summary
from ...responses.missing_values import read_outcome
from ..data_section import describe_columns, name_files
from ..evidence_tables import find_curves, robustness_table
from ..page import Picture, Section, Verdict, WriteUp
from ..tables import Table, table, with_labels
from .term_evidence import TermEvidence
from .text import describe_diagnostics, describe_prior, describe_rows, name_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TemplateLike(Protocol):
    """What a report takes from the template that made a fit."""

    def derived(self, fit: Any) -> Mapping[str, Any]: ...
    @property
    def draw(self) -> Callable[[Any], Mapping[str, Callable[[], "Figure"]]]: ...


def fit_tables(posterior: Posterior, summary: Summary, evidence: TermEvidence) -> dict[str, Table]:
    return _estimate_tables(summary) | evidence.tables() | _prior_table(posterior) | _data_tables(posterior)


def describe_fit(
    posterior: Posterior,
    summary: Summary,
    evidence: TermEvidence,
    source: Source | list[Source] | None,
    own: Section | None = None,
) -> WriteUp:
    """`own` is a template's section. Its figures take the place of the general ones, but for the chains."""
    from ...plots.fits.catalogue import standard_figures
    from ...plots.model_tables import plot_robustness_panels

    structure = posterior.structure
    curves = find_curves(evidence.tests)
    draw_curves = partial(plot_robustness_panels, {term: evidence.tests[term] for term in curves}, "BF₁₀")
    pictures = [Picture(*figure) for figure in standard_figures(posterior, summary.level)]
    files = name_files(source) if isinstance(source, Source) else []
    sections = [
        Section(
            "Data",
            [" ".join([*files, *describe_rows(posterior)]), *structure.outcome.notes],
            _data_tables(posterior),
        ),
        Section("Estimates", tables=_estimate_tables(summary) | _prior_table(posterior)),
        *([replace(own, pictures=())] if own else []),
        Section("Bayes factors", evidence.refusals, evidence.tables()),
        Section("Figures", pictures=[*own.pictures, pictures[-1]] if own and own.pictures else pictures),
        Section(
            "Robustness",
            tables=robustness_table(evidence.tests),
            pictures=[Picture("Bayes factors under other priors", "", draw_curves)] if curves else [],
        ),
    ]
    return WriteUp(
        name_model(structure), structure.design.formulas.texts, _judge(posterior, evidence), sections
    )


def describe_template(template: TemplateLike, fit: Any) -> Section:
    tables = {
        f"derived_{k + 1}": table(quantity, _capitalise(title))
        for k, (title, quantity) in enumerate(template.derived(fit).items())
    }
    pictures = [Picture(_capitalise(title), "", draw) for title, draw in template.draw(fit).items()]
    return Section("Derived quantities", tables=tables, pictures=pictures)


def _capitalise(title: str) -> str:
    return title[:1].upper() + title[1:]


def _judge(posterior: Posterior, evidence: TermEvidence) -> Verdict:
    structure, verdict = posterior.structure, posterior.convergence
    # The family's checks are quick, and their warnings are about these data.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AnalysisWarning)
        for own in [part.structure for part in structure.parts.values()] or [structure]:
            read_outcome(own.design, own.family)
    cautions = [str(x.message) for x in caught if issubclass(x.category, AnalysisWarning)] + evidence.notes
    headline = "Converged." if verdict.converged else "Not converged: do not report these numbers."
    return Verdict(
        verdict.converged, headline, [describe_diagnostics(posterior), *verdict.problems], cautions
    )


def _estimate_tables(summary: Summary) -> dict[str, Table]:
    frame, percent = summary.to_frame(), format_level(summary.level)
    note = f"Posterior means and SDs. Lower and Upper bound {percent} equal-tailed credible intervals."
    names = [
        name
        for section in sorted(summary.sections, key=lambda x: x.title != "Regression Coefficients")
        for name in section.labels
    ]
    return {"estimates": Table(with_labels(frame.loc[names].rename_axis("Parameter")), "Estimates", note)}


def _prior_table(posterior: Posterior) -> dict[str, Table]:
    rows = [
        {"Parameter": name, "Prior": describe_prior(row), "Source": "default" if row.is_default else "set"}
        for name, row in posterior.specification.priors.items()
    ]
    note = "In Stan's spelling, on each parameter's own scale. An Intercept is at the mean of the predictors."
    return {"priors": Table(pd.DataFrame(rows), "Priors for estimation", note)}


def _data_tables(posterior: Posterior) -> dict[str, Table]:
    design = posterior.structure.design
    layout = design.encoder.layout
    people = {name for node in layout.grouping() for name in names_in(node)}
    factors = {name for x in layout.terms for name, levels in design.variables(x).items() if levels}
    rows = f"the {len(design.table):,} rows used"
    rows += " of the first imputed table" * bool(posterior.specification.completed)
    return describe_columns(design.table, rows, factors=factors, people=people)
