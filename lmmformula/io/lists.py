"""Cells that hold a list, as PsychoPy writes the keys of a trial and their times: ['f'] and [0.52]."""

import re
from collections.abc import Iterable

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|None|null"
_ITEM = re.compile(rf"""\s*(?:np\.\w+\()?(?:u?'([^']*)'|u?"([^"]*)"|({_NUMBER}))\)?\s*(?:,|\Z)""")


def items_of(cell: str) -> list[str] | None:
    """The numbers or quoted texts between a cell's brackets, or None if it is anything else."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    inner, items, position = cell[1:-1].strip(), [], 0
    while position < len(inner):
        if not (match := _ITEM.match(inner, position)):
            return None
        items.append(match[match.lastindex or 0])
        position = match.end()
    return items


def single_values(cells: Iterable[str]) -> dict[str, str]:
    """Map each list to its one item, or to "" if it is empty. If any list is longer, map none."""
    found = {}
    for cell in cells:
        if (items := items_of(cell)) is not None:
            if len(items) > 1:
                return {}
            found[cell] = "".join(items)
    return found if any(found.values()) else {}
