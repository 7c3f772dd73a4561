"""The result of every Bayes factor test, whether it came from a formula or from a fitted model."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import apa
from ..arguments import check_choice, check_level
from ..console import Printable, Prose
from ..errors import Error
from ..results import Curves, Robustness, Sequential
from .reportable import Reportable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars
    from ..report.write_up import WriteUp

# For each alternative, its relation to the null value and its subscript in JASP's notation.
ALTERNATIVES = {"two-sided": ("≠", "₁"), "greater": (">", "₊"), "less": ("<", "₋")}


def check_alternative(alternative: str) -> None:
    """Refuse anything but 'two-sided', 'greater' and 'less'."""
    check_choice("alternative", alternative, list(ALTERNATIVES))


def exponentiate(log_value: Any) -> Any:
    """Turn log Bayes factors into Bayes factors, which are infinite beyond 1e308."""
    with np.errstate(over="ignore"):
        return np.exp(log_value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BayesFactor(Printable, Reportable):
    """The evidence for an effect against its null hypothesis.

    Values of `bf10` above 1 favour the effect. The posterior and the figures are computed when
    first asked for, with every setting of the test.

    Attributes
    ----------
    log_bf10, log_bf10_se : float
        The natural log of BF10, which never overflows, and its numerical error.
    test : str
        What was done, to follow "A Bayesian": "paired t-test".
    effect, symbol : str
        What was tested, with its direction, and its short name: "the standardised difference,
        drug minus placebo" and "δ".
    alternative : {"two-sided", "greater", "less"}
    h1, h0 : str
        The two hypotheses: "δ > 0" and "δ = 0".
    prior : str
        The effect's prior, before a one-sided alternative truncates it: "Cauchy(0, 0.707)".
    method : str
        How the number was computed.
    sample : str
        The data in APA style: "t(9) = -4.06, n = 10 pairs".
    statistics : mapping
        The numbers behind `sample`, and others that the test reports.
    notes : tuple of str
        Sentences on rows left out and on anything else that the reader should know.
    bounded : bool
        The effect cannot exceed 1 in size, and so is written without a leading zero.
    """

    log_bf10: float
    log_bf10_se: float
    test: str
    effect: str
    symbol: str
    alternative: str = "two-sided"
    h1: str
    h0: str
    prior: str
    method: str
    sample: str = ""
    statistics: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    bounded: bool = False
    has_default_prior: bool = False
    # Bound methods and partials keep a result picklable; lambdas do not.
    find_quantiles: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None
    find_estimate: Callable[[], Sequence[float]] | None = None
    estimated: str = "median"  # what the first number of `estimate` is
    find_curves: Callable[[], Curves] | None = None
    find_robustness: Callable[[], Robustness] | None = None
    find_nearby: Callable[[], Robustness] | None = None  # a few points of that curve, if they come at once
    find_sequential: Callable[[], Sequential] | None = None

    @property
    def bf10(self) -> float:
        """How many times more likely the data are under the alternative than under the null."""
        return float(exponentiate(self.log_bf10))

    @property
    def bf01(self) -> float:
        """How many times more likely the data are under the null than under the alternative."""
        return float(exponentiate(-self.log_bf10))

    @cached_property
    def estimate(self) -> tuple[float, float, float]:
        """The effect's estimate and 95% equal-tailed interval, free of any one-sided or interval hypothesis.

        The text reports this. For a fit it is the posterior mean, as in its summary. Otherwise it is the
        posterior median under the test's prior, without its restriction.
        """
        if self.find_estimate is None:
            raise self._absent("estimate", "that needs a single effect")
        value, lower, upper = map(float, self.find_estimate())
        return value, lower, upper

    @property
    def median(self) -> float:
        """The posterior median of the effect under the stated alternative."""
        return self._summary[1]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% equal-tailed credible interval of the effect under the stated alternative."""
        return self._summary[0], self._summary[2]

    def credible_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give the equal-tailed credible interval at any level."""
        check_level(level)
        lower, upper = self._quantiles([(1 - level) / 2, (1 + level) / 2])
        return lower, upper

    @cached_property
    def curves(self) -> Curves:
        """The numbers behind `plot`."""
        if self.find_curves is None:
            raise self._absent("prior and posterior curves", "those need a single effect")
        return self.find_curves()

    @cached_property
    def robustness(self) -> Robustness:
        """The numbers behind `plot_robustness`."""
        if self.find_robustness is None:
            raise self._absent("robustness curve", "that needs a prior with one scale to vary")
        return self.find_robustness()

    @cached_property
    def sequential(self) -> Sequential:
        """The numbers behind `plot_sequential`."""
        if self.find_sequential is None:
            raise self._absent("sequential analysis", "that needs a test of raw observations, in their order")
        return self.find_sequential()

    @property
    def names(self) -> tuple[str, str]:
        """What `bf10` and `bf01` are called in print: 'BF₊₀' and 'BF₀₊' for 'greater'."""
        subscript = ALTERNATIVES[self.alternative][1]
        return f"BF{subscript}₀", f"BF₀{subscript}"

    @property
    def hypotheses(self) -> tuple[str, str]:
        """The alternative and the null with their labels: 'H₊: δ > 0' and 'H₀: δ = 0'."""
        return f"H{ALTERNATIVES[self.alternative][1]}: {self.h1}", f"H₀: {self.h0}"

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the prior and the posterior, with the evidence wheel."""
        from ..plots.bayes_factors import plot_prior_and_posterior
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_prior_and_posterior(self)

    def plot_robustness(self, *, ax: Any = None) -> "Figure":
        """Draw the Bayes factor against the width of the prior."""
        from ..plots.bayes_factors import plot_robustness
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_robustness(self)

    def plot_sequential(self, *, ax: Any = None) -> "Figure":
        """Draw the Bayes factor as the observations come in, in the order of the rows."""
        from ..plots.bayes_factors import plot_sequential
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_sequential(self)

    def describe_estimate(self, *, restricted: bool = False) -> str:
        """Write `estimate`, or if `restricted` the `median` and `interval`: '0.35, 95% CrI [-0.09, 0.82]'."""
        median, lower, upper = (self.median, *self.interval) if restricted else self.estimate
        decimals = apa.decimals_for(upper - lower, least=3 if self.bounded else 2)
        interval = apa.format_interval(lower, upper, decimals, bounded=self.bounded)
        return f"{apa.format_number(median, decimals, bounded=self.bounded)}, 95% CrI {interval}"

    def text(self) -> str:
        """Report the test in APA style: the data, hypotheses, prior, evidence, estimate and robustness."""
        labels = [hypothesis[:2] for hypothesis in self.hypotheses]
        favours_null = self.log_bf10 < 0
        winner, loser = labels[::-1] if favours_null else labels
        size = apa.format_bayes_factor(abs(self.log_bf10))
        sample = self.sample and (f", {self.sample}," if "(" in self.sample else f" ({self.sample})")
        meaning = f", where {self.symbol} is {self.effect}" * bool(re.search("[=≤]", self.h0))
        sentences = [
            *self._opening(),
            f"A Bayesian {self.test} compared {labels[0]} ({self.h1}) with H₀ ({self.h0}){meaning}.",
            f"The prior was {'the default, ' * self.has_default_prior}{self._full_prior}.",
            f"The data{sample} were {size} times as likely under {winner} as under {loser}, "
            f"{self.names[favours_null]} = {size}{self._error}, which is "
            f"{apa.grade_evidence(self.log_bf10)} evidence for {winner}.",
        ]
        if self.find_nearby is not None:
            sentences.append(self._describe_nearby(self.find_nearby()))
        if self.find_estimate is not None:
            opening = (
                "Without the hypotheses' restrictions, the" if re.search("[<>]|outside", self.h1) else "The"
            )
            sentences.append(
                f"{opening} posterior {self.estimated} of {self.symbol} was "
                f"{self.describe_estimate()} (equal-tailed credible interval)."
            )
        return Prose(" ".join([*sentences, *self._closing(), *self.notes]))

    def to_frame(self) -> "pd.DataFrame":
        """Give one row with the Bayes factor, and with `estimate` if there is one."""
        import pandas as pd

        row = {name: getattr(self, name) for name in ("log_bf10", "bf10", "log_bf10_se")}
        estimate = zip(
            (self.estimated, "lower", "upper"), self.estimate if self.find_estimate else (), strict=False
        )
        return pd.DataFrame([row | dict(estimate)])

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types. A Bayes factor beyond 1e308 is `None`; use its log."""
        names = ["test", "log_bf10", "log_bf10_se", "bf10", "bf01", "effect", "alternative", "h1", "h0"]
        names += ["prior", "method", "statistics", "notes"]
        if self.find_quantiles is not None:
            names += ["estimate", "median", "interval"]
        return apa.as_plain({name: getattr(self, name) for name in names} | {"text": self.text()})

    def __repr__(self) -> str:
        favoured = self.hypotheses[self.log_bf10 < 0].partition(":")[0]
        rows = {
            "Data": self.sample,
            "Effect": f"{self.symbol}, {self.effect}",
            "Hypotheses": " against ".join(self.hypotheses),
            "Prior": self._full_prior,
            self.names[0]: apa.format_bayes_factor(self.log_bf10) + self._error,
            self.names[1]: apa.format_bayes_factor(-self.log_bf10),
            "Evidence": f"{apa.grade_evidence(self.log_bf10)}, for {favoured}",
            "Posterior": f"{self.estimated} {self.describe_estimate()}" if self.find_estimate else "",
            "Method": self.method,
        }
        lines = [f"  {name:<11}{value}" for name, value in rows.items() if value]
        notes = [textwrap.fill(note, 100) for note in self.notes]
        return "\n".join([f"Bayesian {self.test}", *lines, *notes])

    def _opening(self) -> list[str]:
        """Sentences on the data, with which the text begins."""
        return []

    def _closing(self) -> list[str]:
        """Sentences that follow the estimate."""
        return []

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars

        return Particulars()

    def _write_up(self) -> "WriteUp":
        from ..report.of_tests import describe_single

        return describe_single(self, self._particulars())

    def _describe_nearby(self, curve: Robustness) -> str:
        favours_null = self.log_bf10 < 0
        settings = " or ".join(f"{x:.3g}" for x in curve.setting)
        values = " or ".join(apa.format_bayes_factor(-x if favours_null else x) for x in curve.log_bf10)
        label = curve.label.rpartition("prior ")[2].partition(",")[0]
        return f"With a prior {label} of {settings}, {self.names[favours_null]} would be {values}."

    @property
    def _error(self) -> str:
        return f" (±{self.log_bf10_se:.1%})" if self.log_bf10_se >= apa.VISIBLE_ERROR else ""

    @property
    def _full_prior(self) -> str:
        return self.prior if self.alternative == "two-sided" else f"{self.prior}, restricted to {self.h1}"

    @cached_property
    def _summary(self) -> list[float]:
        return self._quantiles([0.025, 0.5, 0.975])

    def _quantiles(self, probabilities: Sequence[float]) -> list[float]:
        if self.find_quantiles is None:
            raise self._absent("posterior median or interval", "those need a single effect")
        return [float(value) for value in self.find_quantiles(np.asarray(probabilities))]

    def _absent(self, what: str, reason: str) -> Error:
        return Error(f"this {self.test} has no {what}: {reason}.")
