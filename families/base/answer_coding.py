"""Notice two-valued answers that do not mean what the formula takes them to mean.

Such slips converge well and give plausible numbers, so only the data's pattern can reveal them.
"""

import re

import numpy as np

from lmmformula.designs import Design
from lmmformula.designs.values import factor_of
from lmmformula.errors import DataError, list_some, warn
from lmmformula.formula import Chain, Expression, Literal, Name, names_in

from .family import Array

_ACCURACY_WORDS = re.compile(
    r"(?<![a-z])(is|in)?(acc(ura\w+)?|corr?(ect\w*)?|err(ors?)?|wrong|success|richtig|korrekt)(?![a-z])"
    r"|正誤|正答|正解"
)
_ANSWER_WORDS = re.compile(r"resp|choi|chose|answer|key|button|dec|upper|bound")
_CLEAR, _UNMISTAKABLE = 2.5, 4.0  # z scores
_ONE_SIDED = 0.65  # a share of the answers


def _words(*texts: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)).lower()


def is_named_accuracy(answer: Expression, labels: tuple[str, ...]) -> bool:
    """Judged by the names, or by a comparison between two columns such as `response == side`."""
    compares_columns = labels == ("FALSE", "TRUE") and len(names_in(answer)) > 1
    return compares_columns or bool(_ACCURACY_WORDS.search(_words(answer.text, *labels)))


def _leanings(is_upper: Array, cells: Array) -> Array:
    """Each cell's z score against even odds. Missing answers do not count."""
    is_given = ~np.isnan(is_upper)
    excess = np.bincount(cells, np.where(is_given, 2 * is_upper - 1, 0))
    return excess / np.sqrt(np.maximum(np.bincount(cells, is_given), 1))


def check_comparison(design: Design, answer: Expression, is_answered: Array | None = None) -> None:
    """`key == "m"` counts a timeout's code or a stray key as the other answer."""
    if not (isinstance(answer, Chain) and answer.operators in (("==",), ("!=",))):
        return
    column, value = sorted(answer.operands, key=lambda node: isinstance(node, Literal))
    if not (isinstance(column, Name) and isinstance(value, Literal)):
        return
    factor = factor_of(design.encoder.frame.measured(column))
    codes = factor.codes[design.encoder.keep][slice(None) if is_answered is None else is_answered]
    if len(levels := [factor.levels[code] for code in np.unique(codes)]) > 2:
        warn(
            f"'{column.text}' has {len(levels)} values ({list_some(levels)}), and {answer.text} counts all "
            f"but {value} as one answer. If some are missed trials or stray keys, drop them with exclude=."
        )


def check_free_bias(design: Design, is_upper: Array, labels: tuple[str, str]) -> None:
    """Warn if the boundaries are correct and error, by their names or because one wins in every condition."""
    answer = design.formulas.response_terms["dec"]["x"]
    reason = ""
    if not is_named_accuracy(answer, labels):
        share = float(np.nanmean(is_upper))
        if _ANSWER_WORDS.search(_words(answer.text, *labels)) or not _always_wins(design, is_upper):
            return
        reason = f" ({labels[share > 0.5]} is the answer in {max(share, 1 - share):.0%} of the trials)"
    warn(
        f"the boundaries of dec({answer.text}) look like correct and error{reason}, but bias is free. Nobody "
        'can lean towards being right before seeing the stimulus. If they are, add "bias = 0.5", or give the '
        "answer itself with the right one, as in 'rt | dec(response) + target(side) ~ ...'."
    )


def _always_wins(design: Design, is_upper: Array) -> bool:
    """Where the boundaries are the answers themselves, some stimulus among the predictors favours each."""
    winner = is_upper if np.nanmean(is_upper) > 0.5 else 1 - is_upper
    if np.nanmean(winner) < _ONE_SIDED or _leanings(winner, np.zeros(len(winner), int))[0] < _CLEAR:
        return False
    if "mu" not in design.matrices.predictors:
        return False
    matrix = design.matrices.predictors["mu"].matrix
    splits = [np.digitize(x, np.quantile(x, [0.15, 0.85]), right=True) for x in matrix.values.T]
    partitions = [matrix.index, *(split[matrix.index] for split in splits)]
    return all(_leanings(winner, cells).min() > -_CLEAR for cells in partitions)


def check_targets(design: Design, is_upper: Array, target: Array, labels: tuple[str, str]) -> None:
    """Answers should agree with their targets more often than not, for everybody."""
    terms = design.formulas.response_terms
    answer, side = terms["dec"]["x"], terms["target"]["x"]
    by_target = _leanings(is_upper, target.astype(int))
    if len(by_target) == 2 and abs(np.sign(by_target).sum()) == 2 and np.abs(by_target).min() > _UNMISTAKABLE:
        found = f"dec({answer.text}) is mostly {labels[int(by_target[0] > 0)]} whatever {side.text} is"
        remedy = (
            'target() needs the answer itself in dec(). For accuracy, drop target() and add "bias = 0.5".'
        )
        if is_named_accuracy(answer, labels):
            raise DataError(f"{found}, so it holds accuracy. {remedy}")
        warn(f"{found}, as if it held accuracy. {remedy}")
        return
    is_right = np.where(np.isnan(is_upper), np.nan, is_upper == target)
    remedy = "so the drift will be negative. If the keys were the other way round, recode the answers."
    if _leanings(is_right, np.zeros(len(target), int))[0] < -_UNMISTAKABLE:
        warn(
            f"dec({answer.text}) agrees with target({side.text}) in only {np.nanmean(is_right):.0%} of the "
            f"trials, {remedy}"
        )
        return
    for term in {term.group: term for term in design.matrices.group_terms}.values():
        if len(below := np.flatnonzero(_leanings(is_right, term.codes) < -_UNMISTAKABLE)):
            levels = list_some([term.levels[code] for code in below])
            warn(f"accuracy is far below chance for {term.group} {levels}, {remedy}")
