"""Tell the participants from a model's other grouping factors."""

import re
from collections.abc import Iterable

from .formulas import Formulas
from .terms import Term, expand

_PERSON = re.compile(
    r"partic|subj|person|respondent|observer|patient|参加者|被験者|^(sub|id|pid|pp|pno)$", re.IGNORECASE
)
_ITEM = re.compile(r"item|stim|word|sentence|picture|image|face|trial|block|session|項目|刺激", re.IGNORECASE)
_NUMBERING = re.compile(r"[_. ](?i:id|no|nr|num|number|name|code)$|(?<=[a-z])(ID|Id|No|Nr)$")
_PARTICIPANT = re.compile(r"(partic(ipants?)?|sub(j|jects?)?|persons?|pp[nt]?|参加者|被験者)(id)?|p?id|pno")
_IRREGULAR = dict.fromkeys(("stim", "stimulus", "stimuli"), "stimuli")
_IRREGULAR |= {"resp": "respondents", "cond": "conditions", "dept": "departments", "sess": "sessions"}
_IRREGULAR |= {word: f"{word}s" for word in ("day", "lab", "run", "set", "rat", "dog")}
_IRREGULAR |= {"child": "children", "children": "children", "mouse": "mice", "people": "people"}


def names_people(name: str) -> bool:
    return bool(_PERSON.search(name))


def participants_among(groups: Iterable[Term]) -> Term | None:
    """The first grouping factor that is named like people, or else the first that is not named like items.

    `id` comes before `id:condition`, and `school:id` serves where there is no `id` alone.
    """

    def rank(group: Term) -> tuple[bool, bool, int]:
        parts = [node.text.strip("`") for node in group]
        return not any(map(names_people, parts)), any(map(_ITEM.search, parts)), len(parts)

    return min(groups, key=rank, default=None)


def participants_of(formulas: Formulas) -> Term | None:
    return participants_among(bar.group for right in formulas.linear.values() for bar in expand(right).bars)


def name_levels(name: str) -> str:
    """Call a grouping factor's levels as a paper would: "participants" for `id`, "items" for `item_id`."""
    if ":" in name:
        return f"combinations of {' and '.join(name.split(':'))}"
    noun = _NUMBERING.sub("", name).lower()
    # The whole name counts, since subject_area and personality are not people.
    if _PARTICIPANT.fullmatch(noun):
        return "participants"
    if noun in _IRREGULAR:
        return _IRREGULAR[noun]
    if not re.fullmatch("[a-z]{4,}", noun) or re.search("[a-z][A-Z]", _NUMBERING.sub("", name)):
        return f"groups defined by {name}"
    if re.search("(ss|us|x|ch|sh)$", noun):
        return f"{noun}es"
    return re.sub("(?<=[^aeiou])y$", "ie", noun.removesuffix("s")) + "s"
