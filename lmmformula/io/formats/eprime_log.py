"""The text log that E-Prime writes during a run, as the rows that E-DataAid would show."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from ...errors import DataError, warn
from ..format_registry import Format
from ..numerals import respell
from ..read_options import Options
from ..records import Record, check_text_size, check_values, table_of_records

_SIGN = re.compile(rb"\*\*\* Header Start \*\*\*")
_LEVEL = re.compile(r"Level: (\d{1,2})")
_LEVEL_NAMES = ("Session", "Block", "Trial", "SubTrial")


@dataclass
class _Frame:
    """What one procedure logged. It is written when the procedure ends, so after those within it."""

    line: int
    level: int
    cells: dict[str, str] = field(default_factory=dict)
    parent: "_Frame | None" = None
    has_children: bool = False


def read(content: bytes, options: Options, source: str) -> pd.DataFrame:
    check_text_size(content)
    check_values(content.count(b":"))
    frames, level_names = _frames(content, source)
    used = Counter(name for _, name in {(frame.level, name) for frame in frames for name in frame.cells})

    def named(frame: _Frame) -> dict[str, str]:
        level = level_names[frame.level - 1] if frame.level <= len(level_names) else f"LogLevel{frame.level}"
        return {name if used[name] == 1 else f"{name}[{level}]": x for name, x in frame.cells.items()}

    for frame in frames:
        frame.cells = named(frame)

    def records() -> Iterator[Record]:
        for frame in (x for x in frames if x.level > 1 and not x.has_children):
            cells, above = frame.cells, frame.parent
            while above:
                cells, above = above.cells | cells, above.parent
            yield frame.line, cells

    return respell(table_of_records(records()), options.decimal)


def _frames(content: bytes, source: str) -> tuple[list[_Frame], list[str]]:
    """The frames with their parents. A session's is its header, with what its own frame adds at the end."""
    frames: list[_Frame] = []
    waiting: list[_Frame] = []  # for a parent
    level_names: list[str] = []
    session = frame = None
    level = 0
    for number, text in enumerate(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8"), 1):
        line = text.strip()
        if line == "*** Header Start ***":
            waiting, level_names = [], []
            frames.append(session := (frame := _Frame(number, 1)))
        elif line == "*** LogFrame Start ***":
            if not level:
                raise DataError(f"line {number} of this E-Prime log begins a frame that has no 'Level:'.")
            frame = session if level == 1 else _Frame(number, level, parent=session)
        elif line in ("*** Header End ***", "*** LogFrame End ***"):
            if frame and frame is not session:
                while waiting and waiting[-1].level > frame.level:
                    waiting.pop().parent, frame.has_children = frame, True
                waiting.append(frame)
                frames.append(frame)
            frame = None
        elif frame is None:
            level = int(found[1]) if (found := _LEVEL.fullmatch(line)) else level
        elif ":" in line:
            name, _, value = (part.strip() for part in line.partition(":"))
            if name == "LevelName":
                level_names.append(value)
            else:
                frame.cells[name] = value
    if frame and frame is not session:
        warn(f"{source}: the E-Prime log stops within the frame at line {frame.line}, which was left out.")
    return frames, [*level_names, *_LEVEL_NAMES[len(level_names) :]]


FORMAT = Format(
    "an E-Prime log", (), lambda content: _SIGN.search(content[:1000]), read, is_text=True, numbers_rows=True
)
