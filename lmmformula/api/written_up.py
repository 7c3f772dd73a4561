"""The methods of `Fit` that write it up. Each only checks and delegates."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Error
from ..follow_ups import Factors, FollowUps, Planned, read_follow_ups
from ..io.files import PathLike, check_report_path
from ..io.provenance import Source
from ..posterior.draws import Posterior
from .running import files_of
from .unknown_arguments import explaining_arguments

if TYPE_CHECKING:
    from ..report.fits.findings import Findings
    from ..report.tables import Table
    from ..report.write_up import Section

type Tests = bool | str | Sequence[str]


class WrittenUp:
    _posterior: Posterior
    _source: Source | list[Source] | None

    @explaining_arguments
    def text(
        self,
        *,
        level: float = 0.95,
        bayes_factors: Tests = True,
        means: Factors = None,
        pairs: Factors = None,
        by: Factors = None,
        contrasts: Planned = None,
    ) -> str:
        """Write Method and Results paragraphs in APA style.

        They give the data, model, priors, sampler and software; the observed means and the predictive check;
        each term's Bayes factor and its size in the data's units; and the estimates. The arguments are those
        of `report`.
        """
        from ..report.fits.outputs import as_text

        return as_text(self._findings(level, bayes_factors, read_follow_ups(means, pairs, by, contrasts)))

    @explaining_arguments
    def tables(
        self,
        *,
        level: float = 0.95,
        bayes_factors: Tests = True,
        means: Factors = None,
        pairs: Factors = None,
        by: Factors = None,
        contrasts: Planned = None,
    ) -> "dict[str, Table]":
        """Give the report's tables by name, to save or to print. The arguments are those of `report`.

        They are `estimates`, `priors` and, where there are any, `effects`, `tests`, `descriptives`,
        `numbers`, `factors`, follow-ups such as `means_condition` and `pairs_condition`, and a template's
        `derived_1` and so on.
        """
        from ..report.fits.outputs import as_tables

        findings = self._findings(level, bayes_factors, read_follow_ups(means, pairs, by, contrasts))
        return as_tables(findings, self._template_section(), self._inputs)

    def script(self, *, embed_data: bool = True) -> str:
        """Write a Python script that gives these draws again. `embed_data` is as in `report`."""
        from ..report.fits.script import write_fit_script

        script = write_fit_script(self._posterior, self._source, embed_data)
        if not script.text:
            raise Error(script.remark)
        return script.text

    @explaining_arguments
    def report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        level: float = 0.95,
        bayes_factors: Tests = True,
        means: Factors = None,
        pairs: Factors = None,
        by: Factors = None,
        contrasts: Planned = None,
        embed_data: bool = False,
    ) -> Path:
        """Write one self-contained file: the verdict, data, tables, figures, robustness, text and script.

        Parameters
        ----------
        path
            A name that ends in `.html`, or in `.docx` for Word. An earlier report of that name is replaced.
        title
            The heading, by default the kind of model.
        level
            The level of the tables' and the text's equal-tailed intervals.
        bayes_factors
            True tests every term, and says why if that cannot be done. False tests none, and no comparison
            either. A list holds what to test, each as `bayes_factor` takes it.
        means, pairs
            Factors whose estimated means, or whose pairwise comparisons, are added in the data's units. Each
            gets a table, and "a:b" stands for the combinations of a and b.
        by
            Factors within whose levels those are given.
        contrasts
            In place of all pairs, maps labels to a weight for each level, as `Fit.pairs` takes them.
        embed_data
            Whether data that did not come straight from a file are written into the script, so that it
            runs unaided. Reports get passed on, so by default they are not.
        """
        from ..report.fits.outputs import save_report

        check_report_path(path, self._inputs)
        findings = self._findings(level, bayes_factors, read_follow_ups(means, pairs, by, contrasts))
        template = self._template_section()
        return save_report(
            findings, path, template, self._source, self._inputs, title=title, embed_data=embed_data
        )

    def _findings(self, level: float, tests: Tests, asked: FollowUps) -> "Findings":
        from ..report.fits.findings import Findings

        return Findings(self._posterior, level, tests, asked)

    def _template_section(self) -> "Section | None":
        """The quantities and figures of the template that made the fit."""
        from ..report.fits.sections import describe_template

        if name := self._posterior.specification.request.template:
            # The templates call `fit`, so they are loaded by name.
            return describe_template(import_module("lmmformula.templates.registry").find_template(name), self)
        return None

    @property
    def _inputs(self) -> list[Path]:
        """The data's files, which no output may replace."""
        return files_of(self._source)
