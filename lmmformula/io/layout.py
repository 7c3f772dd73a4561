"""Find the table among a sheet's rows: its header below any title, and its end above any footer."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import pandas as pd

from ..errors import DataError, list_some, warn
from .cells import TEXT, as_floats, is_within, to_arrow
from .column_types import is_missing_mark, tidy, tidy_cell
from .exported_headers import below_eprime_types, holds_questions, qualtrics_rows
from .numerals import is_number, readings, respell
from .read_options import Options

SAMPLE_ROWS = 200
MAX_FOOTER_ROWS = 10
_MOST_HEADER_ROWS = 8
_SUMMARY_LABEL = re.compile(
    r"((grand )?(totals?|sums?|means?|averages?)|avg|median|std|stdev|summe|gesamt|mittelwert|moyenne"
    r"|合計|総計|平均値?|標準偏差)[.:]?",
    re.IGNORECASE,
)
# These also name ordinary levels, so they count only beside a row that does hold sums or means.
_POSSIBLE_SUMMARY_LABEL = re.compile(
    r"(m|n|sd|sem?|st(an)?d(ard)?\.? ?(dev(iation)?|error)|var(iance)?|(min|max)(imum)?|count|計)[.:]?",
    re.IGNORECASE,
)


class NoRowsError(DataError):
    """A file has no data, which is no reason to refuse the others in its folder."""

    def __init__(self, message: str = "the file is empty, or has no rows below its column names.") -> None:
        super().__init__(message)


class Row(NamedTuple):
    """A row's number as an editor or spreadsheet shows it, and its cells."""

    number: int
    cells: list[str]
    breaks_above: int = 0  # within cells, which an editor counts as lines

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    def cell(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""


def split_header(rows: Sequence[Row], options: Options) -> tuple[Row, list[Row]]:
    """Separate non-empty rows into the header and the data below it."""
    if not rows:
        raise NoRowsError
    if options.header == 0:
        return Row(0, [""] * len(rows[0].cells)), list(rows)
    numbers = [row.number for row in rows]
    if options.header is not None:
        if options.header not in numbers:
            raise DataError(f"header={options.header} names a row that is empty, skipped or past the end.")
        start = numbers.index(options.header)
        return rows[start], list(rows[start + 1 :])
    if (names := below_eprime_types([row.filled for row in rows[:_MOST_HEADER_ROWS]])) is not None:
        return rows[names], list(rows[names + 1 :])
    sample = rows[:SAMPLE_ROWS]
    numeric = _numeric_columns(sample[len(sample) // 2 :])
    start = _find_header(sample, numeric)
    header, body = rows[start], list(rows[start + 1 :])
    if extra := qualtrics_rows(header.cells, [row.cells for row in body[:2]]):
        return header, body[extra:]
    if body and not "".join(body[0].filled).strip("-–—=:"):
        body = body[1:]  # a rule under the names, or a row of units that has none
    _check_header(header, body[:SAMPLE_ROWS], numeric)
    if body and holds_questions(header.cells, [row.cells for row in body[:SAMPLE_ROWS]]):
        raise _second_header(header, body[:1], "the questions, as Qualtrics puts them below the names")
    return header, body


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    columns = zip_longest(*(row.cells for row in rows[:30]), fillvalue="")
    values = [[cell.strip() for cell in column if not is_missing_mark(cell)] for column in columns]
    return [position for position, cells in enumerate(values) if 2 * sum(map(is_number, cells)) > len(cells)]


def _holds_names(row: Row) -> bool:
    return not any(is_number(cell) or is_missing_mark(cell) for cell in row.filled)


def _find_header(rows: Sequence[Row], numeric: list[int]) -> int:
    lower = rows[len(rows) // 2 :]
    fields = Counter(len(row.cells) for row in lower).most_common(1)[0][0]
    width = max(len(row.filled) for row in lower if len(row.cells) == fields)
    for position, row in enumerate(rows):
        below = rows[position + 1] if position + 1 < len(rows) else None
        names_follow = below is not None and len(below.filled) >= width - 1 and _holds_names(below)
        if below and names_follow and numeric and len(below.filled) >= width:
            stands_apart = below.number > row.number + 1 or len(row.cells) != len(below.cells)
            if stands_apart:
                continue
        # A column of row names has an empty name, or none at all as R writes it.
        names_rows = (width > 1 and not row.cell(0)) or (
            len(row.cells) == fields - 1
            and below is not None
            and len(below.cells) == fields
            and not names_follow
        )
        if len(row.filled) + names_rows < width:
            continue
        above = [
            index for index in range(position) if len(rows[index].filled) > 1 and _holds_names(rows[index])
        ]
        if not above or (_holds_names(row) and (numeric or 2 * len(rows[above[-1]].filled) <= width)):
            return position
        # This full row holds data, so the header is one above that leaves some columns unnamed.
        return max(reversed(above), key=lambda index: len(rows[index].filled))
    return 0


def _check_header(header: Row, body: Sequence[Row], numeric: list[int]) -> None:
    if len(body) < 3 or not numeric or len(header.cells) != len(body[0].cells):
        return

    def recurs(row: Row, position: int) -> bool:
        return any(other.cell(position) == row.cell(position) for other in body if other is not row)

    text = [position for position in range(len(header.cells)) if position not in numeric]
    if all(is_number(header.cell(i)) for i in numeric) and all(recurs(header, i) for i in text):
        raise DataError(
            f"row {header.number} ({list_some(header.filled)}) looks like data, not column names. Add a row "
            f"of names, or use lmm.read(path, header=0) for a file without one, or header={header.number}."
        )
    first = body[0]
    is_unlike_data = not any(first.cell(i) and recurs(first, i) for i in range(len(first.cells)))
    if _is_words_over(first, numeric) and is_unlike_data and first.cells != header.cells:
        top = [row for row in body[:_MOST_HEADER_ROWS] if _is_words_over(row, numeric)]
        extra = body[: body.index(top[-1]) + 1] if len(body) > _MOST_HEADER_ROWS else [first]
        raise _second_header(header, extra, "units or a second row of names")


def _is_words_over(row: Row, numeric: list[int]) -> bool:
    cells = [row.cell(i) for i in numeric if not is_missing_mark(row.cell(i))]
    return bool(cells) and not any(map(is_number, cells))


def _second_header(header: Row, extra: Sequence[Row], what: str) -> DataError:
    last, numbers = extra[-1], [row.number for row in extra]
    return DataError(
        f"row {last.number} ({list_some(last.filled)}) looks like {what}. Delete the extra row, or use "
        f"lmm.read(path, skip={numbers}) to take the names from row {header.number}, header={last.number} to "
        f"take them from row {last.number}, or header={header.number} to keep it as data."
    )


def drop_notes(body: list[Row], width: int) -> list[Row]:
    """Leave out closing rows that hold one remark where the data have several cells."""
    end = len(body)
    while end > max(1, len(body) - MAX_FOOTER_ROWS) and is_note(body[end - 1], width):
        end -= 1
    return body[:end]


def is_note(row: Row, width: int) -> bool:
    """Tell whether a row is a remark, as opposed to an observation with nothing but its id."""
    if width < 2 or len(row.filled) != 1 or not row.cell(0) or is_number(row.cell(0)):
        return False
    return len(row.cells) < width or row.cell(0).count(" ") > (width == 2)


def from_rows(body: Sequence[Row], width: int) -> pd.DataFrame:
    """Make a table of text, indexed by row number, with the columns 0, 1, ..."""
    cells = [row.cells[:width] + [""] * (width - len(row.cells)) for row in body]
    return pd.DataFrame(cells, index=[row.number for row in body], columns=range(width), dtype=TEXT)


def finish(
    names: list[str], cells: pd.DataFrame, options: Options, source: str, *, exact: Sequence[int] = ()
) -> pd.DataFrame:
    """Name and tidy a table of text, and leave out the rows and columns that are not data."""
    names = [tidy_cell(name) for name in names]
    table = pd.DataFrame(
        {position: tidy(cells[position]) for position in cells}, index=cells.index, copy=False
    )
    table = _drop_repeated_headers(table, names)
    if all(table[position].hasnans for position in table):
        table = table.dropna(how="all")
    if table.empty:
        raise NoRowsError
    named = _name_columns(names, table, source)
    table = table[list(named)].set_axis(list(named.values()), axis="columns")
    table = respell(
        table, options.decimal, exact=[named[position] for position in exact if position in named]
    )
    return _drop_summary_rows(table, source)


def _drop_repeated_headers(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Files that were joined end to end repeat their header, and not always in the same order."""
    named = [position for position, name in enumerate(names) if name and not is_number(name)]
    if len(named) < 2 or any(is_within(to_arrow(table[position]), "+", "9") for position in named):
        return table
    words = [names[position] for position in named]
    repeats = table[table[named[0]].isin(words)][named]
    repeats = repeats[repeats.isin(words).all(axis="columns")]
    for number, *cells in repeats.drop_duplicates().itertuples():
        if cells != words and sorted(cells) == sorted(words):
            raise DataError(
                f"row {number} repeats the column names in another order, so the rows below it do not line "
                "up with those above. Keep the parts as separate files, and read their folder."
            )
    copies = repeats.index[(repeats == words).all(axis="columns")]
    return table.drop(index=copies) if len(copies) else table


def _name_columns(names: list[str], table: pd.DataFrame, source: str) -> dict[int, str]:
    kept: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if name or table[position].notna().any():
            namesakes = kept.setdefault(name or f"column_{position + 1}", [])
            if not any(table[position].equals(table[other]) for other in namesakes):
                namesakes.append(position)
    named = {}
    for name, positions in kept.items():
        if len(positions) == 1:
            named[positions[0]] = name
            continue
        # None of them keeps the plain name, so that a formula cannot pick one by accident.
        numbered = (f"{name}.{count}" for count in range(1, len(names) + len(positions) + 1))
        named.update(zip(positions, (option for option in numbered if option not in kept), strict=False))
        renamed = list_some(named[position] for position in positions)
        warn(f"{source}: {len(positions)} different columns are called '{name}'. They are now {renamed}.")
    return dict(sorted(named.items()))


def _drop_summary_rows(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Leave out closing rows of totals or means, which would pass for one more participant."""
    tail = table.iloc[2:].tail(MAX_FOOTER_ROWS).fillna("")
    rows = [Row(number, cells) for number, cells in zip(tail.index, tail.to_numpy().tolist(), strict=True)]
    summaries: list[Row] = []
    for row in reversed(rows):
        label = row.filled[0]
        if not (_SUMMARY_LABEL.fullmatch(label) or _POSSIBLE_SUMMARY_LABEL.fullmatch(label)):
            break
        if (table.iloc[:, row.cells.index(label)] == label).sum() > 1 or not any(map(is_number, row.cells)):
            break
        summaries.insert(0, row)
    data = table.iloc[: len(table) - len(summaries)]
    if not summaries:
        if rows and not rows[-1].cells[0] and table.iloc[:-1, 0].notna().all():
            _refuse_unlabelled_summary(table.iloc[:-1], rows[-1])
        return table
    numbers, labels = [row.number for row in summaries], [row.filled[0] for row in summaries]
    plain = [row for row in summaries if _SUMMARY_LABEL.fullmatch(row.filled[0])]
    if (plain or len(summaries) > 1) and any(any(_summarises(data, row)) for row in summaries):
        warn(f"{source}: the closing rows of totals or means ({list_some(labels)}) were left out.")
        return data
    if not plain:
        return table
    raise DataError(
        f"row {numbers[0]} is labelled '{labels[0]}', like a summary of the rows above. Delete it or use "
        f"lmm.read(path, skip={numbers}). If it is an observation, give it another label."
    )


def _refuse_unlabelled_summary(data: pd.DataFrame, row: Row) -> None:
    matches = _summarises(data, row)
    # One short number equals its column's mean too easily to mean anything.
    if len(matches) == len(row.filled) and all(matches) and len("".join(row.filled)) > 4:
        raise DataError(
            f"row {row.number} holds the totals or means of the rows above. "
            f"Delete it or use lmm.read(path, skip=[{row.number}])."
        )


def _summarises(data: pd.DataFrame, row: Row) -> list[bool]:
    """For each number in the row, tell whether it is its column's sum or mean, to the digits shown."""
    matches = []
    for name, cell in zip(data.columns, row.cells, strict=True):
        if is_number(cell) and (floats := as_floats(to_arrow(data[name]))) is not None:
            column = floats.to_pandas()
            value, places = readings(cell)[0]
            distance = min(abs(value - column.sum()), abs(value - column.mean()))
            matches.append(column.nunique() > 1 and distance <= 0.5 * 10.0**-places + 1e-9 * abs(value))
    return matches
