"""A fit's Method and Results in APA style. Every statement is read from the fit."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...bayes_factors.result import BayesFactor
from ...designs.columns import parse_exclusions
from ...designs.contrasts import Weights, contrast_matrix
from ...designs.values import Factor
from ...formula.terms import label
from ...model.structure import Structure
from ...model.term import ReportedParameter
from ...posterior.draws import Posterior
from ...posterior.summary import Summary, describe_additions, printed_links
from ...priors.distribution import truncated
from ...priors.matching import ResolvedPrior
from ..data_section import describe_range, name_software
from ..tables import decimals_of, format_estimate
from .term_evidence import TermEvidence

_MOST_ESTIMATES = 24  # of one kind; more belong in a table
_MOST_NAMES = 12
_FAMILIES = {
    "gaussian": "Gaussian",
    "exgaussian": "ex-Gaussian",
    "exgaussian_location": "ex-Gaussian",
    "bernoulli": "Bernoulli",
    "poisson": "Poisson",
    "wiener": "Wiener diffusion",
    "student": "Student t",
    "negbinomial": "negative binomial",
    "weibull": "Weibull",
}
_CENTRED = "The default priors of SDs and correlations applied to the effects of centred predictors."
_CODINGS = {"sum": "sum", "helmert": "Helmert", "poly": "polynomial", "equal_prior": "orthonormal"}
_CODINGS |= {"sdif": "successive-difference"}


def write_text(posterior: Posterior, summary: Summary, evidence: TermEvidence) -> dict[str, list[str]]:
    """Give the paragraphs under each heading."""
    method = [
        [
            *describe_rows(posterior),
            *_describe_model(posterior.structure),
            *describe_additions(posterior.specification),
        ],
        [
            *_describe_priors(posterior.specification.priors),
            *[_CENTRED] * bool(posterior.structure.bases),
        ],
        [
            *_describe_sampling(posterior),
            name_software(
                *["PyMC"] * (posterior.requested.backend == "pymc"),
                *["nutpie", "PyTensor", "Numba"] * (posterior.settings.backend != "integrated"),
                "NumPy",
                "SciPy",
            ),
        ],
        _describe_tests(evidence),
    ]
    results = [_describe_estimates(posterior, summary), _describe_evidence(posterior, evidence)]
    return {
        heading: [paragraph for sentences in paragraphs if (paragraph := " ".join(sentences))]
        for heading, paragraphs in (("Method", method), ("Results", results))
    }


def describe_rows(posterior: Posterior) -> Iterator[str]:
    """Say which rows were left out and why, and how the rest are grouped."""
    structure = posterior.structure
    design = structure.design
    conditions = parse_exclusions(posterior.specification.request.exclude)
    if design.removed:
        reasons = []
        for reason, count in design.removed.items():
            rule = conditions[reason].text if reason in conditions else ""
            why = (
                f"by the rule {rule}"
                if rule == reason.strip()
                else f"for {reason}" + f" ({rule})" * bool(rule)
            )
            reasons.append(f"{count:,} {why}")
        total, lost = len(design.source), sum(design.removed.values())
        order = ", in this order:" if len(reasons) > 1 else ""
        if len(reasons) == 1:
            reasons = [reasons[0].partition(" ")[2]]
        yield (
            f"Of {total:,} rows, {lost:,} ({lost / total:.1%}) {'was' if lost == 1 else 'were'} "
            f"left out{order} {apa.join_words(reasons)}."
        )
    yield from design.notes
    groups = []
    for grouping in structure.groupings:
        counts = np.bincount(grouping.codes)
        each = describe_range(counts.min(), counts.max())
        groups.append(f"{len(grouping.levels):,} levels of {grouping.name} ({each} rows each)")
    origins = f", from {apa.join_words(groups)}" if groups else ""
    yield f"The analysis used {design.matrices.rows:,} rows{origins}."


def name_model(structure: Structure) -> str:
    family = _FAMILIES.get(structure.family.name, structure.family.name.replace("_", " "))
    family = "multivariate" if structure.parts else family
    return f"Bayesian {'multilevel ' * bool(structure.groupings)}{family} model"


def _describe_model(structure: Structure) -> Iterator[str]:
    texts = structure.design.formulas.texts
    formulas = f"formula{'s' * (len(texts) > 1)} {'; '.join(texts)}"
    yield f"We fitted a {name_model(structure)} with the {formulas}."
    if structure.parts:
        families = (f"{x.structure.family.name} for {name}" for name, x in structure.parts.items())
        kind = "correlated" if structure.outcome.correlation_matrix else "independent"
        yield f"The families were {apa.join_words(families)}, with {kind} residuals."
    links = printed_links(structure)
    if "mu" in links and structure.family.meaning:
        yield f"The {'first ' * (len(texts) > 1)}formula predicted {structure.family.meaning} (mu)."
    if "curve" in links:
        yield f"The curve had the {links.pop('curve')} link."
    if linked := [f"{link} for {name}" for name, link in links.items() if link != "identity"]:
        yield f"The link was {apa.join_words(linked)}; coefficients are on the scale of their link."
    yield from dict.fromkeys(_describe_factors(structure))
    for grouping in structure.groupings:
        count, pairs = len(grouping.effects), len(grouping.correlated_pairs)
        how = (
            "correlated "
            if pairs == math.comb(count, 2)
            else "partly correlated "
            if pairs
            else "independent "
        )
        effects = f"coefficient{'s' * (count > 1)} {_some(effect.name for effect in grouping.effects)}"
        yield f"The {effects} varied by {grouping.name}, with {how * (count > 1)}normal deviations."
    yield from structure.outcome.notes


def _describe_factors(structure: Structure) -> Iterator[str]:
    design = structure.design
    for parameter, terms in design.encoder.layout.terms.items():
        columns = design.matrices.predictors[parameter].terms
        for node, value in design.encoder.values(terms).items():
            if not isinstance(value, Factor) or value.contrast is None:
                continue
            coding, base = value.contrast
            count = len(columns.get(label((node,)), ()))
            if count == len(value.levels):
                how = ", with a coefficient each"
            elif not count:
                how = ""
            elif isinstance(coding, Weights):
                matrix, suffixes = contrast_matrix(coding, value.levels)
                weights = (", ".join(f"{x:.3g}" for x in own) for own in matrix.T)
                listed = map("{} ({})".format, suffixes, weights)
                how = f", coded by the contrast{'s' * (count > 1)} {apa.join_words(listed)}"
            elif coding in _CODINGS:
                how = f", with {_CODINGS[coding]} contrasts"
            else:
                how = f", with {base or value.levels[-1 if coding == 'sas' else 0]} as the reference"
            yield f"The levels of {node.text} were {_some(value.levels)}{how}."


def describe_prior(row: ResolvedPrior) -> str:
    """Spell a prior as Stan does, with any bounds that cut it short."""
    prior = row.distribution
    if prior.fixed is not None:
        return f"the fixed value {prior.fixed:.12g}"
    low, high = (f"{end:.6g}" if math.isfinite(end) else "" for end in (prior.lower, prior.upper))
    if row.parameter.joint or prior == truncated(prior.spelling):
        return str(prior)
    return f"{prior} " + (
        f"between {low} and {high}" if low and high else f"above {low}" if low else f"below {high}"
    )


def _describe_priors(priors: Mapping[str, ResolvedPrior]) -> Iterator[str]:
    for is_default in (False, True):
        shared: dict[str, list[str]] = {}
        for name, row in priors.items():
            if row.is_default == is_default:
                shared.setdefault(describe_prior(row), []).append(name)
        parts = [f"{prior} for {_some(names)}" for prior, names in shared.items()]
        if len(parts) > 2 * _MOST_ESTIMATES:
            parts[2 * _MOST_ESTIMATES :] = ["and others that the table of priors lists"]
        if parts:
            opening = "Default priors, scaled to the data, were" if is_default else "We set these priors:"
            yield f"{opening} {'; '.join(parts)}."
    if any(row.parameter.class_ == "Intercept" for row in priors.values()):
        yield "An intercept's prior applied at the mean of the predictors."


def _describe_sampling(posterior: Posterior) -> Iterator[str]:
    settings = posterior.settings
    thinned = f", thinned by {settings.thin}," if settings.thin > 1 else ""
    target = apa.format_number(settings.target_accept, 2 + (settings.target_accept > 0.99), bounded=True)
    chains = f"{settings.chains} chain{'s' * (settings.chains > 1)} of {settings.draws:,} draws{thinned}"
    if settings.backend == "integrated":
        yield (
            "With the group effects and coefficients integrated out or drawn from their conditional "
            f"distribution, an independence Metropolis-Hastings sampler ran {chains.rstrip(',')} (seed "
            f"{settings.seed})."
        )
    elif settings.backend == "slices":
        yield (
            "Since the No-U-Turn sampler did not converge, slice sampling with Hamiltonian steps ran "
            f"{chains.rstrip(',')} from where it had stopped (seed {settings.seed})."
        )
    else:
        yield (
            f"The No-U-Turn sampler ran {chains} after {settings.warmup:,} warm-up draws "
            f"(target acceptance rate {target}, seed {settings.seed})."
        )
    verdict = "converged" if posterior.convergence.converged else "did not converge"
    yield f"The chains {verdict}: {describe_diagnostics(posterior)}"
    if posterior.convergence.harmless and posterior.convergence.divergences:
        yield "Runs with larger and smaller steps gave the same estimates and intervals."
    yield from posterior.convergence.notes


def describe_diagnostics(posterior: Posterior) -> str:
    """End a sentence with the worst diagnostics."""
    verdict = posterior.convergence
    rhat = verdict.table["rhat"].max()
    bulk, tail = verdict.table[["ess_bulk", "ess_tail"]].min()
    where = " in the worst imputed table" * bool(posterior.specification.completed)
    return (
        f"R-hat was at most {rhat:.3f}, the effective sample size was at least {bulk:,.0f} in the bulk and "
        f"{tail:,.0f} in the tails, and {verdict.divergences or 'none'} of {verdict.draws:,} draws "
        f"diverged{where}."
    )


def _describe_tests(evidence: TermEvidence) -> Iterator[str]:
    if not evidence.tests:
        return
    yield "Each Bayes factor's null model lacked only the tested effect, and kept every other term and prior."
    yield from evidence.priors
    methods = dict.fromkeys(test.method for test in evidence.tests.values())
    yield f"The method was {' or '.join(methods)}."
    if (error := max(test.log_bf10_se for test in evidence.tests.values())) >= apa.VISIBLE_ERROR:
        yield f"Monte Carlo errors of the Bayes factors were at most {error:.1%}."


def _describe_estimates(posterior: Posterior, summary: Summary) -> Iterator[str]:
    if not posterior.convergence.converged:
        yield "The chains did not converge, so these estimates should not be relied on."
    percent = apa.format_level(summary.level)
    yield f"We report posterior means with {percent} equal-tailed credible intervals (CrI)."
    rows: dict[Any, Any] = summary.to_frame().to_dict("index")
    for section in sorted(summary.sections, key=lambda x: x.title != "Regression Coefficients"):
        found = [
            f"{text}{_estimate(rows[name], summary.level, posterior.structure.parameters.get(name))}"
            for name, text in list(section.labels.items())[:_MOST_ESTIMATES]
        ]
        if rest := len(section.labels) - len(found):
            found.append(f"and {rest:,} more that the table of estimates lists")
        group = section.subtitle.removeprefix("~").rpartition(" (")[0]
        subject = f"Across levels of {group}, the estimates" if group else f"The {_subject(section.title)}"
        yield f"{subject} were: {'; '.join(found)}."


def _subject(title: str) -> str:
    return title.lower().replace("regression", "population").replace(",", "")


def _estimate(row: Mapping[str, float], level: float, parameter: ReportedParameter | None) -> str:
    decimals = decimals_of(row)
    value, lower, upper = (
        apa.format_number(row[end], decimals, bounded=True)
        if parameter and parameter.class_ == "cor"
        else format_estimate(row[end], decimals)
        for end in ("estimate", "lower", "upper")
    )
    if row["lower"] == row["upper"]:
        return f", fixed at {value}"
    symbol = ", b" * bool(parameter and parameter.is_coefficient)
    return f"{symbol} = {value}, {apa.format_level(level)} CrI [{lower}, {upper}]"


def _describe_evidence(posterior: Posterior, evidence: TermEvidence) -> Iterator[str]:
    effects = {
        term: f"an effect of {text}" + f" on {parameter}" * (parameter != "mu")
        for term, (parameter, text) in term_labels(posterior).items()
    }
    findings = [
        f"{apa.grade_evidence(test.log_bf10)} evidence {'against' if test.log_bf10 < 0 else 'for'} "
        f"{effects.get(term, test.h1)} ({test.names[test.log_bf10 < 0]} = "
        f"{apa.format_bayes_factor(abs(test.log_bf10))}{_tested_effect(test)})"
        for term, test in evidence.tests.items()
    ]
    if findings:
        yield f"There was {apa.join_words(findings)}."
    yield from (*evidence.refusals, *evidence.notes)


def _tested_effect(test: BayesFactor) -> str:
    """Beside an interaction this is not the coefficient, and may not even have its sign."""
    return f"; {test.effect.removeprefix('the ')}: {test.describe_estimate()}" if test.find_estimate else ""


def _some(names: Iterable[str]) -> str:
    names = list(names)
    rest = [f"{len(names) - _MOST_NAMES:,} more"] if len(names) > _MOST_NAMES else []
    return apa.join_words([*names[:_MOST_NAMES], *rest])
