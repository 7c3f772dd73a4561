"""Text and reports of a fit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..io.files import PathLike, check_report_path
from ..io.provenance import Source
from ..posterior.summary import summarise
from .base import HasPosterior

if TYPE_CHECKING:
    from ..report.fits.sections import TemplateLike
    from ..report.tables import Table

type Tests = bool | str | Sequence[str]


class Reporting(HasPosterior):
    # A loaded fit has neither. A fit pooled over imputed tables has a source for each.
    _source: Source | list[Source] | None = None
    _template: "TemplateLike | None" = None

    def text(self, *, level: float = 0.95, bayes_factors: Tests = True) -> str:
        """Write Method and Results paragraphs in APA style.

        They give the rows left out, the model, priors, sampler, convergence, software, estimates and Bayes
        factors. The arguments are those of `report`.
        """
        from ..report.fits.term_evidence import weigh_terms
        from ..report.fits.text import write_text

        summary = summarise(self._posterior, level)
        parts = write_text(self._posterior, summary, weigh_terms(self._posterior, bayes_factors))
        return "\n\n".join(line for heading, paragraphs in parts.items() for line in (heading, *paragraphs))

    def tables(self, *, level: float = 0.95, bayes_factors: Tests = True) -> "dict[str, Table]":
        """Give the report's tables by name, to export as Markdown, LaTeX or CSV.

        They are `estimates`, `priors` and, where there are any, `tests`, `numbers`, `factors` and a
        template's `derived_1` and so on.
        """
        from ..report.fits.sections import describe_template, fit_tables
        from ..report.fits.term_evidence import weigh_terms

        summary = summarise(self._posterior, level)
        tables = fit_tables(self._posterior, summary, weigh_terms(self._posterior, bayes_factors))
        tables |= describe_template(self._template, self).tables if self._template else {}
        return {name: replace(table, inputs=tuple(self._inputs)) for name, table in tables.items()}

    def script(self, *, embed_data: bool = True) -> str:
        """Write a Python script that gives these draws again. `embed_data` is as in `report`."""
        from ..report.fits.script import write_fit_script
        from ..report.fits.term_evidence import TermEvidence

        return write_fit_script(self._posterior, self._source, TermEvidence(), 0.95, embed_data).text

    def report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        level: float = 0.95,
        bayes_factors: Tests = True,
        embed_data: bool = False,
    ) -> Path:
        """Write one self-contained HTML file: convergence, data, tables, figures, robustness, text, script.

        Parameters
        ----------
        path
            A name that ends in `.html`. An earlier report of that name is replaced.
        title
            The heading, by default the kind of model.
        level
            The level of the tables' and the text's equal-tailed intervals.
        bayes_factors
            True tests every term, and says why if that cannot be done. False tests none. A list holds what
            to test, each as `bayes_factor` takes it.
        embed_data
            Whether data that did not come straight from a file are written into the script, so that it
            runs unaided. Reports get passed on, so by default they are not.
        """
        from ..report.fits.script import write_fit_script
        from ..report.fits.sections import describe_fit, describe_template
        from ..report.fits.term_evidence import weigh_terms
        from ..report.fits.text import write_text
        from ..report.page import write_page

        check_report_path(path, self._inputs)
        posterior, summary = self._posterior, summarise(self._posterior, level)
        evidence = weigh_terms(self._posterior, bayes_factors)
        own = describe_template(self._template, self) if self._template else None
        write_up = describe_fit(posterior, summary, evidence, self._source, own)
        return write_page(
            path,
            replace(write_up, title=title or write_up.title),
            write_text(posterior, summary, evidence),
            write_fit_script(posterior, self._source, evidence, level, embed_data),
            self._inputs,
        )

    @property
    def _inputs(self) -> list[Path]:
        """The data's files, which no output may replace."""
        sources = self._source if isinstance(self._source, list) else [self._source]
        return [file for source in sources if source is not None for file in source.files]
