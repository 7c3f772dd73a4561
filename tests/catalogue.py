"""A small model of every family and of every kind of term, under default priors where there are any."""

import numpy as np

import lmmformula as lmm
from lmmformula.families.registry import MODULES
from tests.planning.models import formula_and_data, trials

_NORMAL = [lmm.prior("normal(1, 0.5)", nlpar=name) for name in "uv"]
_UNEQUAL = [lmm.prior(f"normal({k - 2}, 1)", "Intercept", coef=str(k)) for k in (1, 2, 3)]
_BOUNDED = [
    lmm.prior("normal(0, 1)", coef="x", lb=0),
    lmm.prior("cauchy(0, 1)", coef="level", ub=0.5),
    lmm.prior("constant(0.1)", coef="age"),
    lmm.prior("uniform(0.1, 2)", "sigma"),
    lmm.prior("lkj(3)", "cor"),
    lmm.prior("constant(0)", "sd", coef="x"),
    lmm.prior("inv_gamma(3, 1)", "sd"),
]
# Each name's formulas, family and priors.
TERMS = {
    "intercept only": ("y ~ 1", "gaussian", ()),
    "no population term": ("y ~ 0 + (1 | id)", "gaussian", ()),
    "factors": ("y ~ kind * x + (kind | id)", "gaussian", ()),
    "cell means": ("y ~ 0 + kind + (0 + kind || id)", "student", ()),
    "functions": ("log(y) ~ poly(level, 2) + scale(age) + factor(rating) + offset(x)", "gaussian", ()),
    "uncentred slopes": ("y ~ age + level + (age + level | id)", "gaussian", ()),
    "crossed and nested": ("yes ~ x + (x | id) + (1 | item) + (1 | id:kind)", "bernoulli", ()),
    "tied to sigma": (["y ~ x + (x | p | id)", "sigma ~ 1 + (x | p | id)"], "gaussian", ()),
    "bounded and fixed priors": ("y ~ x + level + age + (x + level | id)", "gaussian", _BOUNDED),
    "fixed and tied": (["seen | stim(level) ~ x", "guess = lapse", "noise = 0.8"], "psychometric", ()),
    "thresholds": (["rating ~ age + (1 | id)", "disc ~ 0 + x"], "cumulative", _UNEQUAL),
    "monotonic": ("y ~ mo(rating) * x + (mo(rating) | id)", "gaussian", lmm.prior("dirichlet(2)", "simo")),
    "monotonic thresholds": ("rating ~ mo(k) + x", "cumulative", ()),
    "imputed": (["y ~ mi(gaps) * x + (1 | id)", "gaps | mi() ~ level"], "gaussian", ()),
    "imputed response": (["gaps | mi() ~ mi(holes):mo(rating)", "holes | mi() ~ 1"], "gaussian", ()),
    "smooth": (["y ~ s(age) + x + (1 | id)", "sigma ~ s(level, k = 4)"], "gaussian", ()),
    "non-linear": (["y ~ u * exp(-v * x)", "u ~ (1 | id)", "v ~ kind", "nl = TRUE"], "gaussian", _NORMAL),
    "censored": ("y | cens(rating - 2, y + 0.1) ~ x", "gamma", ()),
    "truncated": ("y | trunc(lb = 0.2, ub = 1) + weights(k) ~ x + (1 | id)", "lognormal", ()),
    "known errors": ("y | se(a, sigma = TRUE) ~ x", "gaussian", ()),
    "correlated residuals": ("bf(mvbind(y, a, level) ~ x + (1 | p | id)) + set_rescor(TRUE)", "gaussian", ()),
    "two families": ("bf(y ~ x) + bf(yes ~ y, family = bernoulli())", "gaussian", ()),
    "autoregressive": ("y ~ x + ar(item, id, p = 2)", "gaussian", ()),
    "compound symmetry": ("y ~ x + cosy(item, id)", "student", ()),
    "thresholds by group": ("rating | thres(gr = kind) ~ x", "cumulative", ()),
    "category-specific": ("rating ~ cs(x)", "sratio", ()),
    "measured": ("y ~ me(level, a)", "gaussian", ()),
    "several members": ("y ~ x + (1 | mm(id, item))", "gaussian", ()),
    "mixture": ("y ~ x", "mixture(gaussian, student)", ()),
    "deadline": (["y | dec(yes) + cens(y > 0.9) ~ x", "sv ~ 1", "bs ~ kind"], "wiener", ()),
}
NAMES = [*MODULES, *TERMS]


def table():
    rng, data = np.random.default_rng(5), trials()
    gaps, holes = (
        np.where(rng.random(len(data)) < 0.2, np.nan, rng.normal(size=len(data))) for _ in range(2)
    )
    return data.assign(age=rng.uniform(12, 16, len(data)), gaps=gaps, holes=holes)


def model_of(name):
    if name in TERMS:
        formula, family, prior = TERMS[name]
        return lmm.Model(formula, table(), family, prior=prior)
    return lmm.Model(*formula_and_data(name), name, link="log" if name == "inverse_gaussian" else None)
