"""brms's names for a model's parameters."""

from ..designs.records import SpecialCoefficient


def qualified(parameter: str, coefficient: str) -> str:
    return coefficient if parameter == "mu" else f"{parameter}_{coefficient}"


def coefficient_name(parameter: str, coefficient: str) -> str:
    class_ = "bsp" if isinstance(coefficient, SpecialCoefficient) else "b"
    return f"{class_}_{qualified(parameter, coefficient)}"


def simplex_names(parameter: str, simplex: str, steps: int) -> list[str]:
    return [f"simo_{qualified(parameter, simplex)}[{k + 1}]" for k in range(steps)]


def imputed_sd_name(variable: str) -> str:
    return f"sigma_{variable}"


def centred_intercept_name(parameter: str) -> str:
    return "Intercept" if parameter == "mu" else f"Intercept_{parameter}"


def threshold_names(count: int) -> list[str]:
    return [f"Intercept[{k + 1}]" for k in range(count)]


def sd_name(group: str, effect: str) -> str:
    return f"sd_{group}__{effect}"


def correlation_name(group: str, *effects: str) -> str:
    """Without `effects`, the name of all the group's correlations together."""
    return "__".join([f"cor_{group}", *effects])
