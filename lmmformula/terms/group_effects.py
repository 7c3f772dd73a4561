"""The effects that vary over one grouping factor's levels, with their SDs and LKJ correlations.

The priors are on the effects in the structure's basis, which centres numeric predictors. What is reported
is for the columns as written.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..families.base.links import Namespace
from ..model import names
from ..model.backend import NormalEffects
from ..model.groups import Grouping
from ..model.structure import Structure
from ..model.term import HYPERPARAMETERS, Declaration, ReportedParameter, Term
from ..model.wording import describe_effects, name_groups
from ..numerics.special import Tensor
from ..priors.defaults import geometry, wide_prior
from ..priors.matching import PriorTable, SampledParameter
from ..priors.syntax import NamedDistribution, Prior
from .coefficients import coefficients_of, pinned

SD_START = 0.2  # in units; small, so that early effects stay within a family's support


@dataclass(frozen=True, eq=False)
class GroupEffects(Term):
    grouping: Grouping

    @classmethod
    def find(cls, structure: Structure) -> Iterable[Self]:
        return [cls(structure, grouping) for grouping in structure.groupings]

    @property
    def levels(self) -> int:
        return len(self.grouping.levels)

    @cached_property
    def _sds(self) -> list[str]:
        return [names.sd_name(self.grouping.name, effect.name) for effect in self.grouping.effects]

    @cached_property
    def _correlations(self) -> dict[tuple[int, int], str]:
        group, effects = self.grouping.name, self.grouping.effects
        pairs = self.grouping.correlated_pairs
        return {(i, k): names.correlation_name(group, effects[i].name, effects[k].name) for i, k in pairs}

    def _eta(self, priors: PriorTable) -> float:
        return priors[names.correlation_name(self.grouping.name)].distribution.spelling.arguments[0]

    def parameters(self) -> Iterator[ReportedParameter]:
        group, effects = self.grouping.name, self.grouping.effects
        for name, x in zip(self._sds, effects, strict=True):
            label, bounds = f"sd({x.name})", (0.0, math.inf)
            yield ReportedParameter(
                name, "sd", HYPERPARAMETERS, label, bounds, x.parameter, group, is_scale=True
            )
        for (i, k), name in self._correlations.items():
            label = f"cor({effects[i].name},{effects[k].name})"
            yield ReportedParameter(name, "cor", HYPERPARAMETERS, label, (-1.0, 1.0), group=group)

    def describe(self) -> dict[str, str]:
        groups = name_groups(self.structure, self.grouping)
        effects = [describe_effects(self.structure, self.grouping, x) for x in self.grouping.effects]

        def owned(what: str) -> str:
            is_plural = groups.endswith("s") and " " not in groups
            return f"{groups}' {what}" if is_plural else f"the {what} across {groups}"

        found = {name: f"SD of {owned(x)}" for name, x in zip(self._sds, effects, strict=True)}
        for (i, k), name in self._correlations.items():
            found[name] = f"correlation between {owned(f'{effects[i]} and {effects[k]}')}"
        return found | {
            names.correlation_name(self.grouping.name): f"correlations of {owned('random effects')}"
        }

    def sampled(self, priors: Sequence[Prior]) -> Iterator[SampledParameter]:
        structure, grouping = self.structure, self.grouping
        terms = {x.term: structure.matrices.group_terms[x.term].matrix for x in grouping.effects}
        # A stratum's columns are zero in the other rows, and levels may have a covariance on any scale.
        strata = len({effect.stratum for effect in grouping.effects})
        size = strata * (1 if grouping.mixing is None else np.mean(grouping.mixing**2) * self.levels)
        reaches = {
            k: geometry(structure.in_basis(k, matrix)).reach / size**0.5 for k, matrix in terms.items()
        }
        is_moved = (structure.basis_of(grouping) != np.eye(len(grouping.effects))).any(axis=1)
        for name, effect, moved in zip(self._sds, grouping.effects, is_moved, strict=True):
            unit = coefficients_of(structure, effect.parameter).unit(priors) * float(
                reaches[effect.term][effect.column]
            )
            # What cancels from a utility cancels for everyone. A scale is pinned for the average person only.
            pin = pinned(structure, "mu", effect.coefficient) if effect.parameter == "mu" else None
            yield SampledParameter(
                name,
                "sd",
                pin or wide_prior(0.0, unit),
                SD_START * unit,
                unit,
                names.dpar_of(effect.parameter),
                effect.coefficient,
                grouping.name,
                bounds=(0.0, math.inf),
                is_scale=True,
                alias=f"centred_{name}" * bool(moved),
            )
        if grouping.correlated_pairs:
            name, lkj = names.correlation_name(grouping.name), NamedDistribution("lkj", (1.0,))
            yield SampledParameter(
                name, "cor", lkj, 0.0, 0.5, group=grouping.name, bounds=(-1.0, 1.0), joint="lkj"
            )

    def _varying(self, declared: Declaration) -> list[int]:
        return [k for k, name in enumerate(self._sds) if not declared.is_zero(name)]

    def declare(self, declared: Declaration) -> None:
        grouping, kept = self.grouping, self._varying(declared)
        given = {
            pair: declared.sampled[name]
            for pair, name in self._correlations.items()
            if name in declared.sampled
        }
        # A correlation equals its partial correlation only if one of its effects comes first.
        kept.sort(key=lambda k: all(k != first for first, _ in given))
        blocks, correlated = [effect.covariance_block for effect in grouping.effects], []
        for block in dict.fromkeys(blocks):
            if len(members := [place for place, k in enumerate(kept) if blocks[k] == block]) > 1:
                # Without some of its effects, an LKJ matrix is LKJ with a larger shape.
                correlated.append(
                    (members, self._eta(declared.priors) + (blocks.count(block) - len(members)) / 2)
                )
        declared.add_effects(
            NormalEffects(
                grouping.name,
                grouping.levels,
                [effect.name for effect in grouping.effects],
                [declared.scalar(self._sds[k]) for k in kept],
                np.array([declared.priors[self._sds[k]].parameter.unit for k in kept]),
                self.structure.basis_of(grouping)[:, kept],
                grouping.codes if grouping.mixing is None else np.arange(self.levels),
                correlated,
                {(kept.index(i), kept.index(k)): x for (i, k), x in given.items() if {i, k} <= {*kept}},
                grouping.mixing,
            )
        )

    def report(self, xp: Namespace, declared: Declaration) -> Mapping[str, Tensor]:
        varies = self.structure.basis_of(self.grouping)[:, self._varying(declared)].any(axis=1)
        return self.grouping.spreads(declared.roots[self.grouping.name], xp, varies)

    def sampled_values(self, parameters: Any) -> Mapping[str, Floats]:
        spreads = self.grouping.spreads(parameters.sampled_root(self.grouping))
        return {name: spreads[name] for name in self._sds}

    def log_prior(self, priors: PriorTable, parameters: Any) -> Mapping[str, Floats]:
        found = dict(super().log_prior(priors, parameters))
        if self.grouping.correlated_pairs:
            varies = [priors[name].distribution.fixed != 0 for name in self._sds]
            root = parameters.sampled_root(self.grouping)[:, varies]
            root = root / np.linalg.norm(root, axis=2, keepdims=True)
            log_determinant = np.linalg.slogdet(root @ root.swapaxes(1, 2))[1]
            found[names.correlation_name(self.grouping.name)] = (self._eta(priors) - 1) * log_determinant
        return found


TERM = GroupEffects
