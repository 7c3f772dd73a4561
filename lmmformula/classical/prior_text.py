"""Read the informed priors of the simple tests, which are spelt as in Stan."""

from collections.abc import Sequence

import numpy as np

from ..errors import FormulaError, PriorError
from ..formula import Call, evaluate, parse_expression
from .inputs import LARGEST_EFFECT

_PARAMETERS = {"student_t": ("df", "location", "scale"), "beta": ("a", "b")}
_LOCATION_AND_SCALE = ("location", "scale")


def read_prior(text: str, families: Sequence[str]) -> tuple[str, list[float]]:
    """Give the family, which must be one of `families`, and its parameters."""
    parameters = {name: _PARAMETERS.get(name, _LOCATION_AND_SCALE) for name in families}
    usage = " or ".join(f"{name}({', '.join(names)})" for name, names in parameters.items())
    try:
        call = parse_expression(text)
        if not isinstance(call, Call) or call.function not in parameters:
            raise call.error(f"this test takes a number, or {usage}.")
        names = parameters[call.function]
        with np.errstate(all="ignore"):
            values = [float(evaluate(node, {})) for node in call.bind(names, len(names)).values()]
    except FormulaError as error:
        raise PriorError(f"the prior cannot be used: {error}") from None
    if not all(abs(value) <= LARGEST_EFFECT for value in values):
        raise PriorError(f"the prior '{text}' needs numbers within ±{LARGEST_EFFECT:g}.")
    return call.function, values
