"""brms's functions after the bar: `gr()` with its options, and `mm()` for multiple membership."""

from dataclasses import dataclass

from .pasted import is_call, truth_of
from .syntax import Call, Expression, Literal, Name


@dataclass(frozen=True)
class GroupOptions:
    """What makes a grouping factor's effects other than one independent draw for each row's level."""

    call: Call
    by: Expression | None = None  # each of its levels has its own SDs and correlations
    covariance: str | None = None  # of the levels, by its name in `data2`
    members: tuple[Expression, ...] = ()  # the columns in which a row names several levels
    weights: tuple[Expression, ...] = ()
    is_scaled: bool = True  # a row's weights are made to add up to one


@dataclass(frozen=True)
class GroupingCall:
    group: Expression
    is_correlated: bool = True
    tie: Expression | None = None
    options: GroupOptions | None = None


def read_grouping(node: Expression) -> GroupingCall:
    if not (isinstance(node, Call) and node.function in ("gr", "mm")):
        return GroupingCall(node)
    known = ["by", "cor", "id", "cov", "dist"]
    if node.function == "gr":
        given = node.bind(["group", *known])
        group, members = given["group"], tuple[Expression, ...]()
    else:
        pairs = list(zip(node.keywords, node.arguments, strict=True))
        members = tuple(x for key, x in pairs if key is None)
        keywords, arguments = tuple(key for key, _ in pairs if key), tuple(x for key, x in pairs if key)
        given = Call("mm", arguments, keywords, span=node.span).bind(["weights", "scale", *known[1:]], 0)
        if len(members) < 2 or not all(isinstance(x, Name) for x in members):
            raise node.error("mm() takes two or more columns of levels, as in mm(school1, school2).")
        group = Name("mm" + "".join(x.text.strip("`") for x in members), span=node.span)
    if "dist" in given and given["dist"] != Literal("gaussian"):
        raise given["dist"].error("group effects are normal. For another distribution, extend Model.pymc.")
    weights = given["weights"].children if "weights" in given and is_call(given["weights"], "cbind") else ()
    if "weights" in given and len(weights) != len(members):
        raise given["weights"].error(
            "give a column of weights for each member, as in weights = cbind(w1, w2)."
        )
    if "cov" in given and "by" in given:
        raise node.error("by and cov cannot be combined.")
    options = GroupOptions(
        node,
        given.get("by"),
        given["cov"].text.strip("\"'`") if "cov" in given else None,
        members,
        weights,
        truth_of(given.get("scale", Literal(True))),
    )
    has_options = bool(options.by or options.covariance or members)
    return GroupingCall(
        group, truth_of(given.get("cor", Literal(True))), given.get("id"), options if has_options else None
    )
