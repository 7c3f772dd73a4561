"""Tell a model of several responses, and give each response its own formulas under brms's names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import FormulaError
from .parser import parse_expression
from .pasted import STARTS, is_call, is_statement, line_of, opened, summands, truth_of
from .syntax import Call, Chain, Expression, Name, split

MAX_RESPONSES = 20


@dataclass(frozen=True)
class Responses:
    lines: Mapping[str, tuple[str, ...]]  # by the response's name: the formulas of its own model
    rescor: bool | None  # None if it was not set


def split_responses(texts: Sequence[str]) -> Responses | None:
    """None for one response, also where the further ones only impute its predictors."""
    groups: list[list[Expression]] = []
    shared: list[Expression] = []  # a family that is added to the whole sum
    rescor = None
    for text in texts:
        for part in summands(node := parse_expression(text)):
            if is_call(part, "set_rescor"):
                rescor = all(map(truth_of, part.children))
                continue
            if is_call(part, *STARTS) or not groups:
                groups.append([])
            is_shared = is_statement(part, "family") and part is not node and len(groups) > 1
            (shared if is_shared else groups[-1]).extend(opened(part))
    first_lefts = [_left(items) for items in groups]
    is_bound = any(is_call(split(left, "|")[0], "mvbind") for left in first_lefts)
    if not is_bound and (len(groups) < 2 or (not rescor and not shared and _only_impute(groups))):
        if rescor:
            raise FormulaError("set_rescor(TRUE) needs several responses, as in bf(mvbind(a, b) ~ x).")
        return None
    lines: dict[str, tuple[str, ...]] = {}
    for (first, *others), left in zip(groups, first_lefts, strict=True):
        others += [] if any(is_statement(x, "family") for x in others) else shared
        response, *additions = split(left, "|")
        for column in response.children if is_call(response, "mvbind") else (response,):
            if (name := response_name(column.text)) in lines or not name:
                raise column.error(f"two responses would both be named '{name}'. Rename one of them.")
            own = " | ".join(x.text for x in (column, *additions)) + f" ~ {first.children[1].text}"
            lines[name] = (own, *map(line_of, others))
    if not 2 <= len(lines) <= MAX_RESPONSES:
        raise FormulaError(f"a model takes from 2 to {MAX_RESPONSES} responses, not {len(lines)}.")
    return Responses(lines, rescor)


def write_responses(lines: Iterable[Sequence[str]], rescor: bool | None) -> list[str]:
    """The reverse of `split_responses`."""
    texts = [text for first, *others in lines for text in (f"bf({first})", *others)]
    return texts + [f"set_rescor({str(rescor).upper()})"] * (rescor is not None)


def response_name(text: str) -> str:
    """As brms names it: log(rt) is logrt, and rt_1 is rt1."""
    return re.sub(r"[\W_]", "", text)


def joint_name(parameter: str, response: str) -> str:
    """A response's own parameter in the model of them all."""
    return response if parameter == "mu" else f"{parameter}_{response}"


def _left(items: Sequence[Expression]) -> Expression:
    is_formula = bool(items) and isinstance(items[0], Chain) and items[0].operators == ("~",)
    return items[0].children[0] if is_formula else Name("")


def _only_impute(groups: Sequence[Sequence[Expression]]) -> bool:
    rights = [x.children[-1] for items in groups for x in items if x.children]
    read = {x.children[0] for right in rights for x in right.walk() if is_call(x, "mi") and x.children}
    for items in groups[1:]:
        column, *additions = split(_left(items), "|")
        is_imputed = len(additions) == 1 and isinstance(additions[0], Call) and additions[0].function == "mi"
        if not (is_imputed and column in read and len(items) == 1):
            return False
    return split(_left(groups[0]), "|")[0] not in read
