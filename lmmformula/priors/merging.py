"""Combine the user's priors with those that a ready-made model brings."""

from collections.abc import Sequence

from .syntax import Prior


def with_defaults(given: Sequence[Prior], defaults: Sequence[Prior]) -> list[Prior]:
    """The user's priors, and each default that is not for exactly the same parameters."""

    def target(prior: Prior) -> tuple[str | None, ...]:
        return prior.class_, prior.dpar, prior.coef, prior.group

    taken = set(map(target, given))
    return [*given, *(prior for prior in defaults if target(prior) not in taken)]
