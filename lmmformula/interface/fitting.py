"""`fit`, and the `Model` and `Fit` behind it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..families.family import Family
from ..matrices.tables import Exclude
from ..model.specification import Request, specify
from ..model.structure import LinkChoice
from ..posterior.record import sample_posterior
from ..priors.matching import PriorTable
from ..priors.spelling import Prior, as_priors
from ..sampling.run import choose_settings
from .derived import Derived
from .estimates import Estimates
from .evidence import Evidence
from .figures import Figures
from .predictions import Predictions
from .reporting import Reporting

if TYPE_CHECKING:
    import bambi
    import pymc


class Fit(Estimates, Derived, Evidence, Predictions, Figures, Reporting):
    """A fitted model. Printing it gives the summary."""


class Model:
    """A checked model that has not been sampled yet. The arguments are those of `fit`."""

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        family: str | Family = "gaussian",
        *,
        link: LinkChoice = None,
        prior: Prior | Sequence[Prior] = (),
        contrasts: Mapping[str, str] | None = None,
        exclude: Exclude = None,
    ) -> None:
        self._specification = specify(
            Request(formula, family, link, as_priors(prior), contrasts, exclude), data
        )

    @property
    def priors(self) -> PriorTable:
        """Every prior, default or not, exactly as it will be sampled."""
        return self._specification.priors

    @cached_property
    def bambi(self) -> "bambi.Model":
        """The model in Bambi, already built."""
        from ..model.in_bambi import build_in_bambi

        return build_in_bambi(self._specification)

    @property
    def pymc(self) -> "pymc.Model":
        """The PyMC model that Bambi built. Its log density is the one that `fit` samples."""
        return self.bambi.backend.model

    def fit(
        self,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        cores: int | None = None,
        seed: int | None = None,
        progress: bool = True,
    ) -> Fit:
        """Sample the posterior. The arguments are those of `lmmformula.fit`."""
        settings = choose_settings(
            chains, draws, warmup, seed, self._specification.structure.family.target_accept
        )
        return Fit(sample_posterior(self._specification, settings, cores=cores, progress=progress))

    def __repr__(self) -> str:
        structure = self._specification.structure
        return f"Model of the {structure.family.name} family\n{structure.design}\n\n{self.priors}"


def fit(
    formula: str | Sequence[str],
    data: Any,
    family: str | Family = "gaussian",
    *,
    link: LinkChoice = None,
    prior: Prior | Sequence[Prior] = (),
    contrasts: Mapping[str, str] | None = None,
    exclude: Exclude = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    cores: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Fit a Bayesian mixed model.

    Parameters
    ----------
    formula
        As in lme4, or a list as in brms's `bf()`: the first formula holds the response, and the others
        predict a family's other parameters ("sigma ~ group") or fix them ("bias = 0.5").
    data
        A table or the path of a file. It is never modified.
    family
        The response's distribution, such as "gaussian", "exgaussian", "psychometric" or "wiener".
    link
        The first formula's link, or a mapping from parameters to links.
    prior
        Priors from `prior`. Every other parameter gets a wide default that is free of units.
    contrasts
        Maps a column to "treatment", "sum", "helmert", "poly" or "equal_prior".
    exclude
        Maps a reason to a condition for the rows to remove, as in `{"anticipations": "rt < 0.15"}`.
    chains, draws, warmup
        `draws` are kept from each chain after `warmup`, by default 300. If the chains diverge or mix
        poorly they are run again with smaller steps or more thinning; a warning says if that fails.
    cores
        By default all. The draws do not depend on it.
    seed
        The same seed gives the same draws, predictions and Bayes factors. By default one is drawn.
    progress
        Whether to show a progress bar in a terminal or notebook.
    """
    model = Model(formula, data, family, link=link, prior=prior, contrasts=contrasts, exclude=exclude)
    return model.fit(chains=chains, draws=draws, warmup=warmup, cores=cores, seed=seed, progress=progress)
