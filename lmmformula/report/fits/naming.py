"""What the write-up of a fit calls its rows, terms and parameters."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...designs.column_words import name_term
from ...model.groups import Grouping
from ...model.response_scale import describe_response_scale
from ...model.structure import Structure
from ...model.wording import describe_parameters, in_formula, name_groups
from ...posterior.draws import Posterior

_MOST_NAMES = 12


class Names:
    """The terms and the family word their own parameters. This only looks them up."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._structure = posterior, posterior.structure
        self._terms = term_labels(posterior)

    @cached_property
    def _words(self) -> dict[str, str]:
        derived = describe_response_scale(self._structure, self._posterior.draws)
        return derived | describe_parameters(self._structure)

    def parameter(self, name: str) -> str:
        """A row of the summary or of the priors. One that the user added keeps its name."""
        return self._words.get(name, name)

    def in_sentence(self, name: str) -> str:
        words = self.parameter(name)
        return f"the coefficient of {words}" if self._begins_with_column(name) else f"the {words}"

    def in_table(self, name: str) -> str:
        words = self.parameter(name)
        return words if self._begins_with_column(name) or name not in self._words else capitalised(words)

    def _begins_with_column(self, name: str) -> bool:
        """Such a name is the user's, so its case is kept."""
        opening = re.match(r"[^ ]*", self.parameter(name))[0]  # type: ignore[index]
        is_ours = opening in ("intercept", "threshold", "effect", "linear")
        return self._structure.is_coefficient(name) and not is_ours

    def term(self, key: str) -> str:
        """Whatever `bayes_factor` took: a term, a parameter, or an expression, which stays as it is."""
        if key in self._terms:
            formula, label = self._terms[key]
            return in_formula(self._structure, formula, name_term(label), "on")
        return self._words.get(key, key)

    def subject(self, key: str) -> str:
        """`term`, with the article that a parameter needs in a sentence."""
        return self.in_sentence(key) if key in self._words and key not in self._terms else self.term(key)

    def claim(self, key: str) -> str:
        """What there is evidence for or against."""
        if key not in self._terms:
            if key in self._words:
                return f"a non-zero {self.in_sentence(key).removeprefix('the ')}"
            return f"a non-zero value of {key}"
        formula, label = self._terms[key]
        term = name_term(label)
        if " × " in term:
            return in_formula(self._structure, formula, f"the {term} interaction")
        return in_formula(self._structure, formula, f"an effect of {term}", "on")

    def in_prior(self, text: str) -> str:
        """Reword the parameter that is a test prior's unit, and any infinite bound."""
        text = re.sub(r"(?<=[-\[ ])inf(?=[,\]])", "∞", text)
        family = self._structure.family
        names = "|".join(re.escape(parameter.name) for parameter in family.parameters)
        return re.sub(
            rf"(?<=in units of )({names})\b", lambda found: f"the {family.word_for(found[0])}", text
        )

    def in_words(self, message: str) -> str:
        """Reword the parameters that one of the sampler's messages names."""
        names = sorted((name for name in self._words if "_" in name), key=len, reverse=True)
        if not names:
            return message
        pattern = rf"(?<![\w:])({'|'.join(map(re.escape, names))})(?![\w\[]|:\S)"
        return re.sub(pattern, lambda found: self.in_sentence(found[0]), message)


def name_model(structure: Structure) -> str:
    return f"Bayesian {'multilevel ' * bool(structure.groupings)}{structure.family.printed_name} model"


def name_rows(structure: Structure) -> str:
    """What one row of the data is, in the plural."""
    terms = structure.design.outcome.terms
    if structure.outcome.sets is not None or np.any(structure.outcome.columns.get("trials", 1) != 1):
        return "rows"
    return "trials" if {"dec", "stim"} & set(terms) else "observations"


def people_first(structure: Structure) -> list[Grouping]:
    return sorted(structure.groupings, key=lambda grouping: grouping is not structure.participants)


def name_population(structure: Structure) -> str:
    return f"the population of {apa.join_words(name_groups(structure, x) for x in people_first(structure))}"


def has_interactions(structure: Structure) -> bool:
    return any(len(term) > 1 for own in structure.design.encoder.layout.terms.values() for term in own.terms)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def join_some(names: Iterable[str]) -> str:
    names = list(names)
    rest = [f"{len(names) - _MOST_NAMES:,} more"] if len(names) > _MOST_NAMES else []
    return apa.join_words([*names[:_MOST_NAMES], *rest])


def join_clauses(clauses: Iterable[str]) -> str:
    """Join parts that have commas of their own."""
    *rest, last = clauses
    if len(rest) > 1:
        return f"{'; '.join(rest)}; and {last}"
    return f"{',' * (',' in ''.join(rest))} and ".join([*rest, last])
