"""The tables, script and report that the result of every test offers."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..io.files import PathLike

if TYPE_CHECKING:
    from ..report.tables import Table


class Reportable:
    """A result that can be written up."""

    def tables(self) -> "dict[str, Table]":
        """Give the report's tables by name, to export as Markdown, LaTeX or CSV."""
        from ..report.of_tests import describe_test

        return describe_test(self).tables

    def script(self, *, embed_data: bool = True) -> str:
        """Write a Python script that gives this result again. `embed_data` is as in `report`."""
        from ..report.calls import write_test_script

        return write_test_script(self, embed_data).text

    def report(self, path: PathLike, *, title: str | None = None, embed_data: bool = False) -> Path:
        """Write one self-contained HTML file: data, tables, figures, robustness, text and script.

        Parameters
        ----------
        path
            A name that ends in `.html`. An earlier report of that name is replaced.
        title
            The heading, by default the name of the test.
        embed_data
            Whether data that did not come straight from a file are written into the script, so that it
            runs unaided. Reports get passed on, so by default they are not.
        """
        from ..report.of_tests import report_test

        return report_test(self, path, title, embed_data)
