"""`se()`: each row's known standard error takes the place of sigma, or adds to it."""

from collections.abc import Mapping
from dataclasses import replace

from ..designs import Design
from ..designs.records import ResponseSide
from ..families.base import checks
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import Values
from ..numerics.special import Tensor
from .observations import response_flag

FAMILIES = ("gaussian", "student", "skew_normal")


def modify(design: Design, family: Family) -> Family:
    """The family with sqrt(sigma^2 + se^2) as its scale. As in brms, sigma is 0 unless `sigma = TRUE`."""
    formulas = design.formulas
    if family.name != "gaussian" and formulas.places["se"] is formulas.places.get("mi"):
        raise formulas.error("mi", f"mi(sdy) is for the gaussian family, not {family.name}.")
    if family.name not in FAMILIES:
        raise formulas.error("se", f"se() is for the {', '.join(FAMILIES)} families, not {family.name}.")
    has_sigma = response_flag(design, "se", "sigma")
    if not has_sigma and "sigma" in formulas.parameters:
        raise formulas.error("sigma", "se() replaces sigma. To have both, write se(..., sigma = TRUE).")

    def errors(response: ResponseSide) -> Mapping[str, Array]:
        column = checks.required_term(response, "se", "effect | se(error) ~ ...")
        values = checks.numbers(column, family.name)
        is_bad, fault = (values < 0, "is negative") if has_sigma else (values <= 0, "is 0 or less")
        checks.refuse_rows(column, is_bad, "standard errors are positive", fault, "Correct or exclude them.")
        return {"se": values}

    def read(design: Design) -> Outcome:
        outcome = family.read(design)
        return replace(
            outcome,
            columns={**outcome.columns, **errors(design.outcome)},
            encode=lambda response: {**outcome.encode(response), **errors(response)},
        )

    tails = family.tails
    return replace(
        family,
        parameters=tuple(
            replace(p, default=0.0) if p.name == "sigma" and not has_sigma else p for p in family.parameters
        ),
        read=read,
        logp=lambda v: family.logp(_Widened(v)),
        simulate=lambda rng, v: family.simulate(rng, _Widened(v)),
        tails=tails and (lambda v, x: tails(_Widened(v), x)),
        terms=(*family.terms, "se"),
        effect_unit=None,  # sigma is no longer the whole spread, so effects are measured in the response's SD
        to_normal=None,
    )


class _Widened(Values):
    def __init__(self, values: Values) -> None:
        super().__init__(values.wiring, values.xp, values.linear, values.column)
        self._values = values

    def __getitem__(self, name: str) -> Tensor:
        v = self._values
        if name != "sigma":
            return v[name]
        return v.xp.sqrt(v.sigma * v.sigma + v.se * v.se) if v.has("sigma") else v.se

    def log(self, name: str) -> Tensor:
        return self.xp.log(self[name]) if name == "sigma" else self._values.log(name)
