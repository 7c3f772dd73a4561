"""The Bayesian binomial test, with its posterior and predictions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import gammaln

from ..apa import as_plain
from ..arguments import check_level
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, check_alternative
from ..errors import DataError, Error
from ..io.recording import recorded
from .array_inputs import (
    as_counts,
    as_finite,
    as_sample,
    as_scale,
    broadcast,
    note_missing,
    refuse_table_options,
    require,
)
from .batches import run_tests
from .count_models import ProportionModel
from .one_effect import follow_evidence

if TYPE_CHECKING:
    import pandas as pd

_MOST_PREDICTED = 10_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialTest(BayesFactor):
    """A `BayesFactor` with more on the posterior of the proportion under the stated alternative."""

    model: ProportionModel

    @property
    def mean(self) -> float:
        """The posterior mean."""
        return self.model.posterior.average(self.model.to_effect)

    @property
    def sd(self) -> float:
        """The posterior standard deviation."""
        return math.sqrt(self.model.posterior.average(lambda x: (self.model.to_effect(x) - self.mean) ** 2))

    @property
    def mode(self) -> float:
        """The proportion with the highest posterior density."""
        model = self.model
        ((low, high),) = model.regions
        # On the log odds, ±40 stands for the proportions 0 and 1.
        best = _minimise(lambda x: model.log_slope(x) - model.log_joint(x), max(low, -40), min(high, 40))
        return round(float(model.to_effect(np.array(best))), 12)

    def hdi(self, level: float = 0.95) -> tuple[float, float]:
        """Give the highest-density interval: the shortest that holds `level` of the posterior."""
        check_level(level)
        quantiles = self.model.quantiles
        below = _minimise(lambda start: quantiles(start + level) - quantiles(start), 0, 1 - level)
        lower, upper = quantiles(np.array([below, below + level])).round(9).tolist()
        return lower, upper

    def predict(self, n: int) -> "pd.Series":
        """Give the probability of each number of successes in `n` new trials.

        With a beta prior and no direction this is the beta-binomial distribution.
        """
        import pandas as pd

        n = int(as_counts(as_finite(n, "n"), "n", least=1))
        if n > _MOST_PREDICTED:
            raise Error(f"predict takes at most {_MOST_PREDICTED:,} trials; beyond that, scale .interval.")
        model, k = self.model, np.arange(n + 1)
        # The null's probability of the new data, times the evidence that they would add.
        added = [replace(model, k=model.k + new, n=model.n + n).evidence[0] - self.log_bf10 for new in k]
        orders = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        logs = orders + k * math.log(model.p0) + (n - k) * math.log1p(-model.p0) + added
        return pd.Series(np.exp(logs), index=pd.Index(k, name="successes"), name="probability")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | as_plain(
            {"mean": self.mean, "mode": self.mode, "sd": self.sd, "hdi": self.hdi()}
        )


@recorded()
def binomial_test(
    k: Any,
    n: Any = None,
    *,
    p0: float = 0.5,
    prior: float | str = "beta(1, 1)",
    alternative: str = "two-sided",
    data: Any = None,
    exclude: Mapping[str, str] | None = None,
) -> Any:
    """Weigh the evidence that a proportion differs from `p0`.

    Parameters
    ----------
    k, n
        Successes and trials; arrays give separate tests. Without `n`, `k` is each trial's outcome
        as 0 or 1, or, with `data`, a column of two levels (the second is counted) or a condition such
        as ``'answer == "yes"'``.
    prior
        ``"beta(a, b)"``, one number for both a and b, or ``"logistic(0, 0.5)"`` on the log odds
        about `p0`, as in BayesFactor.
    alternative : {"two-sided", "greater", "less"}
    exclude
        Maps a reason to a condition on the rows to leave out.

    Returns
    -------
    BinomialTest or BayesFactors
    """
    check_alternative(alternative)
    if not 0 < as_finite(p0, "p0") < 1:
        raise Error(f"p0 must be a proportion between 0 and 1, not {p0!r}.")
    settings = {"p0": float(p0), "alternative": alternative, **_read_prior(prior)}
    if data is not None:
        from .table_inputs import read_outcomes

        if n is not None:
            raise Error("with data=, each row is one trial, so leave out n.")
        return _test_outcomes(settings, *read_outcomes(k, data, exclude))
    refuse_table_options(exclude=exclude)
    if n is None:
        if np.ndim(k) == 0 and not isinstance(k, str):
            raise DataError("give the number of trials too, as in binomial_test(4, 15).")
        return _test_outcomes(settings, as_sample(k, "k"), "successes", [])
    k, n = broadcast(k=as_counts(k, "k"), n=as_counts(n, "n", least=1))
    require(k <= n, k, "there cannot be more successes than trials: k must be at most n")
    return run_tests(partial(_test_counts, settings), {"k": k, "n": n})


def _read_prior(prior: float | str) -> dict[str, float]:
    if not isinstance(prior, str):
        return dict.fromkeys("ab", as_scale(prior))
    from .prior_text import read_prior

    name, (first, second) = read_prior(prior, ("beta", "logistic"))
    if name == "beta":
        return {"a": as_scale(first, "the prior's a"), "b": as_scale(second, "the prior's b")}
    return {"location": first, "scale": as_scale(second, "the prior's scale")}


def _test_outcomes(
    settings: Mapping[str, Any], outcomes: Floats, event: str, notes: list[str]
) -> BinomialTest:
    is_present = ~np.isnan(outcomes)
    require(
        ~is_present | (outcomes == 0) | (outcomes == 1), outcomes, "without n, each outcome must be 0 or 1"
    )
    if not is_present.any():
        raise DataError("too few values: there are no outcomes to count.")
    totals = outcomes[is_present].cumsum()
    model_of_first = partial(_model_of_first, settings, totals)
    return replace(
        _test_counts(settings, totals[-1], len(totals), event),
        notes=(*notes, *note_missing(is_present, "trials")),
        find_sequential=partial(follow_evidence, model_of_first, len(totals), "Number of trials"),
    )


def _model_of_first(settings: Mapping[str, Any], totals: Floats, n: int) -> ProportionModel:
    return ProportionModel(k=totals[n - 1], n=n, **settings)


def _test_counts(settings: Mapping[str, Any], k: float, n: float, event: str = "successes") -> BinomialTest:
    model = ProportionModel(k=k, n=n, **settings)
    prior = f"Beta({model.a:g}, {model.b:g})"
    if model.scale is not None:
        prior = f"Logistic({model.location:g}, {model.scale:.3g}) on the log odds about {model.p0:g}"
    return BinomialTest(
        **model.fields("θ", f"{model.p0:g}".removeprefix("0")),
        test="binomial test",
        effect=f"the population proportion of {event}",
        prior=prior,
        has_default_prior=prior == "Beta(1, 1)",
        method="quadrature" if model.shortcut() is None else "closed form",
        sample=f"{int(k):,} of {int(n):,}",
        statistics={"k": int(k), "n": int(n), "p0": model.p0},
        bounded=True,
        model=model,
    )


def _minimise(function: Callable[[Floats], Floats], low: float, high: float) -> float:
    """Search ever finer grids, which unlike a bracketing method also finds a minimum at an end."""
    for _ in range(7):
        grid = np.linspace(low, high, 41)
        best = int(function(grid).argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 40)]
    return float(grid[best])
