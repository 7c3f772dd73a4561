"""An ANOVA's group terms, and the advice for those that it lacks."""

from dataclasses import replace

import numpy as np

from ...designs import Design, build_design
from ...designs.values import Factor, distinct_rows
from ...errors import DataError
from ...formula import Expression
from ...formula.terms import Bar, Term, Terms, label
from ...notes import with_paper_form
from .linear_model import GroupColumns
from .linear_terms import root_mean_square


def encode_groups(design: Design) -> list[GroupColumns]:
    """Split each bar into terms as BayesFactor has them: `(A | ID)` is `ID` and `A:ID`."""
    found: dict[tuple[frozenset[Expression], Term], GroupColumns] = {}
    for _, bar in design.encoder.layout.bars():
        codes, name = design.encoder.group(bar.group).codes, label(bar.group)
        if codes.max() + 1 == len(codes):
            raise DataError(
                f"'{name}' has one row for each level, so its variance cannot be told from the noise. "
                f"Leave out {bar.written.text}. For a wide table, use lmm.from_wide first."
            )
        values = design.encoder.values(bar.effects)
        is_factorial = {
            term: all(isinstance(values[node], Factor) for node in term) for term in bar.effects.terms
        }
        # As in lme4, `0 + A` has a column for each level, and so still covers each person's mean.
        if bar.effects.intercept or any(is_factorial.values()):
            found[frozenset(), bar.group] = GroupColumns(name, np.ones((len(codes), 1)), codes)
        for term, columns in _slope_columns(design, bar).items():
            scaled = columns if is_factorial[term] else columns / root_mean_square(columns)
            found[frozenset(term), bar.group] = GroupColumns(f"{label(term)}:{name}", scaled, codes)
    return list(found.values())


def _slope_columns(design: Design, bar: Bar) -> dict[Term, np.ndarray]:
    if not bar.effects.terms:
        return {}
    # With all its margins present, a term's columns are its own contrasts and nothing more.
    crossed = " + ".join(" * ".join(f"({node})" for node in term) for term in bar.effects.terms)
    slopes = build_design(f"{design.formulas.left.text} ~ {crossed}", design.table)
    predictor = slopes.equal_prior_matrix()
    matrix = predictor.matrix.values[predictor.matrix.index]
    return {
        term: matrix[:, predictor.terms[slopes.find_term("mu", label(term)) or ""]]
        for term in bar.effects.terms
    }


def advise_on_slopes(design: Design) -> str | None:
    """Say which within-person terms have no varying slope although the data could carry one."""
    terms = design.encoder.layout.terms["mu"]
    values = design.encoder.values(terms)
    codes = {node: value.codes for node, value in values.items() if isinstance(value, Factor)}
    bars, lacking = list(terms.bars), []
    for group in dict.fromkeys(bar.group for bar in terms.bars):
        if any(set(bar.group) < set(group) for bar in terms.bars):
            continue  # ID:A stands for a slope of ID
        people = design.encoder.group(group).codes
        within = {node for node in codes if _count_cells(people, codes[node]) > people.max() + 2}
        covered = {frozenset(term) for bar in terms.bars if bar.group == group for term in bar.effects.terms}
        covered |= {frozenset(bar.group) - set(group) for bar in terms.bars if set(bar.group) > set(group)}
        wanted = [
            term
            for term in terms.terms
            if within.issuperset(term)
            and frozenset(term) not in covered
            and _count_cells(people, *(codes[node] for node in term)) < len(people) - 1
        ]
        if wanted:
            place = next(place for place, bar in enumerate(bars) if bar.group == group)
            effects = Terms(
                bars[place].effects.intercept, tuple(sorted([*bars[place].effects.terms, *wanted], key=len))
            )
            bars[place] = replace(bars[place], effects=effects)
            lacking.append(f"{', '.join(map(label, wanted))} (within {label(group)})")
    if not lacking:
        return None
    advice = (
        f"There is no varying slope for {'; '.join(lacking)}, so the evidence is overstated if the effects "
        f"differ from one to the next. To allow for that, use: {design.formulas.left.text} ~ "
        f"{replace(terms, bars=tuple(bars))}"
    )
    in_paper = f"The models had no random slope for {'; '.join(lacking)}, which may overstate the evidence."
    return with_paper_form(advice, in_paper)


def _count_cells(*codes: np.ndarray) -> int:
    return len(distinct_rows(codes, len(codes[0]))[1])
