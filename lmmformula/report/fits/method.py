"""A fit's Method in APA style: the data, the model, the priors, the computation and the tests."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ... import apa
from ...designs.column_words import INTERCEPT, plain
from ...designs.columns import parse_exclusions
from ...designs.contrasts import Weights, contrast_matrix
from ...designs.values import Factor
from ...formula.terms import label
from ...model.groups import Grouping
from ...model.structure import Structure
from ...model.varying_slopes import all_terms, name_missing, needed_formula
from ...model.wording import describe_varying_column, name_formula, name_groups
from ...notes import for_paper
from ...posterior.draws import Posterior
from ...posterior.population_average import transformation
from ...posterior.summary import describe_additions, printed_links
from ...priors.distribution import truncated
from ...priors.matching import ResolvedPrior
from ..data_section import describe_range, name_software
from . import predictive_check
from .findings import Findings
from .naming import Names, has_interactions, join_clauses, join_some, name_model, name_rows, people_first
from .term_evidence import TermEvidence

_MOST_PRIORS = {True: 12, False: 48}  # parameters with defaults, and with the user's; more belong in a table
_CENTRED = "The default priors of SDs and correlations applied to the effects of centred predictors."
_CODINGS = {"sum": "sum", "helmert": "Helmert", "poly": "polynomial", "equal_prior": "orthonormal"}
_CODINGS |= {"sdif": "successive-difference"}


def write_method(findings: Findings) -> list[list[str]]:
    """Give the sentences of each paragraph."""
    posterior, names = findings.posterior, findings.names
    libraries = [
        *["PyMC"] * (posterior.requested.backend == "pymc"),
        *["nutpie", "PyTensor", "Numba"] * (posterior.settings.backend != "integrated"),
    ]
    return [
        [
            *describe_rows(posterior),
            *_describe_model(posterior),
            *describe_additions(posterior.specification),
        ],
        [
            *_describe_priors(posterior.specification.priors, names),
            *[_CENTRED] * bool(posterior.structure.bases),
        ],
        [
            *_describe_sampling(posterior, names),
            *predictive_check.describe_method(findings.checks),
            name_software(*libraries, "NumPy", "SciPy"),
        ],
        list(_describe_tests(findings.evidence, findings.structure)),
    ]


def describe_rows(posterior: Posterior) -> Iterator[str]:
    """Say which rows were left out and why, and how the rest are grouped."""
    structure = posterior.structure
    design, rows = structure.design, name_rows(structure)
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
            f"Of {total:,} {rows}, {lost:,} ({lost / total:.1%}) {'was' if lost == 1 else 'were'} "
            f"left out{order} {apa.join_words(reasons)}."
        )
    yield from design.notes
    groups = []
    for grouping in people_first(structure):
        counts = np.bincount(grouping.codes)
        each = f" ({describe_range(counts.min(), counts.max())} each)" * (not grouping.is_multiple)
        groups.append(f"{len(grouping.levels):,} {name_groups(structure, grouping)}{each}")
    outcome, totals = structure.outcome, ""
    if outcome.sets is not None:
        totals = f" (the alternatives of {len(outcome.sets):,} choice sets)"
    elif rows == "rows":
        totals = f" ({np.nansum(outcome.columns['trials']):,.0f} trials in all)"
    origins = f" from {apa.join_words(groups)}" if groups else ""
    yield f"We analysed {design.matrices.rows:,} {rows}{totals}{origins}."


def _describe_model(posterior: Posterior) -> Iterator[str]:
    structure = posterior.structure
    texts = structure.design.formulas.texts
    formulas = f"formula{'s' * (len(texts) > 1)} {'; '.join(texts)}"
    yield f"We fitted a {name_model(structure)} with the {formulas}."
    if structure.parts:
        families = (f"{x.structure.family.printed_name} for {name}" for name, x in structure.parts.items())
        kind = "correlated" if structure.outcome.correlation_matrix else "independent"
        yield f"The families were {apa.join_words(families)}, with {kind} residuals."
    yield from _describe_formulas(structure)
    yield from dict.fromkeys(_describe_factors(structure))
    for grouping in people_first(structure):
        yield _describe_random_effects(structure, grouping)
    yield from for_paper(structure.outcome.notes)
    if slopes := needed_formula(posterior.specification, all_terms(structure))[1]:
        yield f"The model lacked {name_missing(slopes)}, so its credible intervals may be too narrow."


def _describe_formulas(structure: Structure) -> Iterator[str]:
    """What each predicts, and through which link."""
    formulas, links = structure.design.formulas, printed_links(structure)
    curve, meaning = links.pop("curve", ""), structure.family.meaning
    if "mu" in links and meaning:
        transformed = f" of {plain(call.text)}" if (call := transformation(structure)) else ""
        yield f"The {'first ' * (len(formulas.texts) > 1)}formula predicted {meaning}{transformed}."
    others = [name for name in links if name in formulas.parameters and name not in structure.outcomes]
    if others:
        named = apa.join_words(_with_symbol(name_formula(structure, x), x) for x in others)
        yield f"{'Further formulas' if others[1:] else 'A further formula'} predicted {named}."
    shared: dict[str, list[str]] = {curve: [""]} if curve else {}
    for name, link in links.items():
        if link != "identity":
            shared.setdefault(link, []).append(name_formula(structure, structure.formula_of(name)))
    if list(map(set, shared.values())) == [{""}]:
        yield f"The model had a {min(shared)} link."
    elif shared:
        each = (
            f"{link} for {apa.join_words(dict.fromkeys(x or 'the first formula' for x in own))}"
            for link, own in shared.items()
        )
        yield f"The link was {join_clauses(each)}."


def _with_symbol(words: str, symbol: str) -> str:
    """The symbol stands on the left of the formula that the text has just given."""
    return words if symbol in words.split() else f"{words} ({symbol})"


def _describe_random_effects(structure: Structure, grouping: Grouping) -> str:
    """In lme4's words. Formulas that have the same random effects are named together."""
    columns: dict[str, dict[str, None]] = {}
    for effect in grouping.effects:
        columns.setdefault(effect.parameter, {})[describe_varying_column(structure, grouping, effect)] = None
    shared: dict[str, list[str]] = {}
    for parameter, own in columns.items():
        slopes = [column for column in own if column != INTERCEPT]
        kinds = ["random intercepts"] * (INTERCEPT in own)
        kinds += [f"random slopes for {join_some(slopes)}"] if slopes else []
        shared.setdefault(" and ".join(kinds), []).append(name_formula(structure, parameter))
    meaning = structure.family.meaning or "the first formula"
    clauses = [
        kinds + f" in {' and in '.join(x or meaning for x in own)}" * (list(columns) != ["mu"])
        for kinds, own in shared.items()
    ]
    count, pairs = len(grouping.effects), len(grouping.correlated_pairs)
    how = "correlated" if pairs == math.comb(count, 2) else "partly correlated" if pairs else "uncorrelated"
    return (
        f"The {name_groups(structure, grouping)} had {', and '.join(clauses)}, which were normally "
        f"distributed{f' and {how}' * (count > 1)}."
    )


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
            yield f"The levels of {plain(node.text)} were {join_some(value.levels)}{how}."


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


def _describe_priors(priors: Mapping[str, ResolvedPrior], names: Names) -> Iterator[str]:
    for is_default, most in sorted(_MOST_PRIORS.items()):
        shared: dict[str, list[str]] = {}
        own = {name: row for name, row in priors.items() if row.is_default == is_default}
        for name, row in own.items():
            shared.setdefault(describe_prior(row), []).append(names.in_sentence(name))
        opening = (
            "Default priors, weakly informative and scaled to the data,"
            if is_default
            else "The priors that we set"
        )
        if len(own) > most:
            kinds = dict.fromkeys(str(row.distribution).partition("(")[0] for row in own.values())
            yield f"{opening} were {apa.join_words(kinds)} distributions, which the table of priors lists."
        elif shared:
            each = (f"{prior} for {join_some(named)}" for prior, named in shared.items())
            yield f"{opening} were {join_clauses(each)}."
    yield "Priors are written in Stan's notation."
    if any(row.parameter.class_ == "Intercept" for row in priors.values()):
        yield "An intercept's prior applied at the mean of the predictors."


def _describe_sampling(posterior: Posterior, names: Names) -> Iterator[str]:
    settings = posterior.settings
    thinned = f", thinned by {settings.thin}," if settings.thin > 1 else ""
    target = apa.format_number(settings.target_accept, 2 + (settings.target_accept > 0.99), bounded=True)
    chains = f"{settings.chains} chain{'s' * (settings.chains > 1)} of {settings.draws:,} draws{thinned}"
    if settings.backend == "integrated":
        yield (
            f"With the {'fixed and random effects' if posterior.structure.groupings else 'coefficients'} "
            "integrated out or drawn from their conditional "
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
    yield from map(names.in_words, posterior.convergence.notes)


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


def _describe_tests(evidence: TermEvidence, structure: Structure) -> Iterator[str]:
    if not evidence.tests:
        return
    yield (
        "Each Bayes factor compared the model with a null model that lacked only the tested effect, and kept "
        "every other term and prior. The tests were two-sided."
    )
    if has_interactions(structure):
        yield (
            "Effects were tested on the scale of the coefficients, averaged over the other factors and at "
            "the mean of any continuous predictors."
        )
    yield from (*evidence.priors, *for_paper(evidence.notes))
    methods = dict.fromkeys(test.method for test in evidence.tests.values())
    error = max(test.log_bf10_se for test in evidence.tests.values())
    precision = f"at most {error:.1%}" if error >= apa.VISIBLE_ERROR else "under 0.1%"
    yield f"Bayes factors were computed {join_clauses(f'by {method}' for method in methods)}."
    yield f"Their Monte Carlo errors were {precision}."
    yield "The labels for the strength of evidence are those of Lee and Wagenmakers (2013)."
