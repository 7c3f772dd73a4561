"""The summary, in brms's layout."""

import html
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..apa import as_plain, format_level
from ..console import Printable
from ..errors import list_some
from ..model.specification import Specification
from ..model.structure import Structure
from ..model.term import COEFFICIENTS, HYPERPARAMETERS
from ..model.varying_slopes import all_terms, describe_missing, needed_formula
from ..sampling.convergence import Convergence
from .draws import Posterior
from .intervals import describe_draws


@dataclass(frozen=True)
class SummarySection:
    title: str
    labels: Mapping[str, str]  # each draw's name, to the label of its row
    subtitle: str = ""


@dataclass(frozen=True, repr=False)
class Summary(Printable):
    """Print it, or take `to_frame()` or `to_dict()`."""

    header: Mapping[str, list[str]]
    sections: tuple[SummarySection, ...]
    notes: tuple[str, ...]
    convergence: Convergence
    level: float
    _table: pd.DataFrame
    _facts: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """A row for each parameter, under brms's name for its draws."""
        return self._table.copy()

    def to_dict(self) -> dict[str, Any]:
        """The summary in strict JSON types."""
        verdict = self.convergence
        return as_plain(
            {
                **self._facts,
                "level": self.level,
                "converged": verdict.converged,
                "divergences": verdict.divergences,
                "problems": verdict.problems,
                "notes": self.notes,
                "parameters": self._table.to_dict("index"),
            }
        )

    def formatted(self, section: SummarySection) -> pd.DataFrame:
        """One section as text. Each row has enough decimals to show two digits of its error."""
        percent = format_level(self.level)
        rows = []
        for row in self._table.loc[list(section.labels)].to_numpy():
            size = row[1] if np.isfinite(row[4]) else abs(row[0])
            decimals = max(2, 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 2
            numbers = [f"{x:z.{decimals}f}" if decimals <= 8 else f"{x:.3e}" for x in row[:4]]
            checks = zip(row[4:], (".2f", ".0f", ".0f"), strict=True)
            rows.append(numbers + [format(x, form) if np.isfinite(x) else "NA" for x, form in checks])
        columns = [
            "Estimate",
            "Est.Error",
            f"l-{percent} CI",
            f"u-{percent} CI",
            "Rhat",
            "Bulk_ESS",
            "Tail_ESS",
        ]
        return pd.DataFrame(rows, index=list(section.labels.values()), columns=columns)

    def __repr__(self) -> str:
        lines = [
            f"{name + ':' if not k else '':>8} {line}"
            for name, texts in self.header.items()
            for k, line in enumerate(texts)
        ]
        for section, title in self._titled():
            with pd.option_context("display.unicode.east_asian_width", True):
                body = self.formatted(section).to_string()
            lines += ["", *filter(None, (title and f"{title}:", section.subtitle)), body]
        return "\n".join([*lines, "", *self.notes, str(self.convergence)])

    def _repr_html_(self) -> str:
        def cell(texts: list[str]) -> str:
            return f'<td style="text-align: left">{"<br>".join(map(html.escape, texts))}</td>'

        parts = [
            "<table>",
            *(f"<tr><th>{name}</th>{cell(x)}</tr>" for name, x in self.header.items()),
            "</table>",
        ]
        for section, title in self._titled():
            parts += [f"<h4>{title}</h4>"] if title else []
            parts += [f"<p>{html.escape(section.subtitle)}</p>"] if section.subtitle else []
            parts.append(self.formatted(section).to_html(border=0))
        parts += [f"<p>{html.escape(note)}</p>" for note in (*self.notes, str(self.convergence))]
        # These classes stop a notebook from typesetting dollar signs in users' names.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _titled(self) -> Iterator[tuple[SummarySection, str]]:
        for k, section in enumerate(self.sections):
            yield section, "" if k and self.sections[k - 1].title == section.title else section.title


def summarise(posterior: Posterior, level: float = 0.95, robust: bool = False) -> Summary:
    structure, settings = posterior.structure, posterior.settings
    design = structure.design
    draws = np.column_stack([posterior.flat(name) for name in posterior.draws])
    table = describe_draws(draws, level, list(posterior.draws), robust).join(posterior.convergence.table)
    links = printed_links(structure)
    removed = [
        f"{count} of {len(design.source)} rows removed: {why}" for why, count in design.removed.items()
    ]
    header = {
        "Family": [structure.family.name],
        "Links": ["; ".join(f"{name} = {link}" for name, link in links.items())],
        "Formula": list(design.formulas.texts),
        "Data": [f"Number of observations: {design.matrices.rows}", *removed, *design.notes],
        "Draws": [
            f"{settings.chains} chains, each with warmup = {settings.warmup}; draws = {settings.draws}; "
            f"thin = {settings.thin}; seed = {settings.seed}",
            f"total post-warmup draws = {posterior.count}",
        ],
    }
    facts = {
        "family": structure.family.name,
        "links": links,
        "formula": design.formulas.texts,
        "observations": design.matrices.rows,
        "removed": dict(design.removed),
        "groups": {grouping.name: len(grouping.levels) for grouping in structure.groupings},
        "priors": {name: str(row.distribution) for name, row in posterior.specification.priors.items()},
        "sampler": vars(settings),
    }
    kind = "medians and MADs" if robust else "means and SDs"
    notes = (
        *structure.outcome.notes,
        *model_notes(posterior),
        f"Posterior {kind}, with {format_level(level)} equal-tailed credible intervals (CI).",
    )
    return Summary(header, tuple(_sections(posterior)), notes, posterior.convergence, level, table, facts)


def model_notes(posterior: Posterior) -> list[str]:
    """What the defaults added to the formulas, and what the formulas lack."""
    if "model notes" not in posterior.cache:
        structure, notes = posterior.structure, []
        copies = [p.name for p in structure.family.parameters if p.implied == "first formula"]
        for name in (name for name in copies if name in structure.design.formulas.implied):
            tied = ", with correlated group effects" * any(x.tie for x in structure.matrices.group_terms)
            notes.append(
                f"{name} follows the first formula{tied}, so that effects in the tail count in the mean."
            )
        notes += describe_additions(posterior.specification)
        if slopes := needed_formula(posterior.specification, all_terms(structure))[1]:
            notes.append(
                f"{describe_missing(slopes)}, so its intervals may mislead. "
                "Default Bayes factors add what they need."
            )
        posterior.cache["model notes"] = notes
    return posterior.cache["model notes"]


def describe_additions(specification: Specification) -> list[str]:
    added = [f"{x.name} ({x.kind})" for x in specification.additions]
    return [f"The model was extended in PyMC by {list_some(added, 12)}."] * bool(added)


def printed_links(structure: Structure) -> dict[str, str]:
    """As in brms, a parameter without a formula is estimated on its own scale."""
    wiring, constants = structure.wiring, {parameter.name for parameter in structure.constants}
    predicted = {*structure.matrices.predictors, *wiring.nonlinear}
    links = {
        n: link if n in predicted else "identity"
        for n, link in wiring.links.items()
        if n in predicted | constants
    }
    return links | ({"curve": wiring.settings["curve"]} if structure.family.curves else {})


def _sections(posterior: Posterior) -> Iterator[SummarySection]:
    structure = posterior.structure
    sections: dict[tuple[str, str], dict[str, str]] = {}
    for name in posterior.draws:
        if row := structure.parameters.get(name):
            sections.setdefault((row.section, row.group), {})[name] = row.label
        else:
            is_added = name.partition("[")[0] in [x.name for x in posterior.specification.additions]
            title = "Variables Added in PyMC" if is_added else "Derived Quantities, on the natural scale"
            sections.setdefault((title, ""), {})[name] = name
    counts = {grouping.name: len(grouping.levels) for grouping in structure.groupings}
    ranks = {HYPERPARAMETERS: 0, COEFFICIENTS: 1}
    for (title, group), labels in sorted(sections.items(), key=lambda item: ranks.get(item[0][0], 2)):
        yield SummarySection(title, labels, f"~{group} (Number of levels: {counts[group]})" if group else "")
