"""Each term's direction and size in the data's units, as sentences and as a table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from ... import apa
from ...bayes_factors.parsing import term_labels
from ...model.structure import Structure
from ...posterior.draws import Posterior
from ...posterior.intervals import describe_draws
from ...posterior.one_response import one_response
from ...posterior.term_effects import TermEffect, find_effects
from ..tables import Table
from .intervals import Estimate
from .naming import capitalised, join_clauses, name_population

type Effects = Mapping[str, Sequence[TermEffect]]  # by the names that test the terms

_MOST_TERMS = 16
_MOST_IN_TEXT = 6  # differences of one term; the table has all
_TYPICAL = "with random effects at zero"


def effects_of_terms(posterior: Posterior) -> Effects:
    """Terms that read the same columns, as x and I(x^2) do, share one curve, which the first of them gets."""
    if "term effects" in posterior.cache:
        return posterior.cache["term effects"]
    structure, found, seen = posterior.structure, {}, set()
    for key, (formula, label) in term_labels(posterior).items():
        read = structure.design.term_variables(structure.formula_of(formula))
        columns = read.get(label, ())
        # Beside a person's mean of x, as in ave(x, id), a change of x alone is neither term's effect.
        groups = {x.name for x in structure.groupings}
        mixed = {name for names in read.values() if groups & set(names) for name in names}
        if columns and not mixed & set(columns) and (formula, frozenset(columns)) not in seen:
            seen.add((formula, frozenset(columns)))
            if len(seen) <= _MOST_TERMS:
                found[key] = find_effects(*_own_view(posterior, formula), columns)
    posterior.cache["term effects"] = found = {key: own for key, own in found.items() if own}
    return found


def _own_view(posterior: Posterior, formula: str) -> tuple[Posterior, str]:
    """The response to which a formula belongs, and the formula's name there."""
    for name, part in posterior.structure.parts.items():
        for own, joint in {"mu": name, **part.names}.items():
            if joint == formula:
                return one_response(posterior, name), own
    return posterior, formula


def describe_averaging(structure: Structure, effects: Effects) -> list[str]:
    """What the estimated means are means of."""
    every = [effect for own in effects.values() for effect in own]
    if not every:
        return []
    how = []
    variables = {
        x: own
        for name in structure.design.formulas.parameters
        for x, own in structure.design.variables(name).items()
    }
    if len(variables) > 1:
        how.append(
            "weigh the levels of other predictors equally, or hold them at their means if they are continuous"
        )
    if structure.groupings and not all(effect.is_typical for effect in every):
        unless = ", unless stated otherwise," * any(effect.is_typical for effect in every)
        how.append(f"are{unless} averages over {name_population(structure)}")
    return [f"Estimated means {join_clauses(how)}."] if how else []


def describe_effect(effect: TermEffect, level: float) -> tuple[str, list[Estimate]]:
    """Give a sentence, and the differences that it reports."""
    differences = {
        label: [Estimate.of_draws(own, level, effect.measure.is_proportion) for own in draws.T]
        for label, draws in effect.differences.items()
    }
    reported = [estimate for own in differences.values() for estimate in own]
    if effect.strata == [""]:
        sentence = _main_effect(effect, differences, level)
    elif len(reported) > _MOST_IN_TEXT:
        return "", []
    else:
        sentence = _simple_effects(effect, differences)
        if len(reported) == len(effect.strata) == 2:
            draws = next(iter(effect.differences.values()))
            reported.append(Estimate.of_draws(np.diff(draws)[:, 0], level, effect.measure.is_proportion))
            sentence += f"; the difference between them (second minus first) was {reported[-1]}"
    return f"{capitalised(f'{_TYPICAL}, {sentence}' if effect.is_typical else sentence)}.", reported


def _main_effect(effect: TermEffect, differences: Mapping[str, list[Estimate]], level: float) -> str:
    name, subject = effect.variable.name, f"the estimated {effect.measure.noun}"
    means = [Estimate.of_draws(own, level, effect.measure.is_proportion) for own in effect.means[:, 0].T]
    places = [f"{'at' if effect.is_numeric else 'for'} {name} = {label}" for label in effect.labels]
    label, (difference,) = next(iter(differences.items()))
    if effect.is_straight:
        first, last = (f"{means[k].point} {places[k]}" for k in (0, -1))
        course = f"was {first} and {last}"
        if difference.sign:
            course = f"{'rose' if difference.sign > 0 else 'fell'} with {name}, from {first} to {last}"
        return f"{subject} {course}; the slope {label} was {difference}"
    each = [f"{mean.point} {place}" for mean, place in zip(means, places, strict=True)]
    if effect.is_numeric:
        return f"{subject} was {apa.join_words(each)}; the change {label} was {difference}"
    prefix = f"{name}: " * (not label[:1].isalpha())  # "1 minus 0" alone would read as a sum
    if len(means) > 2:
        listed = join_clauses(f"{own[0]} ({prefix}{label})" for label, own in differences.items())
        return f"{subject} was {apa.join_words(each)}. The differences were {listed}"
    comparison = " and ".join(each)
    if difference.sign:
        side = "higher" if difference.sign > 0 else "lower"
        comparison = f"{side} {places[1]} ({means[1].point}) than {places[0]} ({means[0].point})"
    return f"{subject} was {comparison}; the difference ({prefix}{label}) was {difference}"


def _simple_effects(effect: TermEffect, differences: Mapping[str, list[Estimate]]) -> str:
    def clause(label: str, estimates: list[Estimate]) -> str:
        each = (f"{x}, for {stratum}" for x, stratum in zip(estimates, effect.strata, strict=True))
        subject = f"in the estimated {effect.measure.noun}"
        if effect.is_numeric:
            return f"the change {subject} {label} was {join_clauses(each)}"
        return f"the difference {subject} ({effect.variable.name}: {label}) was {join_clauses(each)}"

    return ". ".join(capitalised(clause(*x)) if k else clause(*x) for k, x in enumerate(differences.items()))


def effect_tables(structure: Structure, effects: Effects, level: float) -> dict[str, Table]:
    frames = list(_frames(effects, level))
    if not frames:
        return {}
    data = pd.concat(frames, ignore_index=True)
    nouns = {effect.measure.noun for own in effects.values() for effect in own}
    is_typical = [effect.is_typical for own in effects.values() for effect in own]
    note = [
        f"Posterior means and SDs, with {apa.format_level(level)} equal-tailed credible intervals.",
        *describe_averaging(structure, effects),
    ]
    hidden = [
        "Term",
        *["Within"] * (not data["Within"].any()),
        *["Measure"] * (len(nouns) == 1 and not any(is_typical)),
    ]
    title = f"Effects on the {min(nouns)}" if len(nouns) == 1 else "Effects in the data's units"
    return {"effects": Table(data, title, " ".join(note), hidden=tuple(hidden))}


def _frames(effects: Effects, level: float) -> Iterator[pd.DataFrame]:
    for key, own in effects.items():
        for effect in own:
            measure = capitalised(effect.measure.noun) + f", {_TYPICAL}" * effect.is_typical
            for label, draws in effect.differences.items():
                words = capitalised(label) if effect.is_numeric else f"{effect.variable.name}: {label}"
                labels = {"Term": key, "Measure": measure, "Difference": words, "Within": effect.strata}
                yield pd.DataFrame(labels).join(describe_draws(draws, level).reset_index(drop=True))
