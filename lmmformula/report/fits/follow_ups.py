"""The marginal means, pairwise comparisons and planned contrasts that a fit's write-up is asked for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ... import apa
from ...bayes_factors.pairs import contrast_table, contrast_weights
from ...bayes_factors.prior_choice import TestOptions
from ...follow_ups import FollowUps
from ...model.structure import Structure
from ...notes import for_paper
from ...posterior.conditions import predictors_of
from ...posterior.draws import Posterior
from ...posterior.marginal_means import Margins, margins_table, reference_grid
from ...posterior.measures import estimated_measures, response_name, steady_margins
from ...posterior.one_response import one_response
from ...posterior.prediction import main_parameters
from ..tables import Table, with_labels
from .intervals import Estimate
from .naming import Names, capitalised, join_clauses, name_population

_MOST_IN_TEXT = 12  # rows of one table
_MOST_NOTES_IN_TEXT = 5


@dataclass(frozen=True)
class Request:
    method: str  # of `Fit`: "means" or "pairs"
    factors: tuple[str, ...]
    by: tuple[str, ...]
    resp: str | None
    formula: str  # that has the factors, in that response's own model
    contrasts: Any = None


@dataclass(frozen=True)
class FollowUp:
    request: Request
    keywords: dict[str, Any]  # with which the method of `Fit` gives this table
    frame: pd.DataFrame
    noun: str
    is_proportion: bool
    notes: Sequence[str]
    test_notes: Sequence[str]  # the null models, the priors and any refusals
    level: float

    @property
    def _subject(self) -> str:
        factors, by = (" × ".join(names) for names in (self.request.factors, self.request.by))
        within = f" within each level of {by}" * bool(by)
        if self.request.method == "means":
            return f"estimated {self.noun} by {factors}{within}"
        kind = "planned contrasts" if self.request.contrasts else "pairwise comparisons"
        return f"{kind} of {factors}{within}"

    def table(self) -> Table:
        """With the columns that `Fit.means` and `Fit.pairs` have."""
        data = with_labels(pd.DataFrame(self.frame))
        is_pairs = self.request.method == "pairs"
        opening = [f"Differences are in the {self.noun}."] * is_pairs
        interval = (
            f"Posterior means and SDs, with {apa.format_level(self.level)} equal-tailed credible intervals."
        )
        hidden = ["log_bf10", *(x for x in ("bf10", "log_bf10_se") if x in data and data[x].isna().all())]
        note = " ".join([*opening, interval, *self.notes, *self.test_notes])
        headings = {"contrast": "Contrast", "category": "Category"}
        return Table(data, capitalised(self._subject), note, headings, tuple(hidden))

    def describe(self) -> str:
        if len(self.frame) > _MOST_IN_TEXT:
            return f"A table gives the {self._subject}."
        if self.request.method == "means":
            each = (f"{self._estimate(row)}, for {self._name(key)}" for key, row in self.frame.iterrows())
            return f"The estimated {self.noun} was {join_clauses(each)}."
        clauses = (
            f"{self._estimate(row)}, for {self._name(key)}{_evidence(row)}"
            for key, row in self.frame.iterrows()
        )
        kind = "contrast" if self.request.contrasts else "difference"
        are_many = len(self.test_notes) > _MOST_NOTES_IN_TEXT
        tests = ["The note to the table gives each test's prior."] if are_many else self.test_notes
        result = f"In {self._subject}, the {kind} in the {self.noun} was {join_clauses(clauses)}."
        return " ".join([result, *self.notes, *tests])

    def _estimate(self, row: Any) -> Estimate:
        return Estimate.of_row(row, self.level, self.is_proportion)

    def _name(self, key: Any) -> str:
        labels = list(zip(self.frame.index.names, key if isinstance(key, tuple) else (key,), strict=True))
        place = len(self.request.by)
        if self.request.method == "means":
            return ", ".join(f"{name} = {label}" for name, label in labels)
        contrast = str(labels.pop(place)[1])
        within = ", ".join(f"{name} = {label}" for name, label in labels)
        return contrast + f" at {within}" * bool(within)


def _evidence(row: Any) -> str:
    log_bf10 = row.get("log_bf10", math.nan)
    if math.isnan(log_bf10):
        return ""
    name, side = ("BF₀₁", "against") if log_bf10 < 0 else ("BF₁₀", "for")
    value, grade = apa.format_bayes_factor(abs(log_bf10)), apa.grade_evidence(log_bf10)
    return f" ({name} = {value}, {grade} evidence {side} an effect)"


def read_requests(structure: Structure, asked: FollowUps) -> list[Request]:
    """Refuse an unknown factor or wrong weights. This needs no draws, so it can come before a fit."""
    found = []
    for method, entries in (("means", asked.means), ("pairs", asked.pairs)):
        for factors in entries:
            by = tuple(name for name in asked.by if name not in factors)
            contrasts = asked.contrasts if method == "pairs" else None
            for resp, own, formula in _formulas_with(structure, [*by, *factors]):
                parameters = main_parameters(own) if formula == "mu" else [formula]
                cells = reference_grid(own, parameters, factors, None, "equal").cells
                if method == "pairs":
                    contrast_weights(cells.to_frame(index=False), contrasts, 1, 1)
                found.append(Request(method, factors, by, resp, formula, contrasts))
    return found


def _formulas_with(structure: Structure, named: Sequence[str]) -> Iterator[tuple[str | None, Structure, str]]:
    """For each response that has all these predictors, the first formula that has them."""
    responses: dict[str | None, Structure] = {name: x.structure for name, x in structure.parts.items()}
    is_found = False
    for resp, own in (responses or {None: structure}).items():
        formulas = ["mu", *own.design.formulas.parameters]
        if formula := next((x for x in formulas if set(named) <= set(predictors_of(own, [x]))), None):
            is_found = True
            yield resp, own, formula
    if not is_found:
        own = next(iter(responses.values()), structure)
        reference_grid(own, main_parameters(own), named, None, "equal")  # it names the fault


def follow_up(posterior: Posterior, request: Request, level: float, has_tests: bool) -> FollowUp:
    """In the data's units, unless contrasts can be tested only on the scale of the coefficients."""
    key = ("follow-up", repr(request), level, has_tests)
    if key not in posterior.cache:
        own = one_response(posterior, request.resp)
        found = _on_scale(own, request, level, has_tests, "response")
        if has_tests and "bf10" in found.frame and found.frame["bf10"].isna().any():
            on_link = _on_scale(own, request, level, has_tests, "link")
            found = on_link if on_link.frame["bf10"].count() > found.frame["bf10"].count() else found
        posterior.cache[key] = found
    return posterior.cache[key]


def _on_scale(posterior: Posterior, request: Request, level: float, has_tests: bool, scale: str) -> FollowUp:
    structure, parameters, named = posterior.structure, posterior.parameters, [*request.by, *request.factors]
    measures = estimated_measures(parameters, request.formula)
    dpar = None if request.formula == "mu" else request.formula
    has_categories = bool(structure.outcome.labels) and structure.outcome.sets is None and not measures
    keywords: dict[str, Any] = {"by": list(request.by) or None, "resp": request.resp}
    if scale == "response" and (measures or has_categories):
        dpar = measures[0].dpar if measures else dpar
        margins = steady_margins(parameters, named, dpar)
        is_scalar = margins.draws.ndim == 2
        noun = measures[0].noun if is_scalar else f"share of each category of {response_name(structure)}"
        is_proportion = not is_scalar or measures[0].is_proportion
        keywords |= {
            "dpar": dpar,
            "scale": "response",
            "groups": False if margins.is_for_typical_group else None,
        }
    else:
        margins, is_proportion = Margins(parameters, named, dpar=dpar), False
        noun = _name_on_link(structure, request.formula)
        keywords |= {"dpar": dpar}
    notes, tested = [_describe_margins(structure, margins)], []
    if request.method == "means":
        frame = margins_table(margins, level, summary=True)
    else:
        tests = TestOptions() if has_tests else None
        frame = contrast_table(
            posterior,
            margins,
            len(request.factors),
            request.contrasts,
            level=level,
            summary=True,
            tests=tests,
        )
        whole = posterior.whole[0] if posterior.whole else posterior
        *remarks, _ = frame.attrs["notes"]  # the last says what the intervals are
        tested = list(map(Names(whole).in_prior, for_paper(remarks)))
        notes.append(_describe_weights(request, margins))
        if has_tests and frame["bf10"].count() > 1:
            notes.append("The Bayes factors are not corrected for multiple comparisons.")
        keywords |= {"contrasts": request.contrasts, "bayes_factors": None if has_tests else False}
    keywords = {name: value for name, value in keywords.items() if value is not None}
    return FollowUp(request, keywords, frame, noun, is_proportion, [x for x in notes if x], tested, level)


def _name_on_link(structure: Structure, formula: str) -> str:
    link = structure.wiring.links.get(formula, "identity")
    words = structure.family.word_for(formula)
    if formula == "mu" and not structure.family.meaning:
        words = f"linear predictor of {response_name(structure)}"
    return words + f" (on the {link} scale)" * (link != "identity")


def _describe_margins(structure: Structure, margins: Margins) -> str:
    grid, how = margins.grid, []
    if grid.averaged:
        how.append(f"averaged over {apa.join_words(x.name for x in grid.averaged)} with equal weights")
    if grid.held:
        how.append(
            "taken at " + apa.join_words(f"{x.name} = {x.label(own[0])}" for x, own in grid.held.items())
        )
    if margins.is_over_groups:
        how.append(f"{'averaged ' * (len(how) != 1 or not grid.averaged)}over {name_population(structure)}")
    how += ["taken with random effects at zero"] * margins.is_for_typical_group
    sentences = [f"The means are {join_clauses(how)}."] if how else []
    if not np.all(grid.occurs):
        sentences.append("Combinations without data are left out, of averages too.")
    return " ".join(sentences)


def _describe_weights(request: Request, margins: Margins) -> str:
    if not request.contrasts:
        return ""
    cells = margins.grid.cells.to_frame(index=False).iloc[:, len(request.by) :].drop_duplicates()
    levels = apa.join_words(" ".join(map(str, row)) for row in cells.itertuples(index=False))
    each = (
        f"({', '.join(f'{float(x):g}' for x in own)}) for {label}" for label, own in request.contrasts.items()
    )
    return f"The weights of {levels} were {apa.join_words(each)}."


def follow_up_tables(found: Sequence[FollowUp]) -> dict[str, Table]:
    """Named as in means_condition and pairs_condition_hand."""
    return {
        "_".join([x.request.method, *x.request.factors, *filter(None, [x.request.resp])]): x.table()
        for x in found
    }
