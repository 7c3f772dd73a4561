"""The tables, script and report that the result of every test offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..errors import Error
from ..io.files import PathLike, check_report_path

if TYPE_CHECKING:
    from ..report.tables import Table
    from ..report.write_up import WriteUp


class Reportable(ABC):
    """A result that can be written up."""

    @abstractmethod
    def text(self) -> str:
        """Report the result in APA style, with an empty line between paragraphs."""

    def tables(self, **follow_ups: Any) -> "dict[str, Table]":
        """Give the report's tables by name, to save for Word, Excel or LaTeX. The keywords are `report`'s."""
        from ..report.calls import input_files

        tables = self._following(**follow_ups)._write_up().tables
        return {name: replace(table, inputs=tuple(input_files(self))) for name, table in tables.items()}

    def script(self, *, embed_data: bool = True) -> str:
        """Write a Python script that gives this result again. `embed_data` is as in `report`."""
        from ..report.calls import write_test_script

        return write_test_script(self, embed_data, {}).text

    def report(
        self, path: PathLike, *, title: str | None = None, embed_data: bool = False, **follow_ups: Any
    ) -> Path:
        """Write one self-contained file with the text, data, tables, figures, robustness and script.

        Parameters
        ----------
        path
            A name that ends in `.docx` for Word, or in `.html`. An earlier report of that name is replaced,
            but not one that has been edited in Word.
        title
            The heading, by default the name of the test.
        embed_data
            Whether data that did not come straight from a file are written into the script, so that it
            runs unaided. Reports get passed on, so by default they are not.
        **follow_ups
            For an ANOVA or a regression: `means`, `pairs`, `by` and `contrasts`, as its `text` takes them.
        """
        from ..report.calls import input_files, write_test_script
        from ..report.data_section import name_software
        from ..report.writing import write_report

        check_report_path(path, inputs := input_files(self))
        result = self._following(**follow_ups)
        write_up = result._write_up()
        text = {"Results": [*result.text().split("\n\n"), name_software("NumPy", "SciPy")]}
        script = write_test_script(self, embed_data, follow_ups)
        return write_report(path, replace(write_up, title=title or write_up.title), text, script, inputs)

    @abstractmethod
    def _write_up(self) -> "WriteUp":
        """Give the report's verdict, tables and figures."""

    def _following(self, **follow_ups: Any) -> Self:
        """Give a copy whose write-up has these follow-up analyses."""
        if follow_ups:
            raise Error(
                f"this result takes no {next(iter(follow_ups))}=. Follow-up analyses are for an ANOVA."
            )
        return self

    @property
    def _columns_read(self) -> Collection[str]:
        """Those that the call does not name one by one, as where it takes every numeric column."""
        return ()
