"""Write simulated outcomes into a model's table, so that the same formulas read them back."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs.frames import Frame
from ..errors import Error
from ..families.base.family import Array
from ..formula import Expression, Name
from ..model.structure import Structure
from ..responses.observations import censoring_codes


def table_with(structure: Structure, columns: Mapping[str, Array]) -> pd.DataFrame:
    """The rows that the model uses, with one draw's outcome columns in place of the observed ones."""
    design, outcome = structure.design, structure.outcome
    if structure.parts:
        table = design.source[design.kept]
        for part in structure.parts.values():
            own = {name: columns[part.column(name)] for name in ("y", "dec") if part.column(name) in columns}
            written = table_with(part.structure, own)
            table = table.assign(**{name: written[name].array for name in part.columns if name in written})
        return table
    writer = _Writer(structure)
    response, terms = design.formulas.response, design.formulas.response_terms
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise Error(
                "this draw gives missing or infinite responses. Choose narrower priors or other values."
            )
        if name != "y":
            writer.write(terms[name]["x"], design.outcome.terms[name]["x"].values, name, values)
        elif values.ndim == 2:
            for node, share in zip(response, values.T, strict=True):
                writer.solve(node, share)
        elif len(response) == 2:
            writer.solve(response[0], values)
            writer.solve(response[1], outcome.columns["trials"] - values)
        else:
            writer.write(response[0], design.outcome.columns[0].values, name, values)
    if "cens" in terms:
        writer.censor(terms["cens"]["x"], columns["y"])
    return writer.table


class _Writer:
    def __init__(self, structure: Structure) -> None:
        self.structure, self.frame = structure, structure.design.encoder.frame
        self.observed = structure.design.source[structure.design.kept]
        self.table, self.written = self.observed.copy(), set[int]()
        self.columns = Frame(self.observed).columns

    def write(self, node: Expression, seen: pd.Series, name: str, values: Array) -> None:
        outcome = self.structure.outcome
        codes = outcome.columns[name]
        is_number = seen.dtype.kind == "f" and np.allclose(seen, codes, rtol=1e-9, atol=0, equal_nan=True)
        if is_number and isinstance(node, Name):
            return self.solve(node, values)
        # A row that gave the same answer shows how it is spelt, even behind a comparison.
        known, examples = np.unique(codes, return_index=True)
        if np.isin(values, known).all():
            return self._copy(node, examples[np.searchsorted(known, values)])
        if is_number or (seen.dtype.kind == "f" and not outcome.labels):
            return self.solve(node, values)
        if not isinstance(node, Name) or not outcome.labels:
            raise Error(f"some simulated answers never occur in '{node.text}'. Give it one of each.")
        position = self.columns.find(node)
        labels = pd.Series(outcome.labels).iloc[values.astype(np.intp)]
        column = self.observed.iloc[:, position]
        if isinstance(column.dtype, pd.CategoricalDtype):
            answers = pd.Categorical(labels, outcome.labels, ordered=column.cat.ordered)
        else:
            answers = values > 0 if seen.dtype.kind == "b" else pd.to_numeric(labels).to_numpy()
        return self._set(position, answers)

    def solve(self, node: Expression, target: Floats) -> None:
        """Set the first column that `node` reads so that it gives `target`, as exp() undoes log(rt)."""
        read = [self.columns.find(name) for name in self.columns.names_read(node)]
        if isinstance(node, Name):
            return self._set(read[0], target)

        def result(position: int, x: Floats) -> Floats:
            trial = self.table.copy(deep=False)
            trial.isetitem(position, x)
            return Frame(trial, self.frame.memory).numbers(node)

        def fits(found: Floats) -> Array:
            return np.isclose(found, target, rtol=1e-9, atol=1e-9 * np.abs(target).max())

        if fits(Frame(self.table, self.frame.memory).numbers(node)).all():
            return None
        for position in (position for position in read if position not in self.written):
            seen = pd.to_numeric(self.observed.iloc[:, position], errors="coerce").to_numpy(float)
            x, is_found = np.zeros(len(target)), np.zeros(len(target), bool)
            # Each sign is searched by itself, since 1 / rt jumps at zero.
            for sign in (1, -1) if np.nanmedian(seen) >= 0 else (-1, 1):
                size = _invert(lambda size: result(position, sign * size), target, np.nanmedian(abs(seen)))  # noqa: B023
                x = np.where(is_found, x, sign * size)
                is_found = fits(result(position, x))
                if is_found.all():
                    return self._set(
                        position, x.round() if (result(position, x.round()) == target).all() else x
                    )
        raise Error(f"no values of the data give the simulated '{node.text}'. Put it in a column of its own.")

    def censor(self, node: Expression, y: Floats) -> None:
        """Censor by the formula's own rule, as in cens(rt >= 2), and otherwise not at all."""
        design = self.structure.design
        codes, seen = censoring_codes(design.outcome), self.structure.outcome.columns["y"]
        if not self.written & set(self.columns.read_by([node])):
            if codes.all():
                raise Error(f"'{node.text}' marks every row as censored, so no response can be written.")
            return self._copy(node, np.full(len(y), np.argmin(codes != 0)))
        low, high = seen[codes == -1].max(initial=-np.inf), seen[codes == 1].min(initial=np.inf)
        self.written.clear()
        return self.solve(design.formulas.response[0], y.clip(low, high))

    def _copy(self, node: Expression, rows: Array) -> None:
        read = [self.columns.find(name) for name in self.columns.names_read(node)]
        if len(set(read)) > 1:
            # In `key == target` only the first column is an answer; the other belongs to the design.
            return self._answer(node, read[0], rows)
        return self._set(read[0], self.observed.iloc[rows, read[0]].array)

    def _answer(self, node: Expression, position: int, rows: Array) -> None:
        """Try each answer that occurs, until every row's result is that of its example."""
        wanted = Frame(self.observed, self.frame.memory).numbers(node)[rows]
        column, chosen = self.observed.iloc[:, position], np.full(len(rows), -1)
        for example in np.flatnonzero(~column.duplicated() & column.notna())[:100]:
            self._set(position, column.iloc[np.full(len(rows), example)].array)
            chosen[(chosen < 0) & (Frame(self.table, self.frame.memory).numbers(node) == wanted)] = example
        if (chosen < 0).any():
            raise Error(
                f"no values of the data give the simulated '{node.text}'. Put it in a column of its own."
            )
        self._set(position, column.iloc[chosen].array)

    def _set(self, position: int, values: object) -> None:
        was_whole = self.observed.dtypes.iloc[position].kind in "iu"
        if was_whole and isinstance(values, np.ndarray) and values.dtype.kind == "f":
            is_whole = (values == values.round()).all() and np.abs(values).max() < 2**53
            values = values.astype(np.int64) if is_whole else values
        self.table.isetitem(position, values)
        self.written.add(position)


def _invert(function: Callable[[Floats], Floats], target: Floats, typical: float) -> Floats:
    """Bisect a monotone function over all positive floats, whose bits rise with their values."""
    start = np.full(len(target), typical or 1.0)
    direction = np.sign(function(start * 1.001) - function(start))
    low, high = (np.full(len(target), x).view(np.int64) for x in (0.0, 1e300))
    for _ in range(63):
        middle = low + (high - low) // 2
        x = middle.view(np.float64)
        found = function(x)
        is_short = np.where(np.isnan(found), x < start, direction * found < direction * target)
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return high.view(np.float64)
