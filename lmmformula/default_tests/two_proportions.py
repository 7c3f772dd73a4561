"""The Bayesian A/B test of two proportions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from .. import apa
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, check_alternative
from ..errors import DataError, Error, list_some
from ..io.recording import recorded
from .array_inputs import as_counts, as_finite, refuse_table_options
from .one_effect import follow_evidence
from .quadrature import Anchor, log_sum_exp
from .t_models import EffectSizeModel, read_effect_prior
from .table_inputs import complete_rows, is_formula, labels, open_table, read_formula, read_outcomes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars

_NODES = np.arange(-10, 10.1, 0.4)  # in SDs from the mode
_HALVINGS = 46


@dataclass(frozen=True, kw_only=True)
class TwoProportionsModel(EffectSizeModel):
    """The log odds are β - ψ/2 and β + ψ/2, and the mean β has a standard normal prior."""

    successes: Floats
    trials: Floats

    def log_ratio(self, x: Floats) -> Floats:
        return self._log_marginal(x) - self._log_null

    def over_means(self, x: Floats) -> tuple[Floats, Floats]:
        """For each ψ, give both log odds at the nodes of a trapezoid rule in β, and the logs of its terms."""
        halves = np.clip(x, -1e4, 1e4)[..., None] * np.array([-0.5, 0.5])
        # The slope in β falls steadily, so halving a bracket finds the mode.
        high = np.abs(halves[..., 0]) + 30
        low = -high
        for _ in range(_HALVINGS):
            mode = (low + high) / 2
            is_rising = (self.successes - self.trials * expit(mode[..., None] + halves)).sum(axis=-1) > mode
            low, high = np.where(is_rising, mode, low), np.where(is_rising, high, mode)
        shares = expit(mode[..., None] + halves)
        width = (1 + (shares * (1 - shares)) @ self.trials)[..., None] ** -0.5
        means = mode[..., None] + width * _NODES
        log_odds = means[..., None] + halves[..., None, :]
        logs = log_expit(log_odds) @ self.successes + log_expit(-log_odds) @ (self.trials - self.successes)
        return log_odds, logs - means**2 / 2 + np.log(width)

    def _log_marginal(self, x: Floats) -> Floats:
        return log_sum_exp(self.over_means(x)[1])

    @cached_property
    def _log_null(self) -> float:
        return float(self._log_marginal(np.zeros(1))[0])

    @property
    def _estimate(self) -> Anchor:
        cells = np.array([self.successes, self.trials - self.successes]) + 0.5
        return float(np.diff(np.log(cells[0] / cells[1]))[0]), math.sqrt((1 / cells).sum())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AbTest(BayesFactor):
    """A `BayesFactor` for the log odds ratio ψ, of the second group to the first."""

    model: TwoProportionsModel

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """Each group's count `k` of `n`, and the posterior mean and SD of its proportion under H₁."""
        points, weights = self.model.posterior.rule
        log_odds, logs = self.model.over_means(points)
        weights = (weights * self.model.posterior.density)[..., None] * np.exp(
            logs - log_sum_exp(logs)[..., None]
        )
        mean, square = (np.tensordot(weights, expit(log_odds) ** power, 3) for power in (1, 2))
        counts = {"k": self.model.successes.astype(int), "n": self.model.trials.astype(int)}
        index = pd.Index(self.statistics["groups"], name="group")
        return pd.DataFrame(
            counts | {"estimate": mean, "est_error": np.sqrt((square - mean**2).clip(0))}, index
        )

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw each group's share of successes."""
        from ..plots.counts import plot_table
        from ..plots.style import drawing_in

        k, n = self.model.successes.astype(int), self.model.trials.astype(int)
        with drawing_in(ax):
            return plot_table(
                pd.DataFrame({self.statistics["event"]: k, "the rest": n - k}, self.statistics["groups"])
            )

    def _opening(self) -> list[str]:
        groups = zip(self.statistics["groups"], self.model.successes, self.model.trials, strict=True)
        shares = (f"{k:,.0f} of {n:,.0f} ({k / n:.1%}) for {name}" for name, k, n in groups)
        return [f"The share of {self.statistics['event']} was {apa.join_words(shares)}."]

    def _closing(self) -> list[str]:
        median, lower, upper = np.exp(self.estimate)
        decimals = apa.decimals_for(upper - lower)
        return [
            f"That is an odds ratio of {apa.format_number(median, decimals)}, 95% CrI "
            f"{apa.format_interval(lower, upper, decimals)}."
        ]

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars
        from ..report.tables import Table, with_labels
        from ..report.write_up import Picture

        note = (
            f"Posterior means and SDs of the share of {self.statistics['event']}, under "
            f"{self.hypotheses[0][:2]}."
        )
        table = Table(
            with_labels(self.proportions),
            "Proportions",
            note,
            {"group": "Group", "est_error": "SD"},
            bounded=("estimate", "est_error"),
        )
        return Particulars(
            {},
            {"proportions": table},
            [Picture("Each group's shares", "", self.plot_data)],
            is_of_counts=True,
        )


@recorded()
def ab_test(
    k1: Any,
    n1: Any = None,
    k2: Any = None,
    n2: Any = None,
    prior: float | str = "normal(0, 1)",
    alternative: str = "two-sided",
    *,
    data: Any = None,
    exclude: Mapping[str, str] | None = None,
) -> AbTest:
    """Weigh the evidence that two proportions differ, by the log odds ratio of the second to the first.

    Parameters
    ----------
    k1, n1, k2, n2
        Each group's successes and trials. With `data`, `k1` alone as ``"success ~ group"``, for a row a
        trial.
    prior
        On the log odds ratio: ``"normal(0, 1)"``, ``"cauchy(…)"`` or ``"student_t(…)"``. A number is the SD
        of a normal prior about 0. The mean of the two log odds has a standard normal prior, as in JASP.
    alternative : {"two-sided", "greater", "less"}
        "greater" says that the second group has the higher proportion.
    exclude
        Maps a reason to a condition on the rows of `data` to leave out.

    References
    ----------
    Kass and Vaidyanathan (1992), Journal of the Royal Statistical Society B 54, 129-144.
    Gronau, Raj and Wagenmakers (2021), Journal of Statistical Software 100(17).
    """
    check_alternative(alternative)
    spelt = prior if isinstance(prior, str) else f"normal(0, {as_finite(prior, 'prior')})"
    settings = {"alternative": alternative, "prior": read_effect_prior(spelt)}
    if data is not None:
        if any(x is not None for x in (n1, k2, n2)):
            raise Error('with data=, give only a formula such as "success ~ group".')
        return _test_trials(k1, data, exclude, settings)
    refuse_table_options(exclude=exclude)
    given = {"k1": k1, "n1": n1, "k2": k2, "n2": n2}
    if isinstance(k1, str) or any(x is None for x in given.values()):
        raise Error('give four counts, as in ab_test(5, 25, 10, 27), or "success ~ group" with data=.')
    counts = np.array(
        [as_counts(as_finite(x, name), name, least=int("n" in name)) for name, x in given.items()]
    )
    if (counts[::2] > counts[1::2]).any():
        raise DataError("there cannot be more successes than trials. The order is k1, n1, k2, n2.")
    model = TwoProportionsModel(successes=counts[::2], trials=counts[1::2], **settings)  # type: ignore[arg-type]
    return _result(model, ["group 1", "group 2"], "successes")


def _test_trials(
    formula: Any, data: Any, exclude: Mapping[str, str] | None, settings: dict[str, Any]
) -> AbTest:
    table, notes = open_table(data, exclude)
    simple = (
        read_formula(
            formula, table.columns, groups="For several trials a person, use lmm.fit with family='bernoulli'."
        )
        if is_formula(formula, table)
        else None
    )
    if not simple or len(simple.predictors) != 1:
        raise Error('with data=, write "success ~ group", with one group column.')
    outcomes, event, _ = read_outcomes(simple.response, table, None)
    factor = simple.predictors[0]
    frame, missing = complete_rows(
        {"y": pd.Series(outcomes, name=simple.response), "group": labels(table, factor)}
    )
    if len(levels := frame["group"].cat.categories) != 2:
        raise DataError(
            f"an A/B test compares two groups, but '{factor}' has {list_some(levels)}. For more, use "
            "contingency."
        )
    if not frame["y"].isin([0, 1]).all():
        raise DataError(
            f"each row is one trial, so '{simple.response}' must be 0 or 1. For counts, give k1, n1, k2 and "
            "n2."
        )
    in_group = np.eye(2)[frame["group"].cat.codes]
    model_of_first = partial(
        _model_of_first,
        settings,
        (in_group * frame[["y"]].to_numpy()).cumsum(axis=0),
        in_group.cumsum(axis=0),
    )
    return _result(
        model_of_first(len(frame)),
        [f"{factor} = {level}" for level in levels],
        event,
        notes=(*notes, *missing),
        find_sequential=partial(follow_evidence, model_of_first, len(frame), "Number of trials", most=60),
    )


def _model_of_first(
    settings: Mapping[str, Any], successes: Floats, trials: Floats, n: int
) -> TwoProportionsModel:
    return TwoProportionsModel(successes=successes[n - 1], trials=trials[n - 1], **settings)


def _result(model: TwoProportionsModel, groups: list[str], event: str, **details: Any) -> AbTest:
    (k1, k2), (n1, n2) = model.successes.astype(int), model.trials.astype(int)
    return AbTest(
        **model.fields("ψ"),
        **details,
        test="A/B test",
        effect=f"the log odds ratio, {groups[1]} against {groups[0]}",
        prior=str(model.prior),
        has_default_prior=str(model.prior) == "Normal(0, 1)",
        method="quadrature",
        sample=f"{k1:,} of {n1:,} and {k2:,} of {n2:,}",
        statistics={"k1": k1, "n1": n1, "k2": k2, "n2": n2, "groups": groups, "event": event},
        model=model,
    )
