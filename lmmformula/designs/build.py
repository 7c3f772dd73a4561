"""Formulas and a table become a `Design`: columns are found, rows chosen and matrices built."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import DataError, list_some, name_rows
from ..formula import Call, Expression, Formulas, Name, parse_formulas
from ..formula.terms import INTERCEPT, Term, Terms, expand, label
from .collation import collation_key
from .columns import Exclude, describe_undecided, parse_exclusions, refuse_undefined, rows_not_excluded
from .contrasts import ContrastChoice, read_codings
from .design import Design
from .encoding import Encoder, Layout, refuse_repeated_effects
from .frames import Columns, Frame
from .group_options import Covariances, read_covariances
from .response_side import Part, encode_response, parts_of, rows_that_need
from .special_calls import check_special, is_special, kind_of
from .values import Factor, Mask, Value

MISSING_VALUES = "missing values"
REST_OF_SETS = "the rest of their sets"


def build_design(
    formula: str | Sequence[str] | Formulas,
    table: pd.DataFrame,
    *,
    contrasts: ContrastChoice = None,
    exclude: Exclude = None,
    like: Design | None = None,
    keep: str | None = None,
    data2: Covariances = None,
    only: Mask | None = None,
) -> Design:
    """Apply the exclusions, drop the rows that lack a value, and build every matrix.

    Another version of the same table, such as a second imputation, is encoded `like` the first. The
    column `keep` stays in the design's source though nothing reads it. Rows outside `only` are dropped.
    """
    formulas = formula if isinstance(formula, Formulas) else parse_formulas(formula)
    conditions = parse_exclusions(exclude)
    columns = Columns(table)
    response = [part.node for own in _of_each_response(formulas) for part in parts_of(own)]
    layout = _lay_out(formulas, columns, columns.read_by(response), contrasts)
    layout = replace(
        layout, covariances=read_covariances(data2), measurement_errors=formulas.measurement_errors
    )
    further = [
        x for call in filter(is_special, layout.variables()) for x in kind_of(call).reads_when_fitted(call)
    ]
    further += [*layout.grouping(), *layout.weights(), *formulas.measurement_errors.values()]
    used = columns.read_by([*response, *layout.variables(), *layout.numeric(), *further])
    sides = [*layout.terms.values(), *(bar.effects for _, bar in layout.bars())]
    removed_terms = [node for side in sides for node in side.removed]
    mentioned = columns.read_by(
        [*conditions.values(), *removed_terms, *map(Name, [*layout.contrasts, *filter(None, [keep])])]
    )
    source = table.iloc[:, sorted({*used, *mentioned})]

    kept, removed, undecided = rows_not_excluded(source, conditions)
    whole = table.iloc[:, used]
    frame = Frame(whole if kept.all() else whole[kept], whole=whole)
    if like:
        # A person's mean is a predictor's value, which each table has its own of.
        learnt = like.encoder.frame.memory.items()
        frame.memory |= {key: x for key, x in learnt if not (isinstance(key, Call) and key.function == "ave")}
    complete = _complete_rows(formulas, layout, frame) & (True if only is None else only[kept])
    if not complete.all():
        removed[MISSING_VALUES] = removed.get(MISSING_VALUES, 0) + int((~complete).sum())
    if "set" in formulas.response_terms:
        whole_sets = _rows_of_whole_sets(formulas, source, kept, complete)
        if lost := int((complete & ~whole_sets).sum()):
            removed[REST_OF_SETS] = lost
        complete = whole_sets
    kept[kept] = complete

    encoder = Encoder(layout, frame, complete)
    matrices = encoder.matrices()
    refuse_repeated_effects(layout, matrices)
    _refuse_contrasts_for_numbers(encoder)
    outcome, notes = encode_response(formulas, encoder), tuple(describe_undecided(undecided, kept))
    return Design(formulas, matrices, outcome, source, kept, removed, encoder, notes)


def _of_each_response(formulas: Formulas) -> list[Formulas]:
    return list(formulas.responses.values()) or [formulas]


def _with_options(terms: Terms, parameter: str, formulas: Formulas) -> Terms:
    """Apply `cmc`, `center` and `thres(gr = )`."""
    if parameter in formulas.switched_off.get("cmc", ()):
        bars = tuple(replace(bar, effects=replace(bar.effects, has_cell_means=False)) for bar in terms.bars)
        terms = replace(terms, has_cell_means=False, bars=bars)
    if parameter in formulas.switched_off.get("center", ()) and terms.intercept:
        terms = replace(terms, intercept=False, terms=((INTERCEPT,), *terms.terms))
    own = formulas.responses.get(parameter, formulas if parameter == "mu" else None)
    if own and (group := own.response_terms.get("thres", {}).get("gr")):
        terms = replace(terms, terms=(*terms.terms, (Call("thres", (group,), (None,), span=group.span),)))
    return terms


def _lay_out(formulas: Formulas, columns: Columns, response: list[int], contrasts: ContrastChoice) -> Layout:
    dot = [
        name
        for position, name in enumerate(columns.names)
        if position not in response and name not in formulas.further_responses
    ]
    spellings: dict[frozenset[Expression], Term] = {}
    terms = {}
    for parameter, right in formulas.linear.items():
        expanded = _with_options(expand(right, dot), parameter, formulas)
        for variable in expanded.variables:
            if variable in formulas.response and not formulas.responses:
                raise variable.error(f"'{variable.text}' is the response, so it cannot also be a predictor.")
        # g:h and h:g are one grouping factor, and brms sorts the factors by name.
        bars = [
            replace(bar, group=spellings.setdefault(frozenset(bar.group), bar.group)) for bar in expanded.bars
        ]
        bars.sort(key=lambda bar: collation_key(label(bar.group)))
        terms[parameter] = replace(expanded, bars=tuple(bars))
    check_special(formulas, terms)
    nodes = (node for right in formulas.nonlinear.values() for node in right.walk())
    covariates = dict.fromkeys(x for x in nodes if isinstance(x, Name) and x.name not in formulas.parameters)
    return Layout(terms, tuple(covariates), read_codings(contrasts))


def _complete_rows(formulas: Formulas, layout: Layout, frame: Frame) -> Mask:
    """Find the rows that have every value that any formula needs."""
    everywhere = np.ones(len(frame.table), dtype=bool)
    needs: list[tuple[Expression, Value, Mask, bool]] = [
        (part.node, part.evaluate(frame), rows_that_need(part, own, frame), part.is_finite)
        for own in _of_each_response(formulas)
        for part in parts_of(own)
    ]
    needs += [(node, value, everywhere, True) for node, value in layout.evaluate(frame)]
    lacking = [value.missing & rows for _, value, rows, _ in needs]
    # A fault in a row that is dropped anyway, for a column that is plainly missing, does no harm.
    remaining = everywhere.copy()
    for (node, *_), rows in zip(needs, lacking, strict=True):
        if isinstance(node, Name):
            remaining &= ~rows
    complete = remaining.copy()
    for (node, value, needed, finite), rows in zip(needs, lacking, strict=True):
        refuse_undefined(frame, node, value, remaining & needed, finite=finite)
        complete &= ~rows
    if not complete.any():
        counts = {node.text: int(rows.sum()) for (node, *_), rows in zip(needs, lacking, strict=True)}
        worst = [
            f"'{text}' in {count}" for text, count in sorted(counts.items(), key=lambda x: -x[1]) if count
        ]
        raise DataError(
            f"none of the {len(complete)} rows is complete. Values are missing for {list_some(worst)}."
        )
    return complete


def _rows_of_whole_sets(formulas: Formulas, source: pd.DataFrame, kept: Mask, complete: Mask) -> Mask:
    """A choice among fewer alternatives would be another observation, so a set stays or goes as one."""
    node = formulas.response_terms["set"]["x"]
    sets = Part("set", "x", node).evaluate(Frame(source))
    assert isinstance(sets, Factor)
    is_stray = kept & sets.missing & source.notna().any(axis=1).to_numpy()
    if is_stray.any():
        raise DataError(
            f"'{node.text}' is missing in {name_rows(source.index, is_stray)}, so some set may lack an "
            "alternative. Fill it in, or remove those rows and the rest of their sets."
        )
    is_used = kept.copy()
    is_used[kept] = complete
    whole = ~np.isin(sets.codes, sets.codes[~is_used])[kept]
    if not whole.any():
        raise DataError(
            f"every set of '{node.text}' has a row that is excluded or lacks a value, and a set is used only "
            "as a whole. To leave an alternative out of the sets, remove its rows from the table."
        )
    return whole


def _refuse_contrasts_for_numbers(encoder: Encoder) -> None:
    if not encoder.layout.contrasts:
        return
    layout = encoder.layout
    for side in [*layout.terms.values(), *(bar.effects for _, bar in layout.bars())]:
        for node, value in encoder.values(side).items():
            if isinstance(node, Name) and node.name in layout.contrasts and not isinstance(value, Factor):
                raise node.error(
                    f"contrasts need a factor, but '{node.name}' holds numbers. Write factor({node})."
                )
