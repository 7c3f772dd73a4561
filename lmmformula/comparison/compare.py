"""Compare fitted models, after making sure that the comparison means something."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy import sparse, special

from ..arrays import Floats
from ..bayes_factors.result import exponentiate
from ..bayes_factors.submodels import log_evidence
from ..designs import Design
from ..errors import DataError, Error, PriorError, did_you_mean, list_some
from ..families.base.family import Array
from ..io.reshaping import as_text
from ..model.cells import distinct
from ..model.groups import Grouping
from ..model.names import qualified
from ..model.structure import Structure
from ..posterior.conditional_coefficients import find_grouping
from ..posterior.draws import Posterior
from ..posterior.noted import noted
from ..priors.matching import ResolvedPrior

_CRITERIA = ("loo", "waic", "evidence")
_SAME_WIDTH = 0.02


def compare_posteriors(posteriors: Mapping[str, Posterior], by: str, leave_out: str | None) -> pd.DataFrame:
    if by not in _CRITERIA:
        raise Error(f"by must be 'loo', 'waic' or 'evidence', not {by!r}.{did_you_mean(str(by), _CRITERIA)}")
    for (name, first), (other, second) in combinations(posteriors.items(), 2):
        _require_same_data(
            first.specification.structure,
            second.specification.structure,
            f"{name} and {other}",
            by == "evidence",
        )
        if by == "evidence":
            _require_chosen_priors(first, second, f"{name} and {other}")
    if by == "evidence":
        if leave_out is not None:
            raise Error('leave_out= is for by="loo" or "waic". A marginal likelihood leaves nothing out.')
        table, note = _by_evidence(posteriors), ""
    else:
        grouping, note = _left_out([x.specification.structure for x in posteriors.values()], leave_out)
        table = _by_prediction(posteriors, by, grouping)
    table["formula"] = [
        "; ".join(x.specification.structure.design.formulas.texts) for x in posteriors.values()
    ]
    table["family"] = [x.specification.structure.family.name for x in posteriors.values()]
    return noted(
        table.rename_axis("model").sort_values(table.columns[0], ascending=False, kind="stable"), note
    )


def _left_out(structures: Sequence[Structure], name: str | None) -> tuple[Grouping | None, str]:
    """The grouping factor whose levels are left out, if any, and a sentence that says so."""
    groupings = {x.name: x for structure in structures for x in structure.groupings}
    if name is None:
        people = [x.participants.name for x in structures if x.participants]
        for grouping in sorted(groupings.values(), key=lambda x: (x.name not in people, len(x.levels))):
            if terms := [
                term for a, b in permutations(structures, 2) for term in _absorbed(a, b, grouping.name)
            ]:
                return grouping, (
                    f"Each level of {grouping.name} was left out in turn. The models differ in "
                    f"{list_some(dict.fromkeys(terms))}, which a level's other rows would give away."
                )
    if name is None or (name == "row" and name not in groupings):
        return None, "Each row was left out in turn."
    holder = next((x for x in structures if any(g.name == name for g in x.groupings)), structures[0])
    return find_grouping(holder, name), f"Each level of {name} was left out in turn."


def _absorbed(larger: Structure, smaller: Structure, group: str) -> Iterator[str]:
    """The terms that the smaller model lacks, but that its effects for each level of a group can mimic."""
    for parameter, predictor in larger.matrices.predictors.items():
        terms = [x for x in smaller.matrices.group_terms if (x.parameter, x.group) == (parameter, group)]
        if not terms:
            continue
        known = smaller.matrices.predictors[parameter].matrix
        rows = distinct(
            [terms[0].codes, predictor.matrix.index, known.index, *(x.matrix.index for x in terms)],
            len(known.index),
        )[1]
        varying, everybody = (
            np.hstack([x.matrix.values[x.matrix.index[rows]] for x in terms]),
            np.zeros(len(rows), np.intp),
        )
        for term, columns in predictor.terms.items():
            values = predictor.matrix.values[predictor.matrix.index[rows]][:, list(columns)]
            if not _is_spanned(values, known.values[known.index[rows]], everybody) and _is_spanned(
                values, varying, terms[0].codes[rows]
            ):
                yield qualified(parameter, term)


def _is_spanned(values: Floats, columns: Floats, codes: Array) -> bool:
    """Whether the `columns` give the `values` exactly, with coefficients for each code."""
    sums = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    basis = np.linalg.qr(columns)[0]
    if not basis.size:
        return False
    products = [np.stack([sums @ (x[:, None] * y) for x in basis.T], axis=1) for y in (basis, values)]
    slopes = np.linalg.pinv(products[0], rtol=1e-10, hermitian=True) @ products[1]
    left = values - np.einsum("ri,rik->rk", basis, slopes[codes])
    return bool(np.linalg.norm(left) <= 1e-6 * np.linalg.norm(values - values.mean(axis=0)))


def _by_prediction(posteriors: Mapping[str, Posterior], by: str, grouping: Grouping | None) -> pd.DataFrame:
    from .loo import loo, waic

    results = [loo(x, grouping) if by == "loo" else waic(x, grouping) for x in posteriors.values()]
    pointwise = np.array([result.elpd_i for result in results])
    differences = pointwise - pointwise[pointwise.sum(axis=1).argmax()]
    columns = {name: [getattr(result, name) for result in results] for name in ("elpd", "se", "p")}
    errors = np.sqrt(differences.shape[1] * differences.var(axis=1))
    return pd.DataFrame(columns, index=list(posteriors)).assign(
        elpd_diff=differences.sum(axis=1), se_diff=errors
    )


def _by_evidence(posteriors: Mapping[str, Posterior]) -> pd.DataFrame:
    values, errors = np.array([(x.value, x.se) for x in map(log_evidence, posteriors.values())]).T
    best = values.argmax()
    columns = {
        "log_marginal_likelihood": values,
        "se": errors,
        "log_bf": values - values[best],  # against the best model
        "log_bf_se": np.hypot(errors, errors[best]) * (np.arange(len(values)) != best),
        "bf": exponentiate(values - values[best]),
        "probability": special.softmax(values),  # when the models are equally likely beforehand
    }
    return pd.DataFrame(columns, index=list(posteriors))


def _is_serial(*structures: Structure) -> bool:
    return any(x.outcome.windows is not None for x in structures) and all(
        (x.observations.weights == 1).all() for x in structures
    )


def _require_same_data(first: Structure, second: Structure, pair: str, by_evidence: bool = False) -> None:
    rows = first.design.table.index, second.design.table.index
    if len(rows[0]) != len(rows[1]) or not _are_same_rows(first.design, second.design):
        counts = (
            f"{len(rows[0])} and {len(rows[1])}" if len(rows[0]) != len(rows[1]) else f"{len(rows[0])} each"
        )
        raise DataError(
            f"{pair} were fitted to different rows ({counts}), so they cannot be "
            "compared. Drop the rows that either lacks, for missing values or exclusions, and fit both again."
        )
    a, b = first.observations, second.observations
    if first.parts.keys() == second.parts.keys():
        for name, part in first.parts.items():
            _require_same_data(part.structure, second.parts[name].structure, pair)

    def same(x: Floats, y: Floats) -> bool:
        return np.shape(x) == np.shape(y) and bool(np.allclose(x, y, rtol=1e-12, atol=0, equal_nan=True))

    ones = np.ones(len(rows[0]))
    # A choice that only one model explains is part of the response too.
    answers = {name for name in (*a.columns, *b.columns) if name.partition("[")[0] in ("y", "trials", "dec")}
    if not all(same(a.columns.get(name, ones), b.columns.get(name, ones)) for name in answers):
        responses = f"'{first.design.formulas.left}' and '{second.design.formulas.left}'"
        raise DataError(
            f"{pair} have different responses, or different rows or row orders ({responses}), so their "
            "densities cannot be compared. Fit the same response in both, with the lognormal family in place "
            "of log(y)."
        )
    one, other = (x.design.outcome.terms.get("cens", {}).get("x") for x in (first, second))
    is_censored_alike = np.array_equal(one.values, other.values) if one and other else not (one or other)
    # A series is one observation, which only the whole data's evidence can compare with its rows.
    if (
        not ((by_evidence and _is_serial(first, second)) or same(a.weights, b.weights))
        or not is_censored_alike
    ):
        raise DataError(f"{pair} weigh, group or censor their rows differently, so they cannot be compared.")
    if first.family.discrete != second.family.discrete:
        raise DataError(
            f"{pair} cannot be compared: one gives probabilities of counts or labels, the other a density."
        )


def _are_same_rows(first: Design, second: Design) -> bool:
    """Of two designs with equally many. Labels may differ only because one table was numbered afresh."""
    a, b = first.table, second.table
    shared = a.columns.intersection(b.columns)
    if first.source.index.equals(second.source.index):
        is_one_table = first.source[shared].equals(second.source[shared])
        return not is_one_table or bool(np.array_equal(first.kept, second.kept))
    if a.index.equals(b.index):
        return True
    is_renumbered = a.index.dtype != b.index.dtype or any(
        x.index.equals(pd.RangeIndex(len(a))) for x in (a, b)
    )
    return is_renumbered and all(as_text(a[name].array).equals(as_text(b[name].array)) for name in shared)


def _require_chosen_priors(first: Posterior, second: Posterior, pair: str) -> None:
    """A wide prior that only one model has would decide the result by its arbitrary width."""

    def width(row: ResolvedPrior | None) -> float:
        return float(np.ptp(row.distribution.quartiles)) if row and row.distribution.fixed is None else 0.0

    if (
        len({frozenset(x.specification.structure.design.formulas.further_responses) for x in (first, second)})
        > 1
    ):
        raise DataError(
            f"{pair} model different columns as responses, so their evidence covers different data."
        )
    priors = first.specification.priors, second.specification.priors
    arbitrary = []
    for name in dict.fromkeys([*priors[0], *priors[1]]):
        rows = [table.get(name) for table in priors]
        is_default = any(row and row.is_default and not row.parameter.joint for row in rows)
        if is_default and abs(width(rows[0]) - width(rows[1])) > _SAME_WIDTH * width(rows[0]):
            arbitrary.append(name)
    if arbitrary:
        raise PriorError(
            f"{pair} differ in {list_some(arbitrary)}, whose default prior is wide by design, and the "
            "evidence would reflect that width. Use fit.bayes_factor(...) on the larger model, which has "
            "priors made for testing, or give each of these an explicit prior with lmm.prior(...)."
        )
