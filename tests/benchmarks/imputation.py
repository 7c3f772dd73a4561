"""How often 95% intervals from `lmm.impute` cover the truth: python -m tests.benchmarks.imputation [case ...]

Each sample loses about 40% of one or more columns, mostly at one end of another column. Least squares, or
logistic regression, with sandwich standard errors and Rubin's rules stands in for the pooled fit. The truth
is the same estimate from a million complete rows.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import lmmformula as lmm


@dataclass(frozen=True)
class Case:
    simulate: Callable  # from a generator and a number of rows to complete columns
    lost: dict  # each incomplete column, with the one on which its loss depends
    terms: Callable = lambda t: [t.x]  # the first one's coefficient is judged
    formula: str | None = None
    response: Callable = lambda t: t.y


def rating(latent, points):
    return np.clip(np.round(latent), 1, points)


def outcome(draw, **options):
    def simulate(rng, n):
        x = rng.normal(size=n)
        return {"x": x, "y": draw(rng, x)}

    return Case(simulate, {"y": "x"}, **options)


def predictor(draw, effect=lambda x: x, **options):
    sd = effect(draw(np.random.default_rng(0), 100_000)).std()

    def simulate(rng, n):
        x = draw(rng, n)
        return {"x": x, "y": effect(x) / sd + rng.normal(size=n)}

    return Case(simulate, {"x": "y"}, lambda t: [effect(t.x)], **options)


def ordered(rng, n):
    level = np.digitize(rng.normal(size=n), [-0.8, 0, 0.9])
    x = pd.Categorical.from_codes(level, ["none", "mild", "moderate", "severe"], ordered=True)
    return {"x": x, "y": np.array([0, 0.3, 1.5, 1.8])[level] + rng.normal(size=n)}


def moderated(x=lambda x: x, y=lambda rng, mean: rng.normal(mean), lost=None, more=lambda rng, t: {}):
    def simulate(rng, n):
        z = rng.normal(size=n)
        t = {"x": x(0.3 * z + rng.normal(size=n)), "z": z}
        centred = t["x"] - x(np.zeros(1))
        t["y"] = y(rng, 0.5 * (centred + z + centred * z))
        return t | more(rng, t)

    return Case(simulate, lost or {"x": "y"}, lambda t: [t.x * t.z, t.x, t.z], "y ~ x * z")


def curved(rng, n):
    x = rng.normal(size=n)
    return {"x": x, "y": x + 0.5 * x**2 + rng.normal(size=n)}


def by_factor(rng, n):
    level, z = rng.integers(3, size=n), rng.normal(size=n)
    return {
        "x": np.array(list("abc"))[level],
        "z": z,
        "y": 0.5 * level + z * (level == 1) + rng.normal(size=n),
    }


def nested(lost, terms, y=lambda rng, mean: rng.normal(mean), formula="y ~ x * w + (x | id)"):
    def simulate(rng, n):
        person = np.arange(n) // 8
        w, level, slope, usual = rng.normal(size=(4, person[-1] + 1))[:, person]
        x = 0.5 * usual + rng.normal(size=n)
        mean = 0.5 * w + 0.8 * level + (0.5 + 0.4 * w + 0.4 * slope) * x
        return {"id": person, "w": w, "x": x, "y": y(rng, mean)}

    return Case(simulate, lost, terms, formula)


def cross_level(t):
    return [t.x * t.w, t.x, t.w]


def yes_or_no(rng, mean):
    return (rng.logistic(mean) > 0).astype(float)


def seven_points(rng, mean):
    return rating(rng.normal(4 + mean), 7)


def questionnaire(rng, n):
    trait = rng.normal(size=n)
    items = {f"item{k}": rating(rng.normal(3.3 + 0.8 * trait, 0.8), 5) for k in range(8)}
    return items | {"y": sum(items.values()) / 7 + rng.normal(size=n)}


CASES = {
    "normal predictor": predictor(lambda rng, n: rng.normal(size=n)),
    "7-point outcome": outcome(seven_points),
    "5-point outcome with a ceiling": outcome(lambda rng, x: rating(rng.normal(4.3 + x, 0.8), 5)),
    "7-point predictor": predictor(lambda rng, n: rating(rng.normal(4, 1.5, n), 7)),
    "7-point predictor with a floor": predictor(lambda rng, n: rating(rng.normal(1.5, 2, n), 7)),
    "ordered predictor": Case(
        ordered, {"x": "y"}, lambda t: [t.x == k for k in ("moderate", "mild", "severe")]
    ),
    "binary predictor": predictor(lambda rng, n: rng.binomial(1, 0.4, n).astype(float)),
    "binary outcome": outcome(yes_or_no),
    "lognormal predictor": predictor(lambda rng, n: rng.lognormal(0, 0.7, n)),
    "log of a predictor": predictor(lambda rng, n: rng.lognormal(0, 0.7, n), np.log),
    "lognormal outcome": outcome(lambda rng, x: rng.lognormal(0.4 * x, 0.5), response=lambda t: np.log(t.y)),
    "gamma outcome": outcome(lambda rng, x: rng.gamma(3, np.exp(0.4 * x))),
    "outcome with skewed errors": outcome(lambda rng, x: 5 + 0.7 * x + rng.exponential(size=len(x))),
    "count outcome": outcome(lambda rng, x: rng.poisson(np.exp(0.8 + 0.5 * x)).astype(float)),
    "count predictor": predictor(lambda rng, n: rng.negative_binomial(2, 0.35, n).astype(float)),
    "sum of ratings": Case(
        questionnaire, {f"item{k}": "y" for k in range(4)}, lambda t: [t.filter(like="item").sum(axis=1)]
    ),
    "interaction": moderated(),
    "interaction, response lost": moderated(lost={"y": "x"}),
    "interaction, all lost": moderated(
        lost=dict.fromkeys("xzy", "a"), more=lambda rng, t: {"a": rng.normal(t["x"], 2)}
    ),
    "interaction, second outcome": moderated(more=lambda rng, t: {"later": rng.normal(t["y"], 0.5)}),
    "interaction of a rating": moderated(x=lambda x: rating(4 + 1.3 * x, 7)),
    "interaction, rating outcome": moderated(y=seven_points),
    "interaction, binary outcome": moderated(y=yes_or_no),
    "interaction of a factor": Case(
        by_factor,
        {"x": "y"},
        lambda t: [t.z * (t.x == "b"), t.z * (t.x == "c"), t.x == "b", t.x == "c", t.z],
        "y ~ x * z",
    ),
    "square": Case(curved, {"x": "y"}, lambda t: [t.x**2, t.x], "y ~ x + I(x^2)"),
    "varying slope": nested({"x": "y"}, lambda t: cross_level(t)[1:] + cross_level(t)[:1]),
    "varying slope, response lost": nested({"y": "x"}, cross_level),
    "cross-level, person's value lost": nested({"w": "y"}, cross_level),
    "cross-level, rating outcome": nested({"x": "y"}, cross_level, seven_points),
    "cross-level, binary outcome": nested({"w": "y"}, cross_level, yes_or_no),
    "varying slope, binary response lost": nested({"y": "x"}, cross_level, yes_or_no),
}


def estimate(case, table):
    """The first term's coefficient, its variance, and the degrees of freedom."""
    x = np.column_stack([*case.terms(table), np.ones(len(table))]).astype(float)
    y, weights = np.asarray(case.response(table), float), np.ones(len(table))
    if np.isin(y, (0, 1)).all():
        b = np.zeros(x.shape[1])
        for _ in range(8):
            fitted = special.expit(x @ b)
            weights = fitted * (1 - fitted)
            b += np.linalg.lstsq((x.T * weights) @ x, (y - fitted) @ x)[0]
    else:
        b = np.linalg.lstsq(x, y)[0]
        fitted = x @ b
    influences = x @ np.linalg.pinv((x.T * weights) @ x)
    leverages = np.sum(influences * x, axis=1) * weights
    units = table.id if "id" in table else np.arange(len(y))
    sums = np.bincount(units, influences[:, 0] * (y - fitted) / (1 - leverages).clip(0.01))
    freedom = len(sums) - x.shape[1]
    return b[0], sums @ sums * (len(sums) / freedom if "id" in table else 1), freedom


def pooled_interval(case, tables):
    """Rubin's rules, with Barnard and Rubin's degrees of freedom."""
    estimates, variances, (freedom, *_) = np.transpose([estimate(case, table) for table in tables])
    between = (1 + 1 / len(tables)) * estimates.var(ddof=1)
    total = variances.mean() + between
    share = between / total
    freedom = 1 / (share**2 / (len(tables) - 1) + (freedom + 3) / (freedom * (freedom + 1) * (1 - share)))
    return estimates.mean(), stats.t.ppf(0.975, freedom) * np.sqrt(total)


def with_gaps(case, rng, rows, side):
    """The odds of losing a value grow e^1.5 times with each SD of its cause, towards the `side` 1 or -1."""
    table = pd.DataFrame(case.simulate(rng, rows))
    for name, cause in case.lost.items():
        causes, chances = table[cause], pd.Series(rng.random(rows))
        if name == "w":
            causes, chances = (
                causes.groupby(table.id).transform("mean"),
                chances.groupby(table.id).transform("first"),
            )
        odds = side * 1.5 * (causes - causes.mean()) / causes.std() - (0.6 if len(case.lost) == 1 else 1.5)
        table[name] = table[name].mask(chances < special.expit(odds))
    return table


def coverage(case, samples, rows=300, seed=0, m=10, use_formula=True):
    """The share of intervals that cover, and the mean error and half width relative to the truth."""
    truth = estimate(case, pd.DataFrame(case.simulate(np.random.default_rng(0), 1_000_000)))[0]
    options = {"formula": case.formula} if case.formula and use_formula else {}
    found = []
    for k, rng in enumerate(np.random.default_rng(seed).spawn(samples)):
        with warnings.catch_warnings(action="ignore", category=lmm.AnalysisWarning):
            tables = lmm.impute(with_gaps(case, rng, rows, (-1) ** k), m, seed + k, **options)
        found.append(pooled_interval(case, tables))
    centres, halves = np.transpose(found)
    return np.mean(np.abs(centres - truth) < halves), centres.mean() / truth - 1, np.median(halves) / truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="words in the names of the cases to run")
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-formula", action="store_true")
    given = parser.parse_args()
    for name, case in CASES.items():
        if any(word in name for word in given.cases or [""]):
            start = time.process_time()
            covered, bias, half = coverage(
                case, given.samples, given.rows, given.seed, 10, not given.no_formula
            )
            seconds = (time.process_time() - start) / given.samples
            found = f"covers {covered:5.1%}  bias {bias:+4.0%}  half width {half:4.0%}"
            print(f"{name:38} {found}  {seconds:.2f} s", flush=True)
