"""Restate the default priors of correlated group effects so that a default test ignores their coding.

`(a | id)`, `(0 + a | id)` and another reference level describe the same people, but half-t SDs with an LKJ
correlation mean something else in each, and a null model that must absorb a real effect in those SDs feels
the difference. Default tests therefore put these priors on the equal-prior coding of the effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import assemble
from ..backends.compiled.backend import CompiledBackend, Potential
from ..designs.records import GroupTerm
from ..families.base.links import Namespace
from ..model import names
from ..model.cells import distinct
from ..model.declaration import Reader
from ..model.groups import Grouping
from ..model.specification import Specification, resolve_priors
from ..model.structure import Structure
from ..model.term import Declaration
from ..numerics.special import Tensor
from ..posterior.draws import Posterior
from ..priors.defaults import wide_prior
from ..priors.distribution import truncated
from ..priors.matching import PriorTable
from ..sampling.log_estimate import relative_weights, usable_share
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
class SharedScale:
    """The root mean square of some SDs is half-t(3, 0, scale), and the covariance is otherwise uniform.

    An LKJ(1) prior is uniform given every single SD, which a rotation of the contrasts changes. This one
    depends on them only through a trace, which it does not.
    """

    names: tuple[str, ...]
    scale: float
    block_size: int  # how many effects are correlated with these, they included

    def declare(self, declared: Declaration) -> None:
        def density(xp: Namespace, read: Reader, data: Reader) -> Tensor:
            return self.log_change(xp, [*map(read, sds)], data("scale"), data("size"))

        assert isinstance(declared.backend, CompiledBackend)
        sds = {str(k): declared.scalar(name) for k, name in enumerate(self.names)}
        declared.backend.potentials.append(
            Potential(density, sds, {"scale": self.scale, "size": self.block_size})
        )

    def log_change(self, xp: Any, sds: Sequence[Tensor], scale: Tensor, block_size: Tensor) -> Tensor:
        """What to add, up to a constant, to the log of LKJ(1) and half-t priors with that scale."""

        def on_covariance(variance: Tensor, power: Tensor) -> Tensor:
            return -2 * xp.log(1 + variance / 3) - power / 2 * xp.log(variance)

        variances = [sd * sd / (scale * scale) for sd in sds]
        together = on_covariance(sum(variances) / len(sds), len(sds) * (block_size + 1) - 1)
        return together - sum(on_covariance(variance, block_size) for variance in variances)


@dataclass(frozen=True)
class _Recoded:
    basis: Floats  # the written effects are this times the new ones
    blocks: list[int]  # how many of the new effects belong to each term


def coding_free_base(posterior: Posterior) -> Base:
    """The fit itself, reweighted, or if those weights are too uneven a short fit of the restated model."""
    if "coding-free base" not in posterior.cache:
        posterior.cache["coding-free base"] = _make_base(posterior)
    return posterior.cache["coding-free base"]


def _make_base(posterior: Posterior) -> Base:
    old = posterior.specification
    structure = old.structure
    by_term = [_recode(old, term) for term in structure.matrices.group_terms]
    if not any(by_term):
        return Base.of(posterior)
    changed = replace(structure, bases={**structure.bases} | {k: x.basis for k, x in enumerate(by_term) if x})
    priors, shared = _restated_priors(old, changed, by_term)
    new = replace(old, structure=changed, priors=priors, restrictions=shared)
    log_weights = np.zeros(posterior.count)
    for grouping in structure.groupings:
        log_weights += _log_weights(posterior, new, grouping, by_term)
    if usable_share(relative_weights(log_weights)[1]) > _LEAST_SHARE:
        return Base(posterior, new, log_weights)
    label = "its group effects recoded"
    sampled = short_run(posterior, new, assemble(new), label, posterior.rng(label))
    return Base.of(with_run(replace(posterior, specification=new), sampled))


def _recode(specification: Specification, term: GroupTerm) -> _Recoded | None:
    """None unless the priors are defaults and the term spans the intercept and whole population terms."""
    structure = specification.structure
    priors = [row for row in specification.priors.values() if row.parameter.group == term.group]
    is_scaled = term.parameter in structure.scales
    is_default = all(row.is_default for row in priors)
    if (
        not (term.correlated and is_scaled and len(term.matrix.names) > 1 and is_default)
        or term.strata
        or structure.aliased
    ):
        return None
    population = structure.design.equal_prior_matrix(structure.formula_of(term.parameter))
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
    basis = weights[:, kept]
    if (
        cancelled := structure.outcome.pinned.get("mu", frozenset()) & {*term.matrix.names}
        if term.parameter == "mu"
        else None
    ):
        if cancelled != {"Intercept"}:
            return None
        basis[0] = np.eye(len(basis))[0]  # what a set's alternatives share cancels, and stays at zero
    return _Recoded(basis, [len(block) for block in blocks])


def _restated_priors(
    old: Specification, structure: Structure, by_term: list[_Recoded | None]
) -> tuple[PriorTable, tuple[SharedScale, ...]]:
    rows, shared = dict(resolve_priors(structure, old.request.prior)), []
    recoded_sds = {
        names.sd_name(g.name, x.name) for g in structure.groupings for x in g.effects if by_term[x.term]
    }
    rows |= {name: row for name, row in old.priors.items() if name not in recoded_sds}
    for grouping in structure.groupings:
        for index in sorted({effect.term for effect in grouping.effects}):
            effects = [effect for effect in grouping.effects if effect.term == index]
            block_size = sum(
                effect.covariance_block == effects[0].covariance_block for effect in grouping.effects
            )
            sds = iter(names.sd_name(grouping.name, effect.name) for effect in effects)
            for size in recoded.blocks if (recoded := by_term[index]) else ():
                block = tuple(next(sds) for _ in range(size))
                spelling = wide_prior(
                    0.0, float(np.sqrt(np.mean([rows[name].parameter.unit ** 2 for name in block])))
                )
                free = [name for name in block if rows[name].distribution.fixed is None]
                rows |= {name: replace(rows[name], distribution=truncated(spelling, 0.0)) for name in free}
                shared += [SharedScale(block, spelling.arguments[2], block_size)] if size > 1 else []
    return PriorTable(list(rows.values())), tuple(shared)


def _log_weights(
    posterior: Posterior, new: Specification, grouping: Grouping, by_term: list[_Recoded | None]
) -> Floats:
    """Under LKJ(1), a covariance's density is that of its SDs over their product to the power of its size."""
    old, effects, total = posterior.specification, grouping.effects, np.zeros(posterior.count)
    if not any(by_term[effect.term] for effect in effects):
        return total
    root = posterior.parameters.covariance_root(grouping)
    sds = {}
    for sign, model in ((-1, old), (1, new)):
        change = np.linalg.inv(model.structure.basis_of(grouping))
        sds = grouping.spreads(change @ root)
        for term in {effect.term for effect in effects if by_term[effect.term]}:
            at = [k for k, effect in enumerate(effects) if effect.term == term]
            block_size = sum(effect.covariance_block == effects[at[0]].covariance_block for effect in effects)
            total += sign * (block_size + 1) * np.linalg.slogdet(change[np.ix_(at, at)])[1]
            own = (names.sd_name(grouping.name, effects[k].name) for k in at)
            for name in (name for name in own if model.priors[name].distribution.fixed is None):
                total += sign * (
                    model.priors[name].distribution.logpdf(sds[name]) - block_size * np.log(sds[name])
                )
    for block in (x for x in new.restrictions if isinstance(x, SharedScale) and x.names[0] in sds):
        total += block.log_change(np, [sds[name] for name in block.names], block.scale, block.block_size)
    return total
