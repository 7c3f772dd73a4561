"""brms's names for a model's parameters."""


def qualified(parameter: str, coefficient: str) -> str:
    return coefficient if parameter == "mu" else f"{parameter}_{coefficient}"


def coefficient_name(parameter: str, coefficient: str) -> str:
    return f"b_{qualified(parameter, coefficient)}"


def centred_intercept_name(parameter: str) -> str:
    return "Intercept" if parameter == "mu" else f"Intercept_{parameter}"


def threshold_names(count: int) -> list[str]:
    return [f"Intercept[{k + 1}]" for k in range(count)]


def sd_name(group: str, effect: str) -> str:
    return f"sd_{group}__{effect}"


def correlation_name(group: str, *effects: str) -> str:
    """Without `effects`, the name of all the group's correlations together."""
    return "__".join([f"cor_{group}", *effects])
