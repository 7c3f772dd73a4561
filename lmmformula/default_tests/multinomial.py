"""The Bayesian multinomial test: do counts follow given proportions?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from .. import apa
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor
from ..errors import DataError, Error, PriorError, list_some
from ..io.recording import recorded
from ..results import Robustness
from .array_inputs import as_counts, as_numbers, as_scale, refuse_table_options, require
from .count_models import log_dirichlet_ratio
from .one_effect import FIXED_RULE_ERROR, NEARBY
from .table_inputs import count_categories

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars

_MOST_LISTED = 12
_MULTIPLES = np.geomspace(1 / 8, 16, 29)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MultinomialTest(BayesFactor):
    """A `BayesFactor` with the posterior of each category's proportion."""

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each category's count `n`, its `observed` and `expected` share, and its posterior under H₁.

        That is the mean, `estimate`, with `est_error` and a 95% equal-tailed interval from `lower` to
        `upper`.
        """
        counts, expected = self.statistics["counts"], self.statistics["p"]
        own = counts + self.statistics["concentrations"]
        mean, rest = own / own.sum(), own.sum() - own
        columns = {"n": counts, "observed": counts / counts.sum(), "expected": expected, "estimate": mean}
        columns["est_error"] = np.sqrt(mean * (1 - mean) / (own.sum() + 1))
        columns |= {
            "lower": special.betaincinv(own, rest, 0.025),
            "upper": special.betaincinv(own, rest, 0.975),
        }
        return pd.DataFrame(columns, pd.Index(self.statistics["categories"], name="category"))

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw each category's proportion with its interval, against the one expected."""
        from ..plots.counts import plot_proportions
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_proportions(self.estimates)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "estimates": apa.as_plain(self.estimates.reset_index().to_dict("records"))
        }

    def _closing(self) -> list[str]:
        if len(self.estimates) > _MOST_LISTED:
            return []
        share = partial(apa.format_number, bounded=True)
        listed = "; ".join(
            f"{name} (n = {x['n']:,}, expected {share(x['expected'])}), {share(x['estimate'])}, 95% CrI "
            f"{apa.format_interval(x['lower'], x['upper'], bounded=True)}"
            for name, x in self.estimates.to_dict("index").items()
        )
        return [
            "The posterior mean proportions, with equal-tailed credible intervals, were as follows: "
            f"{listed}."
        ]

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars
        from ..report.tables import Table, with_labels
        from ..report.write_up import Picture

        note = "Posterior means with 95% equal-tailed credible intervals, under H₁."
        headings = {name: name.title() for name in ("category", "observed", "expected")}
        shares = tuple(self.estimates.columns[1:])
        table = Table(
            with_labels(self.estimates), "Proportions", note, headings, ("est_error",), bounded=shares
        )
        return Particulars(
            {}, {"estimates": table}, [Picture("Proportions", "", self.plot)], is_of_counts=True
        )


@recorded()
def multinomial_test(
    counts: Any, p: Any = None, prior: Any = 1, *, data: Any = None, exclude: Mapping[str, str] | None = None
) -> MultinomialTest:
    """Weigh the evidence that the categories' proportions are not `p`.

    Parameters
    ----------
    counts
        A list, or a mapping from the categories. With `data`, a column that holds each observation's
        category, or ``"count ~ category"``.
    p
        The proportions, or expected counts, under the null hypothesis: by default equal. They are mapped from
        the categories, or listed in their order. A category that only `p` names was observed 0 times.
    prior
        The Dirichlet prior's concentration, for every category or for each.
    exclude
        Maps a reason to a condition on the rows of `data` to leave out.
    """
    notes: list[str] = []
    if data is None:
        refuse_table_options(exclude=exclude)
    else:
        counts, notes = count_categories(counts, data, exclude)
    named = _by_category(counts, "counts")
    if hasattr(p, "keys") and hasattr(counts, "keys"):
        wanted = _by_category(p, "p")
        if not set(named) - set(wanted):
            named = {name: named.get(name, 0) for name in wanted}
    observed, categories = as_counts(list(named.values()), "each count"), list(named)
    if len(observed) < 2 or not observed.any():
        raise DataError("too few values: the test needs at least 2 categories, and a count above 0.")
    expected = _read_proportions(np.ones(len(observed)) if p is None else _in_order(p, categories, "p"))
    given = (
        np.full(len(observed), as_scale(prior))
        if np.isscalar(prior)
        else _in_order(prior, categories, "prior")
    )
    concentrations = np.array([as_scale(x) for x in given])
    robustness = partial(_robustness, observed, expected, concentrations)
    is_even = not np.ptp(concentrations)
    return MultinomialTest(
        log_bf10=robustness(np.ones(1)).log_bf10.item(),
        log_bf10_se=FIXED_RULE_ERROR,
        test="multinomial test",
        effect="the categories' proportions",
        symbol="θ",
        h1="any proportions",
        h0="equal proportions" if not np.ptp(expected) else "the expected proportions",
        prior=(
            f"Dirichlet with concentration{'s' * (not is_even)} "
            f"{list_some(map('{:g}'.format, concentrations[: 1 if is_even else None]), _MOST_LISTED)}"
        ),
        has_default_prior=bool((concentrations == 1).all()),
        method="closed form",
        sample=f"N = {int(observed.sum()):,} in {len(observed):,} categories",
        statistics={
            "counts": observed.astype(int),
            "categories": categories,
            "p": expected,
            "concentrations": concentrations,
        },
        notes=tuple(notes),
        find_robustness=partial(robustness, _MULTIPLES),
        find_nearby=partial(robustness, NEARBY),
    )


def _by_category(values: Any, name: str) -> dict[str, Any]:
    if hasattr(values, "iloc") and values.ndim == 1 and isinstance(values.index, pd.RangeIndex):
        if values.dtype.kind not in "iuf" or len(values) > 2 * _MOST_LISTED:
            raise DataError(
                f"{name} look like observations. Name their column, with data=, or give a list of counts."
            )
        values = values.to_numpy()
    if hasattr(values, "keys") and not hasattr(values, "columns"):
        named = {str(key): value for key, value in values.items()}
        if len(named) < len(values):
            raise DataError(
                f"{name} names a category twice. If each row is one observation, pass the table as data=."
            )
        return named
    if (listed := as_numbers(values, name)).ndim != 1:
        raise DataError(f"{name} must be one number for each category. For a two-way table, use contingency.")
    return {f"category {k}": value for k, value in enumerate(listed, 1)}


def _in_order(values: Any, categories: list[str], name: str) -> Floats:
    named = _by_category(values, name)
    is_listed = "category 1" in named or "category 1" in categories
    if len(named) != len(categories) or not (is_listed or set(named) == set(categories)):
        raise (Error if name == "p" else PriorError)(
            f"{name} needs one number for each of {list_some(categories, 12)}."
        )
    return as_numbers(list(named.values()) if is_listed else [named[x] for x in categories], name)


def _read_proportions(given: Floats) -> Floats:
    require((given > 0) & np.isfinite(given), given, "each of p must be above 0")
    # Thirds are typed as .33, and expected counts or ratios have any sum.
    if given.max() < 1 and abs(given.sum() - 1) > 0.005 * len(given):
        raise Error(f"the proportions in p must add up to 1, not to {given.sum():g}.")
    return given / given.sum()


def _robustness(counts: Floats, p: Floats, concentrations: Floats, multiples: Floats) -> Robustness:
    log_bf10 = np.array(
        [log_dirichlet_ratio(counts, times * concentrations) for times in multiples]
    ) - counts @ np.log(p)
    used = float(concentrations.mean())
    return Robustness("Dirichlet prior concentration", multiples * used, log_bf10, used)
