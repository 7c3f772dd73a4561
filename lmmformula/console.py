"""Let results print where the output cannot hold every character, as a file or pipe on Windows cannot."""

import re
import sys
import unicodedata

_RAISED = re.compile("[⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SYMBOLS = {"≠": "!=", "≤": "<=", "≥": ">=", "≈": "~", "−": "-", "–": "-", "—": "-", "×": "x", "±": "+/-"}
_SYMBOLS |= {"∞": "Inf", "√": "sqrt", "→": "->", "∈": "in", "·": "*", "’": "'", "\u0302": "hat"}


class Printable:
    """Gives `print` the repr in characters that standard output can take."""

    def __str__(self) -> str:
        return for_console(repr(self))


class Prose(str):
    """Text that is whole wherever it goes, but prints in characters that standard output can take."""

    def __str__(self) -> str:
        return for_console(self[:])


def for_console(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if _fits(text, encoding):
        return text
    # A whole exponent changes at once: Windows-1252 has only the first three of its digits.
    text = _RAISED.sub(lambda raised: "^" + unicodedata.normalize("NFKC", raised[0]), text)
    return "".join(x if _fits(x, encoding) else _spelt(x) for x in text)


def _fits(text: str, encoding: str) -> bool:
    return text.encode(encoding, "ignore").decode(encoding) == text


def _spelt(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        return name.split()[-1].lower() if "SMALL" in name else name.split()[-1].title()
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (plain or character.encode("ascii", "backslashreplace")).decode()
