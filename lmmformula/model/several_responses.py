"""One model of several responses, joined from the models that each would have alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..designs import Design
from ..errors import FormulaError, list_some
from ..families.base.family import Array, Family, Outcome
from ..families.base.values import Values
from ..formula import names_in
from ..notes import with_paper_form
from ..numerics.special import Tensor
from ..priors.syntax import Prior
from ..responses.correlated_normal import draw_scores, estimated_root, log_density, quadratic_form
from ..responses.observations import Contribution, Observations
from .centring import centring_bases
from .structure import Part, Structure

_MOST_CORRELATED = 10


def join_structures(design: Design, parts: Mapping[str, Part], priors: Sequence[Prior]) -> Structure:
    """`design` has the formulas of all the responses, under their joint names."""
    for part in parts.values():
        _refuse_unjoinable(part)
    for part in (parts[design.formulas.parameter_of(x)] for x in design.formulas.further_responses):
        if part.structure.family.name != "gaussian" or part.structure.design.outcome.terms.keys() != {"mi"}:
            raise FormulaError(
                f"'{part.name}' is read through mi(), so it must be gaussian, with no term but mi()."
            )
    is_correlated = _has_rescor(design, parts)
    if is_correlated and "nu" in next(iter(parts.values())).names:
        parts = {name: replace(part, names={**part.names, "nu": "nu"}) for name, part in parts.items()}

    def joined[T](own: Callable[[Structure], Mapping[str, T]]) -> dict[str, T]:
        return {
            x.names[k]: value for x in parts.values() for k, value in own(x.structure).items() if k in x.names
        }

    parameters = {
        part.names[p.name]: replace(p, name=part.names[p.name], follows=p.follows and part.name)
        for part in parts.values()
        for p in part.structure.family.parameters
        if p.name in part.names
    }
    observations = _correlated(parts) if is_correlated else _independent(parts)
    families = [part.structure.family for part in parts.values()]
    unused: Callable = _only_by_response
    family = Family(
        name=f"MV({', '.join(x.name for x in families)})",
        title="multivariate",
        words={
            joint: part.structure.family.word_for(own) + f" of {part.name}" * (joint != own)
            for part in parts.values()
            for own, joint in part.names.items()
        },
        parameters=tuple(parameters.values()),
        read=unused,
        scales=unused,
        logp=unused,
        simulate=partial(_draw_correlated, parts) if is_correlated else unused,
        target_accept=max(x.target_accept for x in families),
        has_one_mode=all(x.has_one_mode for x in families),
    )
    notes = [
        note for part in parts.values() for note in part.structure.outcome.notes if "imputed from" not in note
    ]
    if design.formulas.rescor is None and not is_correlated and all(x.name == "gaussian" for x in families):
        notes.append(
            with_paper_form("The residuals are independent. set_rescor(TRUE) would correlate them.", "")
        )
    outcome = Outcome(
        observations.columns,
        notes=tuple(notes),
        correlation_matrix=("rescor", tuple(parts)) if is_correlated else None,
    )
    wiring = replace(
        next(iter(parts.values())).structure.wiring,
        links=joined(lambda x: x.wiring.links),
        tied={},
        at_bound=joined(lambda x: x.wiring.at_bound),
        settings={},
    )
    constants = tuple(parameters[name] for name in joined(lambda x: {p.name: p for p in x.constants}))
    structure = Structure(
        design,
        family,
        outcome,
        observations,
        replace(wiring, predictors=frozenset(wiring.links)),
        constants,
        joined(lambda x: x.fixed),
        joined(lambda x: x.scales),
        aliased=joined(lambda x: x.aliased),
        parts=parts,
    )
    return replace(structure, bases=centring_bases(design, structure.matrices, priors))


def _only_by_response(*_: object) -> None:
    raise FormulaError("this needs one response at a time. Choose one with resp=.")


def _refuse_unjoinable(part: Part) -> None:
    own = part.structure
    faults = {
        "a non-linear formula": own.wiring.nonlinear,
        "sets of alternatives or correlated series": own.observations.sets is not None,
        "a mixture": own.family.name.startswith("mixture"),
        "several columns": "y" not in own.outcome.columns,
    }
    for fault in (fault for fault, is_so in faults.items() if is_so):
        raise FormulaError(
            f"'{part.name}' has {fault}, which a model of several responses cannot hold. Fit it alone."
        )


def _has_rescor(design: Design, parts: Mapping[str, Part]) -> bool:
    """As in brms, normal responses are correlated by default; but not where one predicts another."""
    formulas, names = design.formulas, {part.structure.family.name for part in parts.values()}
    terms = {term for part in parts.values() for term in part.structure.design.outcome.terms}
    faults = {
        f"the families are {list_some(sorted(names))}, and only all gaussian or all student have residuals "
        "to "
        "correlate": names not in ({"gaussian"}, {"student"}),
        f"{list_some(sorted(terms - {'mi'}))}() cannot be combined with it": bool(terms - {"mi"}),
        "mi() predictors need independent residuals": bool(formulas.further_responses),
        "the responses share one nu, which can have no formula": any(
            "nu" in part.structure.design.formulas.parameters for part in parts.values()
        ),
        f"it takes up to {_MOST_CORRELATED} responses": len(parts) > _MOST_CORRELATED,
    }
    fault = next((fault for fault, is_so in faults.items() if is_so), None)
    if formulas.rescor and fault:
        raise FormulaError(
            f"set_rescor(TRUE) is not possible here: {fault}. Write set_rescor(FALSE), and correlate group "
            "effects with (1 | p | id)."
        )
    read = {name for right in formulas.linear.values() for name in names_in(right)}
    is_recursive = any(read.intersection(part.columns) for part in parts.values())
    return not (fault or is_recursive) if formulas.rescor is None else formulas.rescor


def _columns(parts: Mapping[str, Part]) -> dict[str, Array]:
    return {
        part.column(key): x
        for part in parts.values()
        for key, x in part.structure.observations.columns.items()
    }


def _independent(parts: Mapping[str, Part]) -> Observations:
    """A row is one observation, to which each response adds its own weighted likelihood."""
    columns, contributions = _columns(parts), []
    for part in parts.values():
        own = part.structure.observations
        columns[part.column("weights")] = own.weights
        for x in own.contributions:
            density = partial(_weighted, part, x.density, bool((own.weights != 1).any()))
            contributions.append(Contribution(density, x.rows[own.weights[x.rows] > 0]))
    return Observations(columns, np.ones(len(own.weights)), tuple(contributions), False)


def _weighted(part: Part, density: Callable[[Values], Tensor], is_weighted: bool, v: Values) -> Tensor:
    return density(part.values(v)) * (v.column(part.column("weights")) if is_weighted else 1)


def _correlated(parts: Mapping[str, Part]) -> Observations:
    """A missing response is integrated out."""
    columns = _columns(parts)
    seen = {part.column("present"): ~np.isnan(columns[part.column("y")]) * 1.0 for part in parts.values()}
    has_gaps = not np.all(list(seen.values()))

    def logp(v: Values) -> Tensor:
        each = [part.values(v) for part in parts.values()]
        present = [own.column("present") if has_gaps else 1.0 for own in each]
        answers = [
            v.xp.where(is_in > 0, x.y, 0.0) if has_gaps else x.y
            for x, is_in in zip(each, present, strict=True)
        ]
        scores = [(y - x.mu) / x.sigma for x, y in zip(each, answers, strict=True)]
        squares, log_scale = quadratic_form(
            estimated_root(v, len(each)), scores, present if has_gaps else None
        )
        log_scale += sum(is_in * x.log("sigma") for x, is_in in zip(each, present, strict=True))
        return log_density(squares, log_scale, sum(present), v.nu if "nu" in v.wiring.links else None)

    rows = np.any(list(seen.values()), axis=0)
    return Observations(
        columns | seen, np.ones(len(rows)), (Contribution(logp, np.flatnonzero(rows)),), False
    )


def _draw_correlated(parts: Mapping[str, Part], rng: np.random.Generator, v: Values) -> dict[str, Array]:
    each = [part.values(v) for part in parts.values()]
    nu = v.nu if "nu" in v.wiring.links else None
    scores = draw_scores(rng, estimated_root(v, len(each)), np.shape(each[0].mu), nu)
    return {
        part.column("y"): x.mu + x.sigma * z for part, x, z in zip(parts.values(), each, scores, strict=True)
    }
