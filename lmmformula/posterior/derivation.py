"""Functions of the parameters, and how they are spread over new participants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Floats
from ..errors import Error, list_some
from ..families.base.family import Array
from ..model.cells import distinct
from ..model.groups import Grouping
from .conditional_coefficients import DrawScope, find_grouping, main_grouping, people_among
from .draws import Posterior
from .quantity import Quantity

type Expressions = str | Sequence[str] | Mapping[str, str]

_PROBES = 3  # random new levels for each draw, on which linearity is checked
_BLOCKS, _BLOCK = 16, 128  # quasi-random new levels for an expression that is not linear
_OWN = " Other predictors are at each level's own values, or at their means if they vary within it."


def labelled(expressions: Expressions) -> dict[str, str]:
    """Map each label to its expression. An expression without a label is its own."""
    if isinstance(expressions, Mapping):
        found = {str(label): text for label, text in expressions.items()}
    else:
        listed: Sequence[Any] = expressions if isinstance(expressions, list | tuple) else [expressions]
        found = {str(text): text for text in listed}
    if not found:
        raise Error("give at least one name or expression, such as 'b_angle' or '1000 / angle'.")
    return found


def derive(posterior: Posterior, expressions: Expressions, by: str | None, level: float) -> Quantity:
    texts = labelled(expressions)
    name = next(iter(texts)) if len(texts) == 1 else "Derived quantities"
    if by is None:
        scope = DrawScope(posterior)
        index = pd.Index(list(texts)) if len(texts) > 1 else None
        return Quantity(name, np.hstack([scope.compute(x) for x in texts.values()]), index, level)
    grouping = find_grouping(posterior.structure, by)
    scope = DrawScope(posterior, grouping, like=np.arange(len(grouping.levels)))
    shape = (posterior.count, len(grouping.levels))
    draws = np.stack([np.broadcast_to(scope.compute(x), shape) for x in texts.values()], axis=-1)
    index = pd.Index(grouping.levels, name=by)
    if len(texts) > 1:
        index = pd.MultiIndex.from_product([index, list(texts)], names=[by, "quantity"])
    note = f"Each level of {by} has its own coefficients." + _OWN * any(
        map(scope.own_weights, texts.values())
    )
    return Quantity(name, draws.reshape(posterior.count, -1), index, level, note)


class NewLevels:
    """Expressions for levels of a grouping factor that are not in the data.

    In what does not vary within a level, such as age, they resemble the fitted ones.
    """

    def __init__(self, posterior: Posterior, grouping: Grouping) -> None:
        self._posterior, self._grouping, self._size = posterior, grouping, len(grouping.effects)
        self._root = posterior.parameters.covariance_root(grouping)
        # The probes go far out, so that they cross any kink, as that of abs(x).
        self._probes = 3 * posterior.rng("probes").standard_normal((posterior.count, self._size, _PROBES))

    def typical(self, text: str) -> Floats:
        """The draws for a level whose effects are all zero."""
        kinds, shares = self._kinds(text)
        return self._at(text, np.zeros((self._size, len(kinds))), kinds) @ shares

    def sample(self, text: str, count: int) -> Floats:
        """`count` new levels for each draw, shaped (draw, level). They are the same for every expression."""
        rng = self._posterior.rng("new levels")
        normal = rng.standard_normal((self._posterior.count, self._size, count))
        return self._at(text, normal, np.resize(rng.permutation(len(self._grouping.levels)), count))

    def varies(self, text: str) -> bool:
        return bool(np.ptp(self._at(text, self._probes, np.zeros(_PROBES, np.intp)), axis=1).any())

    def share_above(self, text: str, cut: float) -> Floats:
        """For each draw, the share of new levels in which the expression exceeds `cut`."""
        kinds, shares = self._kinds(text)
        zeros = np.zeros((self._size, len(kinds)))
        mean = self._at(text, zeros, kinds)
        slopes = np.array(
            [self._at(text, zeros + axis[:, None], kinds) - mean for axis in np.eye(self._size)]
        )
        sd = np.linalg.norm(slopes, axis=0)
        if_linear = mean[:, :1] + np.einsum("ed,dep->dp", slopes[:, :, 0], self._probes)
        if self._is_linear(text, kinds[0], if_linear, sd[:, :1]):
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(sd > 0, special.ndtr((mean - cut) / sd), mean > cut) @ shares
        from scipy.stats import qmc

        rng = self._posterior.rng("prevalence")
        points = qmc.MultivariateNormalQMC(np.zeros(self._size), rng=rng)
        like = np.resize(rng.permutation(len(self._grouping.levels)), (_BLOCKS, _BLOCK))
        return np.mean(
            [(self._at(text, points.random(_BLOCK).T, x) > cut).mean(axis=1) for x in like], axis=0
        )

    def _kinds(self, text: str) -> tuple[Array, Floats]:
        """A fitted level of each kind that the expression tells apart, and the kinds' shares."""
        weights = DrawScope(self._posterior, self._grouping, self._root).own_weights(text).values()
        kind, first = distinct((w for own in weights for w in own.values()), len(self._grouping.levels))
        return first, np.bincount(kind) / len(kind)

    def _is_linear(self, text: str, like: int, if_linear: Floats, sd: Floats) -> bool:
        try:
            gaps = np.abs(self._at(text, self._probes, np.full(_PROBES, like)) - if_linear)
        except Error:  # undefined far out, which a linear expression never is
            return False
        return bool((gaps <= 1e-6 * sd + 1e-12 * np.abs(if_linear)).all())

    def _at(self, text: str, normal: Floats, like: Array) -> Floats:
        values = DrawScope(self._posterior, self._grouping, self._root @ normal, like).compute(text)
        return np.broadcast_to(values, (len(values), len(like)))


def prevalence(posterior: Posterior, text: str, group: str | None, above: float, level: float) -> Quantity:
    if not isinstance(above, int | float | np.number) or not np.isfinite(above):
        raise Error(f"above must be a number, not {above!r}.")
    grouping = grouping_that_varies(posterior, [text], group)
    grouping.require_one_population("a prevalence")
    shares = NewLevels(posterior, grouping).share_above(text, above)
    note = f"The share of new levels of {grouping.name} in which {text} is above {above:g}."
    note += _OWN * bool(DrawScope(posterior, grouping).own_weights(text))
    if len(posterior.structure.groupings) > 1:
        note += " The other grouping factors' effects are zero."
    return Quantity(f"P({text} > {above:g})", shares[:, None], None, level, note)


def grouping_that_varies(posterior: Posterior, texts: Sequence[str], group: str | None) -> Grouping:
    """The one grouping factor over which some expressions vary. Among several, participants come first."""
    structure = posterior.structure
    named = main_grouping(structure, group)
    offered = list(structure.groupings) if group is None else [named]
    varying, refusals = [], []
    for grouping in offered:
        try:
            if any(NewLevels(posterior, grouping).varies(text) for text in texts):
                varying.append(grouping)
        except Error as refusal:  # a coefficient may exist only in another grouping factor
            refusals.append(refusal)
    if len(refusals) == len(offered):
        raise refusals[0]
    if not varying:
        raise Error(
            f"'{list_some(texts)}' does not vary by {' or '.join(x.name for x in offered)} in this model, "
            f"which assumes that it is the same for all. Add it to a group term, as in (x | {named.name})."
        )
    chosen = people_among(varying)
    if len(chosen) > 1:
        raise Error(
            f"'{list_some(texts)}' varies by {' and '.join(x.name for x in chosen)}. "
            f'Say which is meant, as in group="{chosen[0].name}".'
        )
    return chosen[0]
