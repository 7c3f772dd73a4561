"""A small mixed model of every family, with priors under which its data look like an experiment's."""

import numpy as np
import pandas as pd

import lmmformula as lmm
from lmmformula.families.registry import find_family

PEOPLE, TRIALS = 6, 10
TERMS = "x + (1 | id)"
CHOICE_TERMS = "x + (0 + x | id)"
ORDINAL = ("cumulative", "acat", "cratio", "sratio")
OWN_DRIFTS = ("lba", "lba_untruncated")

# For a parameter without a formula. The others keep their default, frozen.
CONSTANTS = {
    "sigma": "lognormal(-0.7, 0.3)",
    "beta": "lognormal(-0.7, 0.3)",
    "noise": "lognormal(-0.3, 0.3)",
    "shape": "lognormal(1.2, 0.4)",
    "phi": "lognormal(2.3, 0.4)",
    "kappa": "lognormal(1.5, 0.4)",
    "bs": "lognormal(0.3, 0.2)",
    "bias": "beta(10, 10)",
    "A": "lognormal(-1, 0.3)",
    "B": "lognormal(-0.7, 0.3)",
    "sv": "lognormal(-1.4, 0.2)",
    "quantile": "beta(6, 6)",
    **dict.fromkeys(("zi", "hu", "zoi"), "beta(3, 9)"),
}


# Group structures beyond one varying coefficient: a family, and its formulas.
STRUCTURES = {
    "three correlated effects": ("gaussian", "y ~ x + level + (x + level | id)"),
    "crossed factors": ("bernoulli", "yes ~ x + (x | id) + (1 | item)"),
    "tied to sigma": ("gaussian", ["y ~ x + (1 | p | id)", "sigma ~ 1 + (1 | p | id)"]),
    "a monotonic predictor": ("gaussian", "y ~ mo(rating) + (1 | id)"),
    "truncation": ("gaussian", "y | trunc(lb = 0) ~ x + (1 | id)"),
}


def trials(people=PEOPLE, each=TRIALS):
    """Any response that a family accepts will do, since it is replaced."""
    rng, rows = np.random.default_rng(0), people * each
    table = pd.DataFrame({"id": np.repeat(np.arange(people), each), "x": np.resize([-0.5, 0.5], rows)})
    shares = rng.dirichlet([4, 4, 4], rows)
    return table.assign(
        y=rng.uniform(0.3, 0.95, rows),
        k=rng.integers(0, 7, rows),
        n=8,
        item=np.resize(np.arange(each), rows),
        yes=rng.integers(2, size=rows),
        rating=rng.integers(1, 5, rows),
        kind=np.resize(["a", "b", "c"], rows),
        level=np.resize(np.linspace(-1.5, 1.5, 5), rows),
        seen=lambda t: (t["level"] + rng.normal(0, 0.7, rows) > 0).astype(int),
        **dict(zip("abc", shares.T, strict=True)),
    )


def sets(size):
    table = trials(each=TRIALS * size)
    slot = table.index % size
    x = np.random.default_rng(1).choice([-1.0, 0.0, 1.0], len(table))
    table = table.assign(task=table.index // size, x=x, chosen=(slot == 0) * 1, rank=slot + 1)
    return table.assign(y=table.groupby("task")["y"].transform("first"))


def formula_and_data(name):
    family = find_family(name)
    if {"dec", "set"} <= set(family.terms):
        return f"y | dec(chosen) + set(task) ~ {TERMS if name in OWN_DRIFTS else CHOICE_TERMS}", sets(2)
    if "set" in family.terms:
        return f"{'rank' if 'ranked' in name else 'chosen'} | set(task) ~ {CHOICE_TERMS}", sets(3)
    named = {
        "bernoulli": "yes",
        **dict.fromkeys(ORDINAL, "rating | thres(3)"),
        "categorical": "kind",
        "dirichlet": "cbind(a, b, c)",
        "psychometric": "seen | stim(level)",
        "wiener": "y | dec(yes)",
    }
    usual = "k | trials(n)" if "trials" in family.terms else "k" if family.discrete else "y"
    return f"{named.get(name, usual)} ~ {TERMS}", trials()


def family_model(name):
    """For a family's name, or one of the structures."""
    name, formula, data = (
        (*STRUCTURES[name], trials()) if name in STRUCTURES else (name, *formula_and_data(name))
    )
    centre = 2 if name in OWN_DRIFTS else 1 if "poisson" in name or "negbin" in name else 0
    spellings = {
        "Intercept": "normal(0, 1.5)" if name in ORDINAL else f"normal({centre}, 0.4)",
        "b": "normal(0, 0.4)",
        "sd": "normal(0, 0.4)",
        **CONSTANTS,
    }
    link = "log" if name == "inverse_gaussian" else None  # its default link lets the mean be undefined
    rows = lmm.Model(formula, data, name, link=link).priors.values()
    priors = [
        lmm.prior(spellings[x.class_], x.class_, coef=x.coef if x.class_ == "b" else None, dpar=x.dpar)
        for x in (row.parameter for row in rows if row.distribution.fixed is None)
        if x.class_ in spellings
    ]
    return lmm.Model(formula, data, name, link=link, prior=list(dict.fromkeys(priors)))


def model_with_default_test(name):
    """The coefficient keeps its default prior, so that its test has the JZS prior."""
    table = trials(people=8, each=12).assign(x=lambda t: np.where(t["x"] > 0, "b", "a"))
    priors = [lmm.prior("normal(0, 0.7)", "Intercept"), lmm.prior("normal(0, 0.5)", "sd")]
    priors += [lmm.prior(CONSTANTS["sigma"], "sigma")] * (name == "gaussian")
    return lmm.Model(f"{'y' if name == 'gaussian' else 'yes'} ~ x + (x | id)", table, name, prior=priors)
