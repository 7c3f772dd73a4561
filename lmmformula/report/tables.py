"""A table for a paper, in Word, Excel, Markdown, LaTeX, CSV or HTML."""

import html
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import apa
from ..console import Printable
from ..errors import Error
from ..io.files import PathLike, write_atomically
from .escaping import for_latex, for_markdown, for_spreadsheet

_HEADINGS = {
    "est_error": "Est. error",
    "rhat": "R-hat",
    "ess_bulk": "Bulk ESS",
    "ess_tail": "Tail ESS",
    "log_bf10": "log BF₁₀",
    "bf10": "BF₁₀",
    "bf01": "BF₀₁",
    "log_bf10_se": "Error",
    "prior_probability": "P(M)",
    "probability": "P(M | data)",
    "bf_model": "BFM",
    "prior_included": "P(incl)",
    "prior_excluded": "P(excl)",
    "p_included": "P(incl | data)",
    "p_excluded": "P(excl | data)",
    "prior_odds": "Prior odds",
    "posterior_odds": "Posterior odds",
    "r2": "R²",
    "sd": "SD",
    "se": "SE",
    **{name: name.title() for name in ("estimate", "difference", "lower", "upper", "median", "min", "max")},
    "mean": "M",
}
# These are in the data's units, so each row gets the decimals that show two digits of its own spread.
_IN_UNITS = (
    "estimate",
    "difference",
    "est_error",
    "mean",
    "sd",
    "se",
    "median",
    "lower",
    "upper",
    "min",
    "max",
)
_COUNTS = ("n", "Levels", "Missing")
_MOST_DECIMALS = 8
_MOST_WORD_COLUMNS, _MOST_WORD_CELLS = 63, 50_000
_FORMATS: dict[str, Callable[[float], str]] = {
    "rhat": "{:.3f}".format,
    "log_bf10": apa.format_number,
    "log_bf10_se": lambda error: f"{error:.1%}" if error >= apa.VISIBLE_ERROR else "< 0.1%",
    **dict.fromkeys(("ess_bulk", "ess_tail"), "{:,.0f}".format),
    **dict.fromkeys(
        ("bf10", "bf01", "bf_model", "prior_odds", "posterior_odds"),
        lambda odds: apa.format_bayes_factor(math.log(odds)) if odds > 0 else "0",
    ),
    **dict.fromkeys(
        ("prior_probability", "probability", "prior_included", "prior_excluded", "p_included", "p_excluded"),
        apa.format_probability,
    ),
    **dict.fromkeys(("r", "r2"), lambda share: apa.format_number(share, 3, bounded=True)),
}


@dataclass(frozen=True, eq=False, repr=False)
class Table(Printable):
    """A titled table. Excel and CSV keep every digit, and the other formats are rounded for reading.

    Attributes
    ----------
    data : pandas.DataFrame
        The labels and unrounded numbers.
    title, note : str
        The lines above and below it.
    """

    data: pd.DataFrame
    title: str = ""
    note: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)  # where they are not the usual ones
    hidden: tuple[str, ...] = ()  # columns for the CSV alone
    inputs: tuple[Path, ...] = ()  # the data's files, which `save` never replaces
    bounded: tuple[str, ...] = ()  # columns that cannot exceed 1, and so have no leading zero

    def to_markdown(self) -> str:
        """Write a pipe table, as GitHub, Quarto and Pandoc read it."""
        head, *body = ([for_markdown(cell) for cell in row] for row in self.cells())
        widths = [max(3, *map(len, column)) for column in zip(head, *body, strict=True)]
        sides = list(zip(widths, self.is_numeric, strict=True))

        def line(cells: Iterable[str]) -> str:
            padded = (x.rjust(w) if right else x.ljust(w) for x, (w, right) in zip(cells, sides, strict=True))
            return f"| {' | '.join(padded)} |"

        rule = ["-" * (width - 1) + (":" if right else "-") for width, right in sides]
        parts = [
            self.title and f"**{for_markdown(self.title)}**",
            "\n".join(map(line, [head, rule, *body])),
            self.note and f"*Note.* {for_markdown(self.note)}",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_latex(self) -> str:
        """Write a `table` environment, which needs the booktabs package."""
        head, *body = (" & ".join(map(for_latex, row)) + r" \\" for row in self.cells())
        sides = "".join("r" if right else "l" for right in self.is_numeric)
        lines = [r"\begin{table}", r"\centering"]
        lines += [rf"\caption{{{for_latex(self.title)}}}"] if self.title else []
        lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}"]
        if self.note:
            lines.append(rf"\par\smallskip\raggedright\footnotesize\textit{{Note.}} {for_latex(self.note)}")
        return "\n".join([*lines, r"\end{table}", ""])

    def to_csv(self) -> str:
        """Write the unrounded table. Text that a spreadsheet would run gets an apostrophe before it."""
        safe = self.data.astype(object).map(for_spreadsheet).rename(columns=for_spreadsheet)
        return safe.to_csv(index=False, lineterminator="\r\n")

    def to_html(self) -> str:
        """Write a `table` element, without the title and the note."""
        classes = [' class="number"' if right else "" for right in self.is_numeric]

        def row(cells: list[str], tag: str) -> str:
            texts = (html.escape(cell).replace("__", "__<wbr>") for cell in cells)  # brms's names are long
            inner = (f"<{tag}{x}>{text}</{tag}>" for text, x in zip(texts, classes, strict=True))
            return f"<tr>{''.join(inner)}</tr>"

        head, *body = self.cells()
        rows = "\n".join(row(cells, "td") for cells in body)
        return f"<table>\n<thead>{row(head, 'th')}</thead>\n<tbody>\n{rows}\n</tbody>\n</table>"

    def to_bytes(self, suffix: str) -> bytes:
        """Give the content of a `.docx`, `.xlsx`, `.md`, `.tex` or `.csv` file."""
        if suffix in (".docx", ".xlsx"):
            return self._to_word() if suffix == ".docx" else self._to_excel()
        writers = {".md": self.to_markdown, ".tex": self.to_latex, ".csv": self.to_csv}
        if suffix not in writers:
            raise Error(f"a table is saved as .docx, .xlsx, .md, .tex or .csv, not as '{suffix}'.")
        return writers[suffix]().encode("utf-8-sig" if suffix == ".csv" else "utf-8")  # Excel needs the mark

    def save(self, path: PathLike) -> Path:
        """Write a Word (`.docx`), Excel (`.xlsx`), Markdown (`.md`), LaTeX (`.tex`) or `.csv` file."""
        content = self.to_bytes(Path(path).suffix.lower())
        with write_atomically(path, self.inputs) as temporary:
            temporary.write_bytes(content)
        return Path(path)

    def cells(self) -> list[list[str]]:
        """Give the rounded text of each row, the headings first."""
        shown, names = self._shown, [str(name) for name in self.data.columns]
        headings = [self.headings.get(names[k], _HEADINGS.get(names[k], names[k])) for k in shown]
        rows = []
        for values in self.data.astype(object).to_numpy():
            numbers = {name: x for name, x in zip(names, values, strict=True) if isinstance(x, float)}
            rows.append(
                [_format("r" if names[k] in self.bounded else names[k], values[k], numbers) for k in shown]
            )
        return [headings, *rows]

    @property
    def is_numeric(self) -> list[bool]:
        """Whether each column that is shown holds numbers."""
        return [self.data.dtypes.iloc[k].kind in "iuf" for k in self._shown]

    @property
    def _shown(self) -> list[int]:
        return [k for k, name in enumerate(self.data.columns) if name not in self.hidden]

    def _to_word(self) -> bytes:
        from .word_document import WordDocument

        if len(self._shown) > _MOST_WORD_COLUMNS or len(self.data) * len(self._shown) > _MOST_WORD_CELLS:
            raise Error(
                f"a table in Word holds {_MOST_WORD_COLUMNS} columns and {_MOST_WORD_CELLS:,} cells. "
                "Save this one as .xlsx or .csv."
            )
        document = WordDocument(self.title)
        document.add_table(self.cells(), self.is_numeric, self.title, self.note)
        return document.to_bytes()

    def _to_excel(self) -> bytes:
        from .workbook import as_workbook

        values = self.data.astype(object).to_numpy()[:, self._shown].tolist()
        return as_workbook(values, self.cells(), self.title, self.note)

    def __repr__(self) -> str:
        head, *body = self.cells()
        with pd.option_context("display.unicode.east_asian_width", True):
            text = pd.DataFrame([row[1:] for row in body], [row[0] for row in body], head[1:]).to_string()
        return "\n".join(filter(None, [self.title, text, textwrap.fill(self.note, 100)]))

    def _repr_html_(self) -> str:
        title, note = (f"<p>{html.escape(text)}</p>" if text else "" for text in (self.title, self.note))
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{self.to_html()}{note}</div>'


def table(data: Any, title: str = "", note: str = "") -> Table:
    """Prepare any DataFrame, such as `fit.pairs("condition")`, for export to Word, Excel or a text format.

    An index that holds labels becomes the first columns. Without a `note`, it says what the intervals are.
    """
    frame = data.to_frame() if hasattr(data, "to_frame") else data
    if not isinstance(frame, pd.DataFrame):
        raise Error(f"table takes a DataFrame or a result with to_frame(), not {type(data).__name__}.")
    note = note or " ".join(frame.attrs.get("notes", ()))
    if not note and "interval" in frame.attrs:
        note = f"Lower and Upper bound {frame.attrs['interval']} credible intervals."
        note = f"{note} {data.note}".strip() if data is not frame and hasattr(data, "note") else note
    return Table(with_labels(frame), title, note)


def with_labels(frame: pd.DataFrame, name: str = "") -> pd.DataFrame:
    """Move the index into columns of text, unless it only counts rows. `name` heads an unnamed one."""
    frame = frame.set_axis([_join(column, " ") for column in frame.columns], axis="columns")
    if frame.index.names == [None] and frame.index.dtype.kind in "iu":
        return frame.reset_index(drop=True)
    labels = pd.DataFrame(
        {k: frame.index.get_level_values(k).astype(str) for k in range(frame.index.nlevels)}
    )
    labels.columns = [name if level is None else str(level) for level in frame.index.names]
    return pd.concat([labels, frame.reset_index(drop=True)], axis="columns")


def format_estimate(value: float, decimals: int) -> str:
    """Round a number, in scientific notation if it would take too many decimals."""
    return apa.format_number(value, decimals) if decimals <= _MOST_DECIMALS else f"{value:.3e}"


def decimals_of(row: Mapping[str, float]) -> int:
    """Choose the decimals for a row's estimate and interval."""
    width = row.get("upper", math.nan) - row.get("lower", math.nan)
    spreads = [*(row.get(name, math.nan) for name in ("est_error", "se", "sd")), width / 4]
    size = max((abs(row[name]) for name in _IN_UNITS if math.isfinite(row.get(name, math.nan))), default=0)
    # A spread that is only rounding error belongs to a fixed value.
    return apa.decimals_for(next((spread for spread in spreads if spread > 1e-12 * size), size))


def _format(name: str, value: Any, row: Mapping[str, float]) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if name in _COUNTS else str(value)
    if not isinstance(value, float):
        return "" if value is None or value is pd.NA else _join(value, " + ")
    if math.isnan(value):
        return ""
    if name in ("bf10", "bf01") and "log_bf10" in row:
        return apa.format_bayes_factor(row["log_bf10"] * (1 if name == "bf10" else -1))
    if name == "bf_model" and "log_bf_model" in row:
        return apa.format_bayes_factor(row["log_bf_model"])
    if name in _FORMATS:
        return _FORMATS[name](value)
    if name in _IN_UNITS:
        return format_estimate(value, decimals_of(row))
    is_whole = value.is_integer()
    return f"{value:z.0f}" if is_whole else format_estimate(value, apa.decimals_for(abs(value)))


def _join(value: Any, separator: str) -> str:
    return separator.join(map(str, value)) if isinstance(value, tuple) else str(value)
