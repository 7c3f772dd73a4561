"""The result of a model-averaged meta-analysis."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import apa
from ..arguments import check_choice
from ..arrays import Floats
from ..bayes_factors.reportable import Reportable
from ..bayes_factors.result import BayesFactor, exponentiate
from ..console import Printable, Prose
from ..report.tables import Table, with_labels
from ..report.write_up import Picture, Section, WriteUp
from ..results import Robustness
from .meta_models import GivenTau, MeanEffectModel, Studies
from .one_effect import NEARBY
from .quadrature import Integral, log_sum_exp
from .t_models import EffectSizePrior

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODELS = ("Fixed effect, H₀", "Fixed effect, H₁", "Random effects, H₀", "Random effects, H₁")
_ESTIMATES = {
    "fixed": "μ, fixed effect",
    "random": "μ, random effects",
    "effect": "μ, averaged",
    "heterogeneity": "τ",
}
_MULTIPLES = np.array([0.25, 0.5, 0.7, 1, 1.4, 2, 4])
_SHARES = np.array([0.5, 0.025, 0.975])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MetaAnalysis(Printable, Reportable):
    """The evidence for an effect and for heterogeneity, each averaged over the other."""

    studies: Studies
    labels: tuple[str, ...]
    measure: str
    prior: EffectSizePrior
    has_default_prior: bool
    alternative: str
    notes: tuple[str, ...]

    @cached_property
    def models(self) -> pd.DataFrame:
        """The four models' `prior_probability` and `probability`, and `bf10` against the first."""
        logs = self._log_marginals
        columns = {
            "log_bf10": logs - logs[0],
            "bf10": exponentiate(logs - logs[0]),
            "prior_probability": 0.25,
        }
        return pd.DataFrame(
            columns | {"probability": np.exp(logs - log_sum_exp(logs))}, pd.Index(_MODELS, name="model")
        )

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The inclusion Bayes factors of `effect` and `heterogeneity`, and their posterior probabilities."""
        tests = {name: self.bayes_factor(name) for name in ("effect", "heterogeneity")}
        rows = {
            name: [x.log_bf10, x.bf10, x.log_bf10_se, (1 + math.tanh(x.log_bf10 / 2)) / 2]
            for name, x in tests.items()
        }
        columns = ["log_bf10", "bf10", "log_bf10_se", "p_included"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("term")

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Posterior means (`estimate`), SDs, medians and 95% equal-tailed intervals, free of any direction.

        The mean effect μ is given for the `fixed` and the `random` model, and averaged over both as `effect`.
        `heterogeneity` is τ in the random-effects model. All take it as given that there is an effect.
        """
        models = {
            name: replace(self._models[name], alternative="two-sided")
            for name in ("fixed", "random", "effect")
        }
        rows = {name: _summarise(model.posterior, lambda x: x) for name, model in models.items()}
        free = models["random"]
        mu, weights = (x.ravel() for x in free.posterior.rule)
        is_likely = free.posterior.density.ravel() * weights > 1e-14
        mu, log_weights = mu[is_likely], (np.log(weights) + self.prior.log_density(mu))[is_likely]

        def over_mu(given: GivenTau) -> Floats:
            return log_sum_exp(given.at(mu).T + log_weights)

        rows["heterogeneity"] = _summarise(self.studies.over_tau(over_mu), np.exp)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")

    def bayes_factor(self, what: str = "effect") -> BayesFactor:
        """Give the test of "effect" or of "heterogeneity", with its figures."""
        check_choice("what is tested", what, ("effect", "heterogeneity"))
        model = self._models["effect"]
        shared: dict[str, Any] = {
            "test": "model-averaged meta-analysis",
            "method": "quadrature",
            "notes": self.notes,
        }
        shared |= {"sample": f"{len(self.labels):,} studies", "has_default_prior": self.has_default_prior}
        if what == "effect":
            return BayesFactor(
                **model.fields("μ"), **shared, effect=f"the mean {self.measure}", prior=str(self.prior)
            )
        return BayesFactor(
            log_bf10=self._log_bf_heterogeneity,
            log_bf10_se=self._models["fixed"].evidence[1] + self._models["random"].evidence[1],
            effect="the SD of the studies' true effects",
            symbol="τ",
            h1="τ ≠ 0",
            h0="τ = 0",
            prior=str(self.studies.prior),
            find_robustness=partial(self._heterogeneity_robustness, _MULTIPLES),
            find_nearby=partial(self._heterogeneity_robustness, NEARBY),
            **shared,
        )

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the forest plot."""
        from ..plots.forest import plot_forest
        from ..plots.style import drawing_in

        pooled = self.estimates.iloc[:3].set_axis(["Fixed effect", "Random effects", "Averaged"])
        with drawing_in(ax):
            return plot_forest(self._observed, pooled, self.measure)

    def text(self) -> str:
        """Report the meta-analysis in APA style."""
        effect, spread = self.bayes_factor("effect"), self.bayes_factor("heterogeneity")
        default = "default " * self.has_default_prior
        decimals = apa.decimals_for(self.estimates["est_error"]["effect"])
        low, high = (apa.format_number(x, decimals) for x in np.quantile(self.studies.effects, [0, 1]))
        sentences = [
            f"We combined {effect.sample}, whose estimates ranged from {low} to {high}, in a Bayesian "
            "model-averaged meta-analysis.",
            *self.notes,
            f"Four models were equally probable beforehand: with and without a mean effect μ ({effect.h1}), "
            "and with and without heterogeneity, which is an SD τ of the true effects.",
            f"The {default}priors were {effect._full_prior} for μ and {spread.prior} for τ.",
        ]
        for name, test in (("an effect", effect), ("heterogeneity", spread)):
            is_against = test.log_bf10 < 0
            assert test.find_nearby
            sentences += [
                f"There was {apa.grade_evidence(test.log_bf10)} evidence "
                f"{'against' if is_against else 'for'} {name}, {test.names[is_against]} = "
                f"{apa.format_bayes_factor(abs(test.log_bf10))}.",
                test._describe_nearby(test.find_nearby()),
            ]
        mu, tau = (
            f"{apa.format_number(x['estimate'], decimals)}, 95% CrI "
            f"{apa.format_interval(x['lower'], x['upper'], decimals)}"
            for x in self.estimates.iloc[2:].to_dict("records")
        )
        sentences.append(
            f"Given an effect of either sign, the model-averaged posterior mean of μ was {mu} (equal-tailed "
            f"credible interval); in the random-effects model, that of τ was {tau}."
        )
        return Prose(" ".join(sentences))

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of `effects`."""
        return self.effects.copy()

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        found = {
            x: getattr(self, x).reset_index().to_dict("records") for x in ("effects", "models", "estimates")
        }
        priors = {"prior": str(self.prior), "heterogeneity_prior": str(self.studies.prior)}
        return apa.as_plain(
            found | priors | {"alternative": self.alternative, "notes": self.notes, "text": self.text()}
        )

    def __repr__(self) -> str:
        heading = (
            f"Bayesian meta-analysis of {len(self.labels):,} studies\nPriors: μ ~ "
            f"{self.bayes_factor()._full_prior}, τ ~ {self.studies.prior}"
        )
        return "\n\n".join(
            [heading, *(repr(replace(x, note="")) for x in self._tables().values()), *self.notes]
        )

    @cached_property
    def _models(self) -> dict[str, MeanEffectModel]:
        fixed, random = self.studies.fixed, self.studies.random
        parts = {"fixed": (fixed,), "random": (random,), "effect": (fixed, random)}
        return {
            x: MeanEffectModel(parts=own, prior=self.prior, alternative=self.alternative)
            for x, own in parts.items()
        }

    @property
    def _log_marginals(self) -> Floats:
        return np.ravel(
            [(x.log_null, x.log_marginal) for x in (self._models["fixed"], self._models["random"])]
        )

    @property
    def _log_bf_heterogeneity(self) -> float:
        return float(np.diff(log_sum_exp(self._log_marginals.reshape(2, 2)))[0])

    def _heterogeneity_robustness(self, multiples: Floats) -> Robustness:
        prior = self.studies.prior
        others = (
            replace(self.studies, prior=replace(prior, scale=times * prior.scale)) for times in multiples
        )
        log_bf10 = np.array([replace(self, studies=studies)._log_bf_heterogeneity for studies in others])
        return Robustness("Heterogeneity prior scale", multiples * prior.scale, log_bf10, prior.scale)

    @property
    def _observed(self) -> pd.DataFrame:
        effects, errors = self.studies.effects, self.studies.errors
        columns = {
            "estimate": effects,
            "se": errors,
            "lower": effects - 1.959964 * errors,
            "upper": effects + 1.959964 * errors,
        }
        return pd.DataFrame(columns, pd.Index(self.labels, name="Study"))

    def _tables(self) -> dict[str, Table]:
        effects, models = with_labels(self.effects.rename(index=str.title)), with_labels(self.models)
        given = (
            "Posterior means, SDs, medians and 95% equal-tailed credible intervals, given an effect of "
            "either sign. "
        )
        given += "μ is the mean effect, and τ the SD of the true effects in the random-effects model."
        each = "Each compares the two models that have it with the two that do not. Values above 1 favour it."
        return {
            "effects": Table(
                effects, "Evidence", each, {"term": "", "bf10": "BFincl"}, ("log_bf10", "log_bf10_se")
            ),
            "models": Table(
                models,
                "Models",
                "H₁ has an effect. BF₁₀ is against the first model.",
                {"model": "Model"},
                ("log_bf10",),
            ),
            "estimates": Table(
                with_labels(self.estimates.rename(_ESTIMATES)),
                "Estimates",
                given,
                {"parameter": "", "est_error": "SD"},
            ),
        }

    def _write_up(self) -> WriteUp:
        from ..report.evidence_tables import robustness_table
        from ..report.of_tests import describe_data, judge

        tests = {name.title(): self.bayes_factor(name) for name in ("effect", "heterogeneity")}
        studies = Table(
            with_labels(self._observed), "Studies", "Lower and Upper bound 95% confidence intervals."
        )
        caption = (
            "Studies have 95% confidence intervals, and the diamonds span 95% credible intervals of the "
            "mean effect."
        )
        pictures = [
            Picture("Forest plot", caption, self.plot),
            Picture("Prior and posterior of the mean effect", "", tests["Effect"].plot),
        ]
        checks = [
            Picture(f"{name}: the Bayes factor under other priors", "", x.plot_robustness)
            for name, x in tests.items()
        ]
        sections = [
            replace(describe_data(self), tables={"studies": studies}),
            Section("Results", tables=self._tables()),
            Section("Figures", pictures=pictures),
            Section("Robustness", tables=robustness_table(tests), pictures=checks),
        ]
        return WriteUp(
            "Bayesian meta-analysis", [], judge("quadrature", self.effects["log_bf10_se"].max()), sections
        )


def _summarise(posterior: Integral, transform: Any) -> dict[str, float]:
    mean = posterior.average(transform)
    spread = math.sqrt(posterior.average(lambda x: (transform(x) - mean) ** 2))
    quantiles = zip(("median", "lower", "upper"), transform(posterior.quantiles(_SHARES)), strict=True)
    return {"estimate": mean, "est_error": spread, **dict(quantiles)}
