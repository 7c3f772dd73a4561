"""What `Fit.text`, `Fit.tables` and `Fit.report` give."""

from dataclasses import replace
from pathlib import Path

from ...console import Prose
from ...io.files import PathLike
from ...io.provenance import Source
from ..tables import Table
from ..write_up import Section
from ..writing import write_report
from .findings import Findings
from .method import write_method
from .results import write_results
from .script import write_fit_script
from .sections import describe_fit, fit_tables


def write_text(findings: Findings) -> dict[str, list[str]]:
    """Give the paragraphs under each heading."""
    return {
        heading: [paragraph for sentences in paragraphs if (paragraph := " ".join(sentences))]
        for heading, paragraphs in (("Method", write_method(findings)), ("Results", write_results(findings)))
    }


def as_text(findings: Findings) -> str:
    parts = write_text(findings)
    return Prose("\n\n".join(line for heading, own in parts.items() for line in (heading, *own)))


def as_tables(findings: Findings, template: Section | None, inputs: list[Path]) -> dict[str, Table]:
    tables = fit_tables(findings) | dict(template.tables if template else {})
    return {name: replace(table, inputs=tuple(inputs)) for name, table in tables.items()}


def save_report(
    findings: Findings,
    path: PathLike,
    template: Section | None,
    source: Source | list[Source] | None,
    inputs: list[Path],
    *,
    title: str | None,
    embed_data: bool,
) -> Path:
    write_up = describe_fit(findings, source, template)
    script = write_fit_script(
        findings.posterior, source, embed_data, findings.level, findings.evidence.tests, findings.follow_ups
    )
    return write_report(
        path, replace(write_up, title=title or write_up.title), write_text(findings), script, inputs
    )
