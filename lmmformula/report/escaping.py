"""Keep users' text as text in Markdown, LaTeX and spreadsheets."""

import re
import unicodedata

_SUBSCRIPTS = dict(zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True))
_SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True))
_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " pi rho sigma tau upsilon varphi chi psi omega"
_SYMBOLS = dict(zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True))
_SYMBOLS |= {"×": "times", "±": "pm", "≠": "neq", "≤": "leq", "≥": "geq", "∞": "infty", "Δ": "Delta"}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"}
_LATEX |= {character: f"$\\{name}$" for character, name in _SYMBOLS.items()}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # the default font has no straight quote, and babel gives it a meaning
    "`": r"\textasciigrave{}",
    "[": "{[}",  # at the start of a row, these would be read as part of the \\ before it
    "]": "{]}",
    "*": "{*}",
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def for_latex(text: str) -> str:
    """Escape LaTeX's special characters, and spell the symbols that pdfLaTeX lacks."""
    text = "".join(_LATEX.get(character, character) for character in _one_line(text))
    text = re.sub(r"-(?=-)", "-{}", text)
    text = re.sub(r"(?<![\w}])-(?=\.?\d)", "$-$", text)
    for mark, plain in (("_", _SUBSCRIPTS), ("^", _SUPERSCRIPTS)):
        for run in sorted(set(re.findall(f"[{''.join(plain)}]+", text)), key=len, reverse=True):
            text = text.replace(run, f"${mark}{{{run.translate(str.maketrans(plain))}}}$")
    return text


def for_markdown(text: str) -> str:
    """Escape what would be markup, mathematics or HTML, in a way that every common dialect reads."""
    text = re.sub(r"[\\`*\[\]|]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return re.sub(r"[&<>$~^]", lambda found: f"&#{ord(found[0])};", text)


def for_spreadsheet(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    plain = unicodedata.normalize("NFKC", value)  # Japanese Excel takes full-width signs too
    is_formula = plain.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(plain)
    # Where the list separator is a semicolon, one inside a label starts a new cell.
    value = re.sub(r"(?<=[;\t\r\n])(?=\s*[=+@-])", "'", value)
    return f"'{value}" if is_formula else value


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text)
