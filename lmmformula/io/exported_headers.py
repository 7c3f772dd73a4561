"""The extra rows that Qualtrics and E-DataAid put around a table's column names."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

type Cells = Sequence[str]

_EPRIME_TYPES = {"STRING", "INTEGER", "FLOAT", "DOUBLE", "LONG", "REAL"}
_EPRIME_ROLES = {"EXPNAME", "SUBJECT", "SESSION", "VARIABLE"}
# Qualtrics's own columns, with what it writes below each in place of a question.
_QUALTRICS = {
    ("startdate", "start date"),
    ("enddate", "end date"),
    ("status", "response type"),
    ("ipaddress", "ip address"),
    ("recordeddate", "recorded date"),
    ("responseid", "response id"),
    ("userlanguage", "user language"),
    ("distributionchannel", "distribution channel"),
    ("v1", "responseid"),
}
_QUESTION_NAME = re.compile(r"Q(ID)?\d[\w.#]*", re.IGNORECASE)


def below_eprime_types(rows: Sequence[Cells]) -> int | None:
    """Where the names stand if the columns' types, roles and levels come first."""
    for position, (types, roles) in enumerate(pairwise(rows[:-2])):
        has_types = _mostly(x.upper() in _EPRIME_TYPES for x in types)
        if has_types and _mostly(x.upper() in _EPRIME_ROLES for x in roles):
            return position + 2 + _mostly(map(str.isdigit, rows[position + 2]))
    return None


def _mostly(flags: Iterable[bool]) -> bool:
    return sum(1 if flag else -1 for flag in flags) > 0


def qualtrics_rows(names: Cells, below: Sequence[Cells]) -> int:
    """How many of the two rows below the names hold Qualtrics's questions and their ids."""
    for position, cells in enumerate(below):
        if cells[0].strip().startswith('{"ImportId"'):
            return position + 1
    pairs = zip(names, below[0], strict=False) if below else ()
    return int(any((name.strip().casefold(), cell.strip().casefold()) in _QUALTRICS for name, cell in pairs))


def holds_questions(names: Cells, body: Sequence[Cells]) -> bool:
    """Whether the first row reads like questions: above answers that repeat, it has sentences that do not."""
    verdicts = []
    for name, (first, *answers) in zip(names, zip(*body, strict=False), strict=False):
        first, answers = first.strip(), [x.strip() for x in answers if x.strip()]
        if first.endswith("?") and len(first) > 5 and answers and not any(x.endswith("?") for x in answers):
            verdicts.append(True)
        elif 2 * len(set(answers)) <= len(answers) > 0:
            is_sentence = len(first) > max(map(len, answers)) and first.count(" ") > 1
            is_asked = is_sentence and bool(_QUESTION_NAME.fullmatch(name.strip()))
            verdicts += [False] if first in answers or not first else [True] * is_asked
    return bool(verdicts) and all(verdicts)
