"""The words by which a paper calls a formula's terms and columns."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..formula import Expression
from ..formula.terms import Terms
from .coding import r_blocks
from .contrasts import Weights, contrast_matrix
from .encoding import Encoder
from .special_calls import is_special, kind_of
from .values import Basis, Factor, Value

INTERCEPT = "intercept"
_TRENDS = ("linear", "quadratic", "cubic")


def name_term(term: str) -> str:
    """Give "angle × hand" for the label angle:hand. A colon in brackets or backticks is no interaction."""
    text, depth, is_quoted = "", 0, False
    for character in term:
        is_quoted ^= character == "`"
        depth += 0 if is_quoted else (character == "(") - (character == ")")
        text += " × " if character == ":" and not (depth or is_quoted) else character
    return plain(text)


def plain(text: str) -> str:
    return text.replace("`", "")


def name_columns(encoder: Encoder, terms: Terms) -> dict[str, str]:
    """Map each coefficient's name to such words as "age × group (B vs. A)"."""
    values, found = encoder.values(terms), []
    for block in r_blocks(terms, values):
        each = [list(_describe_variable(x, values[x], x in block.indicators)) for x in block.variables]
        # As in R's matrix, the first variable changes fastest.
        found += [" × ".join(parts[::-1]) or INTERCEPT for parts in product(*each[::-1])]
    return dict(zip(encoder.code(terms).matrix.names, found, strict=True))


def _describe_variable(node: Expression, value: Value, has_indicators: bool) -> Iterator[str]:
    name = plain(kind_of(node).describe_call(node) if is_special(node) else node.text)
    if isinstance(value, Factor):
        yield from (f"{name} ({x})" for x in (value.levels if has_indicators else _describe_contrasts(value)))
    elif isinstance(value, Basis) and len(value.suffixes) != 1:
        yield from (f"{name} (component {k + 1})" for k in range(len(value.suffixes)))
    else:
        yield name


def _describe_contrasts(factor: Factor) -> Iterator[str]:
    """What each coefficient estimates, which is a row of the coding's inverse and not its column."""
    assert factor.contrast is not None
    (coding, base), levels = factor.contrast, factor.levels
    matrix, suffixes = contrast_matrix(coding, levels, levels.index(base) if base in levels else 0)
    count = len(levels)
    for k, weights in enumerate(np.linalg.inv(np.column_stack([np.ones(count), matrix]))[1:]):
        high, low = int(weights.argmax()), int(weights.argmin())
        own = np.arange(count) == high
        if np.allclose(weights, own * 1.0 - (np.arange(count) == low)):
            yield f"{levels[high]} vs. {levels[low]}"
        elif np.allclose(weights, own - 1 / count):
            yield f"{levels[high]} vs. the mean of its levels"
        elif count == 2:
            yield f"{levels[high]} vs. {levels[low]}, times {weights[high]:.3g}"
        elif coding == "poly":
            yield f"{_TRENDS[k]} trend" if k < len(_TRENDS) else f"trend of degree {k + 1}"
        else:
            yield f"contrast {suffixes[k] if isinstance(coding, Weights) else k + 1}"
