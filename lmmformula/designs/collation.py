"""The order in which R sorts text in an English locale, whatever this machine's locale is."""

import unicodedata

_SIGNS = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_BASE_LETTERS = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338", "æ": "a\u036fe", "œ": "o\u036fe"}
    | {small: chr(ord(small) + 1) for small in "ぁぃぅぇぉっゃゅょ"}
)
_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}


def collation_key(text: str) -> tuple[object, ...]:
    """Compare letters first, then accents, then case, with signs before digits before letters."""
    letters: list[int] = []
    accents: list[int] = []
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_HIRAGANA).translate(_BASE_LETTERS)
    for character in plain:
        if unicodedata.combining(character) and accents:
            accents[-1] = ord(character)
            continue
        if character.isalnum():
            letters.append(0x110000 + ord(character))
        else:
            letters.append(_SIGNS.index(character) if character in _SIGNS else ord(character) + len(_SIGNS))
        accents.append(0)
    return letters, accents, [character.isupper() for character in text], text
