"""brms's names for a model's parameters."""


def qualified(parameter: str, coefficient: str) -> str:
    return coefficient if parameter == "mu" else f"{parameter}_{coefficient}"


def coefficient_name(parameter: str, coefficient: str) -> str:
    return f"{getattr(coefficient, 'prefix', 'b')}_{qualified(parameter, coefficient)}"


def sd_name(group: str, effect: str) -> str:
    return f"sd_{group}__{effect}"


def correlation_name(group: str, *effects: str) -> str:
    """Without `effects`, the name of all the group's correlations together."""
    return "__".join([f"cor_{group}", *effects])


def dpar_of(parameter: str) -> str | None:
    """How a prior names a formula."""
    return None if parameter == "mu" else parameter


def without_slash(name: str) -> str:
    """xarray and PyMC read a slash, as in b_I(x/2), as a path. A look-alike takes its place."""
    return name.replace("/", "\N{DIVISION SLASH}")
