"""One test for each of several outcomes, which a formula lists as `a + b ~ group`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

from .. import apa
from ..bayes_factors.reportable import Reportable
from ..console import Printable, Prose
from ..errors import Error, FormulaError, list_some

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ..report.write_up import WriteUp


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Printable, Reportable, Mapping[str, Any]):
    """Maps each outcome to the result that it would have had alone."""

    formula: str
    results: Mapping[str, Any]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader should know about the whole."""
        return (f"The {len(self)} outcomes were analysed separately, each on its own complete cases.",)

    def to_frame(self) -> "pd.DataFrame":
        """Stack the results' main tables, under the outcomes' names."""
        import pandas as pd

        stacked = pd.concat({name: result.to_frame() for name, result in self.items()}, names=["outcome"])
        return stacked.droplevel(1) if stacked.index.names[1] is None else stacked

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw all the Bayes factors."""
        from ..plots.model_tables import plot_evidence
        from ..plots.style import drawing_in

        if "log_bf10" not in (frame := self.to_frame()):
            raise Error(f'each outcome has a figure of its own, as in result["{next(iter(self))}"].plot().')
        with drawing_in(ax):
            return plot_evidence(frame["log_bf10"], "Bayes factor (above 1 favours an effect)")

    def text(self) -> str:
        """Report each outcome in APA style."""
        return Prose("\n\n".join([*self.notes, *(result.text() for result in self.values())]))

    def to_dict(self) -> dict[str, Any]:
        """Give the results as strict JSON types."""
        outcomes = {name: result.to_dict() for name, result in self.items()}
        return apa.as_plain({"formula": self.formula, "outcomes": outcomes, "text": self.text()})

    def __getitem__(self, outcome: str) -> Any:
        return self.results[outcome]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

    def _following(self, **follow_ups: Any) -> Self:
        return (
            replace(self, results={x: own._following(**follow_ups) for x, own in self.items()})
            if follow_ups
            else self
        )

    def _write_up(self) -> "WriteUp":
        from ..report.of_tests import describe_data
        from ..report.tables import Table, with_labels
        from ..report.write_up import Picture, Section, WriteUp

        parts = {name: result._write_up() for name, result in self.items()}
        frame, first = self.to_frame(), next(iter(parts.values()))
        note = "Bayes factors above 1 favour an effect, and are not corrected for the number of outcomes."
        has_tests = "log_bf10" in frame
        summary = Table(
            with_labels(frame), "All outcomes", note * has_tests, {"outcome": "Outcome"}, ("log_bf10",)
        )
        pictures = [Picture("Bayes factors of all outcomes", "", self.plot)] * has_tests
        sections = [describe_data(self), Section("Summary", tables={"outcomes": summary}, pictures=pictures)]
        for name, part in parts.items():
            tables = {
                f"{name}_{key}": replace(x, title=_about(x.title, name)) for key, x in part.tables.items()
            }
            own = [
                replace(x, title=_about(x.title, name)) for section in part.sections for x in section.pictures
            ]
            sections.append(Section(f"Outcome: {name}", tables=tables, pictures=own))
        worst = min((part.verdict for part in parts.values()), key=lambda verdict: verdict.is_sound)
        cautions = [f"{name}: {caution}" for name, part in parts.items() for caution in part.verdict.cautions]
        title = first.title if has_tests else f"Descriptives of {list_some(self)}"
        return WriteUp(title, [self.formula], replace(worst, cautions=cautions), sections)


def _about(title: str, outcome: str) -> str:
    return title if title.endswith(f" {outcome}") else f"{title}, for {outcome}"


def for_each_outcome[**P](test: Callable[P, Any]) -> Callable[P, Any]:
    """Let a test whose first argument is a formula take several outcomes."""
    first = test.__code__.co_varnames[0]

    @wraps(test)
    def run(*arguments: Any, **keywords: Any) -> Any:
        formula = arguments[0] if arguments else keywords.get(first)
        if not isinstance(formula, str) or "~" not in formula or not (formulas := _split(formula)):
            return test(*arguments, **keywords)
        keywords.pop(first, None)
        results = {}
        for outcome, own in formulas.items():
            try:
                results[outcome] = test(own, *arguments[1:], **keywords)  # type: ignore[arg-type]
            except Error as error:
                raise type(error)(f"for the outcome '{outcome}': {error}") from None
        return Outcomes(formula, results)

    return run


def _split(formula: str) -> dict[str, str]:
    """Give each outcome's formula, or nothing if there is just one."""
    from ..formula import Call, Chain, Literal, Name, names_in, parse_expression
    from ..formula.syntax import split
    from .table_inputs import spell

    try:
        left, right = split(parse_expression(formula), "~")
    except ValueError:  # the test itself says what is wrong
        return {}
    if isinstance(left, Call) and left.function == "cbind":
        outcomes = left.arguments
    elif isinstance(left, Chain) and "+" in left.operators:
        outcomes = tuple(x for x in left.operands if not isinstance(x, Literal))
        if len(outcomes) < 2:
            return {}
        if "-" in left.operators or len(outcomes) < len(left.operands):
            raise left.error(
                f"this could be one outcome or several. Write I({left.text}) for one, or list them in "
                "cbind()."
            )
    else:
        return {}
    if len(set(outcomes)) < len(outcomes):
        raise FormulaError(f"an outcome is listed twice in '{left.text}'.")
    # A dot stands for the other columns, of which the other outcomes are none.
    others = "".join(f" - {Name(name)}" for name in names_in(left)) * ("." in names_in(right))
    return {
        spell(x): f"{f'I({x.text})' if isinstance(x, Chain) else x.text} ~ {right.text}{others}"
        for x in outcomes
    }
