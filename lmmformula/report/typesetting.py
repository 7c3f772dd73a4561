"""Find the statistical symbols that APA style sets in italics or below the line."""

import re
from collections.abc import Iterator

_SYMBOL = "M|Mdn|SD|SE|N|n|t|r|b|k|W|V|R(?=²)"
_IN_PROSE = re.compile(
    rf"(?<![\w$])(?P<i>{_SYMBOL})(?=[₁₂²]? (?:=|was|is) |\(\d)|(?<=BF)(?P<sub>incl|excl|M\b)"
)
_IN_HEADING = re.compile(rf"^(?P<i>{_SYMBOL}|df)²?$|(?<=^BF)(?P<sub>incl|M)$")


def typeset(text: str, *, is_heading: bool = False) -> Iterator[tuple[str, str]]:
    """Split text into pieces, each with its HTML tag, "i" or "sub", or with none."""
    start = 0
    for found in (_IN_HEADING if is_heading else _IN_PROSE).finditer(text):
        tag = found.lastgroup or ""
        yield "", text[start : found.start(tag)]
        yield tag, found[tag]
        start = found.end(tag)
    yield "", text[start:]
