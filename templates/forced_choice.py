"""Forced-choice questionnaires, after Brown and Maydeu-Olivares (2011) and Bunji and Okada (2020)."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmmformula.api import traits
from lmmformula.errors import DataError, Error
from lmmformula.families.wiener.passage_times import draw_passages
from lmmformula.families.wiener.reading import are_milliseconds
from lmmformula.priors.syntax import prior

from .consumer_choice import SIGMA_PRIORS
from .questionnaires import read_statements
from .roles import Roles
from .template import Figures, Recipe, Template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lmmformula.api.fit import Fit

_UTILITY = "location + keying * loading * score"
_PARTS = ("location ~ statement", "loading ~ 0 + item", "score ~ 0 + (0 + trait | participant)", "nl = TRUE")
_SETS = "set(participant:block)"
# On the log scale, a sum of a block's and a person's effect is their product: person over item.
_BOUNDARY = "0 + block + (1 | participant)"
_NDT = "ndt ~ 1 + (1 | participant)"


def _write(columns: Roles, variant: str, key: Any = None, unit: str = "s") -> Recipe:
    table, size = read_statements(columns, key), 1.0
    if variant == "nominal":
        left, family, others, size = f"chosen | {_SETS}", "multinomial_logit", [], 1.5
    elif variant == "thurstonian":
        is_ranked = "rank" in table.columns
        left = f"{'rank' if is_ranked else 'chosen'} | {_SETS}"
        family = "ranked_probit" if is_ranked else "multinomial_probit"
        # A pair's one comparison cannot tell its statements' error variances from their loadings.
        is_all_long = table.groupby("block")["item"].nunique().min() > 2
        others = ["sigma ~ statement"] if is_ranked and is_all_long else []
    else:
        time, median = _time(columns, unit)
        left = f"{time} | dec(chosen) + {_SETS}"
        if variant == "diffusion":
            family, others, size = "wiener_pair", [f"bs ~ {_BOUNDARY}", _NDT], median**-0.5
        else:
            family, others = "lba_softmax", [f"B ~ {_BOUNDARY}"]
    priors = [
        prior(f"normal(0, {2 * size:.2g})", nlpar="location"),
        prior("constant(0)", nlpar="location", coef="Intercept"),
        # Leaning to the key gives each trait its direction, yet lets the data overrule a wrong one.
        # The likelihood is flatter above a loading than below it, so the centre is a modest one.
        prior(f"student_t(7, {0.6 * size:.2g}, {0.6 * size:.2g})", nlpar="loading"),
        prior("constant(1)", "sd", nlpar="score"),
        *(SIGMA_PRIORS if "sigma ~ statement" in others else []),
    ]
    return Recipe((f"{left} ~ {_UTILITY}", *_PARTS, *others), family, {"prior": priors}, table)


def _time(columns: Roles, unit: str) -> tuple[str, float]:
    """The time in seconds, as a formula spells it, and its median."""
    if unit not in ("s", "ms"):
        raise Error(f'unit must be "s" or "ms", not {unit!r}.')
    times = columns.numbers("rt")
    if unit == "ms":
        return f"{columns['rt']} / 1000", float(np.nanmedian(times)) / 1000
    if are_milliseconds(times):
        raise DataError(
            f'{columns["rt"]} looks like milliseconds, but the model assumes seconds. Add unit="ms".'
        )
    return columns["rt"], float(np.nanmedian(times))


def _generate(
    rng: np.random.Generator, participants: int = 100, blocks: int = 18, size: int = 2, traits: int = 3
) -> pd.DataFrame:
    """Timed pairs from the diffusion model, or larger blocks ranked under the Thurstonian one.

    Any two traits correlate 0.3. The columns `true_loading` and `true_score` hold what is to be recovered.
    """
    if not 2 <= size <= traits:
        raise Error(f"size must be from 2 to the number of traits, which is {traits}.")
    block, position = np.indices((blocks, size))
    trait = (block + position) % traits
    keying = np.where(position == block // traits % (size + 1), -1, 1)
    loading = keying * rng.uniform(0.7, 1.4, keying.shape) * (0.6 if size == 2 else 1.0)
    scores = np.sqrt(0.7) * rng.normal(size=(participants, traits)) + np.sqrt(0.3) * rng.normal(
        size=(participants, 1)
    )
    utility = rng.normal(0, 0.4, keying.shape) + loading * scores[:, trait]
    answers: dict[str, Any] = {"rank": 1 + (-rng.normal(utility)).argsort().argsort()}
    if size == 2:
        boundary = rng.lognormal(1.0, 0.2, (participants, 1)) / rng.lognormal(0, 0.15, blocks)
        ndt = rng.lognormal(-0.4, 0.15, (participants, 1))
        rt, upper = draw_passages(rng, utility[..., 0] - utility[..., 1], boundary, ndt, 0.5)
        answers = {"response": (upper[..., None] != position).astype(int), "rt": rt[..., None].round(3)}
    columns = {
        "participant": np.arange(1, participants + 1)[:, None, None],
        "block": block + 1,
        "item": np.char.add("i", (block * size + position + 1).astype(str)),
        "trait": np.char.add("t", (trait + 1).astype(str)),
        "keying": keying,
        **answers,
        "true_loading": loading,
        "true_score": scores[:, trait],
    }
    return pd.DataFrame({name: np.broadcast_to(x, utility.shape).ravel() for name, x in columns.items()})


def _draw(fit: "Fit") -> Figures:
    def draw() -> "Figure":
        from lmmformula.plots.fits.choices import plot_traits

        return plot_traits(traits.loadings(fit), traits.trait_scores(fit))

    return {"loadings and scores": draw}


forced_choice = Template(
    name="forced_choice",
    description="A personality questionnaire whose statements are compared in blocks, with or without times.",
    columns={
        "participant": "who answered",
        "block": "the block; absent from data with a row a person",
        "item": "the statement; only in data with a row for each",
        "response": "the chosen statement's position or name; or, with a row for each statement, 1 if chosen",
        "rank": "in place of the response, with a row for each statement: 1 for the one most like me",
        "rt": "the block's response time; only for the diffusion and lba variants",
    },
    variants={
        "thurstonian": "normal utilities, for pairs, one choice among several, or ranked blocks",
        "nominal": "the multidimensional nominal response model: the choice is a softmax of the utilities",
        "diffusion": "timed pairs: the drift is the utilities' difference, and the boundary person over item",
        "lba": "timed blocks: the drifts are the utilities' softmax, and the threshold person over item",
    },
    default="thurstonian",
    settings={
        "key": "a table or file with a row a statement: block, item, trait, and keying (1 or -1)",
        "unit": 'of the times: "s" (the default) or "ms"',
    },
    write=_write,
    generate=_generate,
    derive=lambda fit: {"loadings": traits.loadings(fit)} | traits.correlations(fit) | traits.boundaries(fit),
    draw=_draw,
    check=traits.warn_of_wrong_keys,
)
