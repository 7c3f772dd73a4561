"""Restate the default priors of correlated group effects so that a default test ignores their coding.

`(a | id)`, `(0 + a | id)` and another reference level describe the same people, but half-t SDs with an LKJ
correlation mean something else in each, and a null model that must absorb a real effect in those SDs feels
the difference. Default tests therefore put these priors on the equal-prior coding of the effects.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..matrices.records import GroupTerm, Matrix
from ..model import names
from ..model.assembly import assemble
from ..model.cells import distinct
from ..model.groups import Grouping
from ..model.specification import Specification
from ..model.structure import Structure
from ..model.unknowns import resolve_priors
from ..posterior.parameters import Parameters
from ..posterior.record import Posterior
from ..priors.defaults import wide_prior
from ..priors.distribution import truncated
from ..priors.matching import PriorTable
from ..priors.shared_scale import SharedScale
from .estimate import relative_weights, usable_share
from .submodels import short_run, with_run

_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class Base:
    """The draws that a test starts from, and the model that it means."""

    posterior: Posterior
    specification: Specification
    log_weights: Floats  # that model's prior on the group effects over the posterior's, a draw each

    @classmethod
    def of(cls, posterior: Posterior) -> "Base":
        return cls(posterior, posterior.specification, np.zeros(posterior.count))


@dataclass(frozen=True)
class _Recoded:
    term: GroupTerm
    change: Floats  # the new effects are this times the old
    blocks: list[int]  # how many of the new effects belong to each term


def coding_free_base(posterior: Posterior) -> Base:
    """The fit itself, reweighted, or if those weights are too uneven a short fit of the restated model."""
    if "coding-free base" not in posterior.cache:
        posterior.cache["coding-free base"] = _make_base(posterior)
    return posterior.cache["coding-free base"]


def _make_base(posterior: Posterior) -> Base:
    old = posterior.specification
    structure, design = old.structure, old.structure.design
    recoded = [_recode(old, term) for term in design.matrices.group_terms]
    if structure.matrices.special or not any(recoded):
        return Base.of(posterior)
    terms = tuple(
        new.term if new else term for new, term in zip(recoded, design.matrices.group_terms, strict=True)
    )
    changed = replace(structure, design=replace(design, matrices=replace(design.matrices, group_terms=terms)))
    # A term that several parameters follow is recoded once for them all.
    by_matrix = {id(new.term.matrix): new for new in recoded if new}
    by_term = [by_matrix.get(id(term.matrix)) for term in changed.matrices.group_terms]
    new = Specification(old.request, changed, _restated_priors(old, changed, by_term))
    log_weights = np.zeros(posterior.count)
    for before, after in zip(structure.groupings, changed.groupings, strict=True):
        log_weights += _log_weights(posterior, new.priors, before, after, by_term)
    if usable_share(relative_weights(log_weights)[1]) > _LEAST_SHARE:
        return Base(posterior, new, log_weights)
    label = "its group effects recoded"
    sampled = short_run(posterior, new, assemble(new), label, posterior.rng(label))
    return Base.of(replace(with_run(posterior, sampled), specification=new))


def _recode(specification: Specification, term: GroupTerm) -> _Recoded | None:
    """None unless the priors are defaults and the term spans the intercept and whole population terms."""
    structure = specification.structure
    priors = [row for row in specification.priors.values() if row.unknown.group == term.group]
    is_scaled = term.parameter in structure.scales or term.parameter not in structure.matrices.predictors
    is_default = all(row.is_default and row.distribution.fixed is None for row in priors)
    if not (term.correlated and is_scaled and len(term.matrix.names) > 1 and is_default):
        return None
    population = structure.design.equal_prior_matrix(term.parameter)
    _, first = distinct([term.matrix.index, population.matrix.index], len(term.codes))
    old, columns = (x.values[x.index[first]] for x in (term.matrix, population.matrix))
    sizes = np.linalg.norm(old, axis=0)
    weights = np.linalg.lstsq(old / sizes, columns)[0] / sizes[:, None]
    is_spanned = np.abs(old @ weights - columns).max(axis=0) < 1e-7 * np.abs(columns).max(axis=0)
    blocks = [
        list(block) for block in [(0,), *population.terms.values()] if block and is_spanned[list(block)].all()
    ]
    kept = [column for block in blocks for column in block]
    if len(kept) != len(sizes) or np.linalg.matrix_rank(weights[:, kept] * sizes[:, None]) < len(kept):
        return None
    labels = tuple(f"{population.matrix.names[column]} (recoded)" for column in kept)
    matrix = Matrix(labels, term.matrix.values @ weights[:, kept], term.matrix.index)
    return _Recoded(
        replace(term, matrix=matrix), np.linalg.inv(weights[:, kept]), [len(block) for block in blocks]
    )


def _restated_priors(old: Specification, structure: Structure, by_term: list[_Recoded | None]) -> PriorTable:
    rows, shared = dict(resolve_priors(structure, old.request.prior)), []
    rows |= {name: row for name, row in old.priors.items() if name in rows}
    for grouping in structure.groupings:
        for index in sorted({effect.term for effect in grouping.effects}):
            effects = [effect for effect in grouping.effects if effect.term == index]
            circle = sum(effect.circle == effects[0].circle for effect in grouping.effects)
            sds = iter(names.sd_name(grouping.name, effect.name) for effect in effects)
            for size in recoded.blocks if (recoded := by_term[index]) else ():
                block = tuple(next(sds) for _ in range(size))
                spelling = wide_prior(
                    0.0, float(np.sqrt(np.mean([rows[name].unknown.unit ** 2 for name in block])))
                )
                rows |= {name: replace(rows[name], distribution=truncated(spelling, 0.0)) for name in block}
                shared += [SharedScale(block, spelling.arguments[2], circle)] if size > 1 else []
    return PriorTable(list(rows.values()), tuple(shared))


def _log_weights(
    posterior: Posterior,
    priors: PriorTable,
    before: Grouping,
    after: Grouping,
    by_term: list[_Recoded | None],
) -> Floats:
    """Under LKJ(1), a covariance's density is that of its SDs over their product to the power of its size."""
    size, total = len(before.effects), np.zeros(posterior.count)
    change, is_recoded = np.eye(size), np.zeros(size, bool)
    for index in {effect.term for effect in before.effects}:
        if recoded := by_term[index]:
            at = [k for k, effect in enumerate(before.effects) if effect.term == index]
            circle = sum(effect.circle == before.effects[at[0]].circle for effect in before.effects)
            change[np.ix_(at, at)], is_recoded[at] = recoded.change, True
            total += (circle + 1) * np.linalg.slogdet(recoded.change)[1]
    if not is_recoded.any():
        return total
    old_sds = np.column_stack([posterior.flat(names.sd_name(before.name, x.name)) for x in before.effects])
    new_sds = np.linalg.norm(change @ Parameters.of(posterior).covariance_root(before), axis=2)
    drawn = {}
    for k in np.flatnonzero(is_recoded):
        circle = sum(effect.circle == before.effects[k].circle for effect in before.effects)
        old, new = (names.sd_name(before.name, grouping.effects[k].name) for grouping in (before, after))
        total += priors[new].distribution.logpdf(new_sds[:, k]) - circle * np.log(
            new_sds[:, k] / old_sds[:, k]
        )
        total -= posterior.specification.priors[old].distribution.logpdf(old_sds[:, k])
        drawn[new] = new_sds[:, k]
    for block in (block for block in priors.shared_scales if block.names[0] in drawn):
        total += block.log_change(np, [drawn[name] for name in block.names], block.scale, block.circle)
    return total
