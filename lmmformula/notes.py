"""Notes that speak to the user, and so need other words in a paper."""

import re
from collections.abc import Iterable


class _Note(str):
    paper_form: str


def with_paper_form(note: str, paper_form: str) -> str:
    """Give the note itself, marked with what a paper says in its place, which may be nothing."""
    marked = _Note(note)
    marked.paper_form = paper_form
    return marked


def for_paper(notes: Iterable[str]) -> list[str]:
    worded = (note.paper_form if isinstance(note, _Note) else note for note in notes)
    return [note for note in worded if note]


def without_advice(message: str) -> str:
    """An error's first sentence, which gives the cause. What follows it tells the user what to do."""
    return re.split(r"(?<!\bvs\.)(?<=\.) (?=[A-Z]|\w+\()", message)[0]
