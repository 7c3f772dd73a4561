"""A fit's Results in APA style: the checks, each term's evidence and size, and then all the estimates."""

import math
from collections.abc import Iterator, Sequence

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...bayes_factors.result import BayesFactor
from ...designs.column_words import plain
from ...posterior.population_average import transformation
from ...posterior.summary import SummarySection, printed_links
from .descriptives import describe_observed
from .effects import describe_averaging, describe_effect
from .findings import Findings
from .intervals import Estimate
from .naming import capitalised, has_interactions, join_clauses
from .term_evidence import describe_robustness

_MOST_COEFFICIENTS, _MOST_OF_A_KIND, _MOST_CORRELATIONS = 24, 12, 3  # more belong in a table
_MOST_DERIVED = 4  # values in each condition, which the terms' paragraphs have already told


def write_results(findings: Findings) -> list[list[str]]:
    """Give the sentences of each paragraph."""
    return [
        list(_open(findings)),
        *_describe_terms(findings),
        *([follow_up.describe()] for follow_up in findings.follow_ups),
        *_describe_estimates(findings),
    ]


def _open(findings: Findings) -> Iterator[str]:
    posterior = findings.posterior
    if posterior.specification.request.ignores_responses:
        yield "The draws come from the priors alone, so these estimates say nothing about the data."
    if not posterior.convergence.converged:
        yield "The chains did not converge, so these estimates should not be relied on."
    yield from describe_observed(posterior)
    yield from (response.describe() for response in findings.checks)
    percent = apa.format_level(findings.level)
    yield f"We report posterior means with {percent} equal-tailed credible intervals (CrI)."
    yield from describe_averaging(findings.structure, findings.effects)


def _describe_terms(findings: Findings) -> Iterator[list[str]]:
    """A paragraph for each term of a response's first formula, and one for each further formula."""
    terms, evidence = term_labels(findings.posterior), findings.evidence
    paragraphs: dict[tuple[str, str], list[str]] = {}
    for key in dict.fromkeys([*terms, *evidence.tests]):
        formula = terms[key][0] if key in terms else ""
        sentences = paragraphs.setdefault((formula, key * (formula in findings.structure.outcomes)), [])
        described = [describe_effect(effect, findings.level) for effect in findings.effects.get(key, ())]
        if test := evidence.tests.get(key):
            sentences.append(_describe_test(findings.names.claim(key), test))
        sentences += [sentence for sentence, _ in described if sentence]
        if test and test.find_estimate and not _is_among(test, [x for _, own in described for x in own]):
            # Beside an interaction this is not the coefficient, and may not even have its sign.
            opening = "On the scale of the coefficients, the" if key in terms else "The"
            subject = "effect in the tested model" if test.notes[1:] else "tested effect"
            sentences.append(f"{opening} {subject} was {test.describe_estimate()}.")
    yield from paragraphs.values()
    yield evidence.refusals_in_paper


def _describe_test(claim: str, test: BayesFactor) -> str:
    is_against = test.log_bf10 < 0
    value = f"{test.names[is_against]} = {apa.format_bayes_factor(abs(test.log_bf10))}"
    numbers = "; ".join(filter(None, [value, describe_robustness(test)]))
    grade, side = apa.grade_evidence(test.log_bf10), "against" if is_against else "for"
    return f"There was {grade} evidence {side} {claim} ({numbers})."


def _is_among(test: BayesFactor, reported: Sequence[Estimate]) -> bool:
    value, lower, upper = test.estimate
    return any(math.isclose(x.value, value, abs_tol=1e-6 * (upper - lower)) for x in reported)


def _describe_estimates(findings: Findings) -> Iterator[list[str]]:
    """The fixed effects; then the random effects' spreads, and the other parameters by their sections."""
    structure, names = findings.structure, findings.names
    rows = [name for section in findings.summary.sections for name in section.labels]

    def estimate(name: str) -> Estimate:
        bounds = structure.parameters[name].bounds if name in structure.parameters else None
        return Estimate.of_draws(findings.posterior.flat(name), findings.level, bounds in ((-1, 1), (0, 1)))

    def listed(clauses: list[str], most: int) -> list[str]:
        rest = len(clauses) - most
        return clauses if rest <= 0 else [*clauses[:most], f"{rest:,} more are in the table of estimates"]

    if fixed := [f"{names.parameter(x)}, b = {estimate(x)}" for x in rows if structure.is_coefficient(x)]:
        opening = "The fixed effects were" if structure.groupings else "The coefficients were"
        listing = join_clauses(listed(fixed, _MOST_COEFFICIENTS))
        yield [f"{opening}: {listing}.", *describe_coefficients(findings)]
    sentences = []
    people = structure.participants.name if structure.participants else None

    def is_about_people(section: SummarySection) -> bool:
        return any(
            structure.parameters[x].group == people for x in section.labels if x in structure.parameters
        )

    for section in sorted(findings.summary.sections, key=is_about_people, reverse=True):
        own = [name for name in section.labels if not structure.is_coefficient(name)]
        correlations = [name for name in own if structure.class_of(name) == "cor"]
        are_many = len(correlations) > _MOST_CORRELATIONS
        if sum(name not in structure.parameters for name in own) > _MOST_DERIVED:
            own = [name for name in own if name in structure.parameters]
        clauses = [
            f"{names.in_sentence(x)} was {estimate(x)}" for x in own if not (are_many and x in correlations)
        ]
        sentences += [f"{capitalised(join_clauses(listed(clauses, _MOST_OF_A_KIND)))}."] if clauses else []
        if are_many:
            means = [findings.posterior.flat(name).mean() for name in correlations]
            least, most = (apa.format_number(x, bounded=True) for x in (min(means), max(means)))
            sentences.append(
                f"The {len(means)} correlations among these random effects ranged from {least} to {most}."
            )
    yield sentences


def describe_coefficients(findings: Findings) -> Iterator[str]:
    """How to read them."""
    structure = findings.structure
    links = {link for name, link in printed_links(structure).items() if name in structure.matrices.predictors}
    if structure.outcome.is_ordinal and links == {"identity"}:
        yield f"The coefficients are on the latent {structure.wiring.settings['curve']} scale."
    elif links == {"identity"} and (call := transformation(structure)):
        yield f"The coefficients are on the scale of {plain(call.text)}."
    elif (
        links == {"identity"}
        and structure.family.meaning not in ("", "the mean")
        and list(structure.matrices.predictors) == ["mu"]
    ):
        yield f"The coefficients are those of {structure.family.meaning}."
    elif links - {"identity"}:
        scale = f"the {min(links)} scale" if len(links) == 1 else "the scales of their links"
        yield f"The coefficients are on {scale}."
    if has_interactions(structure):
        yield (
            "A coefficient that is part of an interaction applies where the other predictors in that "
            "interaction are coded as zero."
        )
