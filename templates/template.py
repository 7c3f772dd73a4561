"""What every template is: a way from a table's columns to formulas, with a simulator of its design."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmmformula.api.unknown_arguments import refuse_unknown
from lmmformula.arguments import whole_number
from lmmformula.console import Printable
from lmmformula.errors import Error, did_you_mean
from lmmformula.io.provenance import naming_file_rows
from lmmformula.io.sources import as_table

from .roles import Roles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lmmformula.api.fit import Fit
    from lmmformula.posterior.quantity import Quantity

type Figures = Mapping[str, Callable[[], "Figure"]]


@dataclass(frozen=True)
class Recipe:
    """The arguments of `lmmformula.fit` that a template stands for. It prints as that call."""

    formulas: tuple[str, ...]
    family: str
    options: Mapping[str, Any] = field(default_factory=dict)  # such as link, or a sequence of priors
    table: pd.DataFrame | None = None  # if the template had to reshape the data

    def __str__(self) -> str:
        quoted = [repr(x) if '"' in x else json.dumps(x, ensure_ascii=False) for x in self.formulas]
        formula = quoted[0] if len(quoted) == 1 else "[" + ",\n     ".join(quoted) + "]"
        lines = [formula, f'{"data" if self.table is None else "recipe.table"}, family="{self.family}"']
        lines += [f"{name}={value!r}" for name, value in self.options.items() if name != "prior"]
        if priors := self.options.get("prior"):
            lines.append("prior=[" + "".join(f"\n        lmm.{prior!r}," for prior in priors) + "\n    ]")
        return "lmm.fit(" + "".join(f"\n    {line}," for line in lines) + "\n)"

    def with_options(self, given: Mapping[str, Any]) -> "Recipe":
        """The user's options replace the template's, but a prior replaces only those that it covers."""
        from lmmformula.priors.matching import with_defaults
        from lmmformula.priors.syntax import as_priors

        options = {**self.options, **given}
        if "prior" in given:
            options["prior"] = with_defaults(as_priors(given["prior"]), self.options.get("prior", ()))
        return replace(self, options=options)


@dataclass(frozen=True, repr=False)
class Template(Printable):
    """A ready-made analysis. Call it with a table to get a fit, and print it to see its arguments.

    Attributes
    ----------
    name, description : str
    columns : dict
        Maps each role to its meaning. A role is a keyword, and by default the column's name as well.
    variants : dict
        Maps the name of each model on offer to its meaning. `default` is fitted unless `variant=` is given.
    settings : dict
        Maps each further keyword to its meaning.
    """

    name: str
    description: str
    columns: Mapping[str, str]
    variants: Mapping[str, str]
    default: str
    write: Callable[..., Recipe]  # takes the `Columns`, the variant, and any of the settings
    generate: Callable[..., pd.DataFrame]  # takes a generator, and keywords that change the design
    derive: Callable[["Fit"], Mapping[str, "Quantity"]] = lambda _: {}
    draw: Callable[["Fit"], Figures] = lambda _: {}
    settings: Mapping[str, str] = field(default_factory=dict)
    check: Callable[["Fit"], None] = lambda _: None  # warns of what the fit says about the data

    def __call__(self, data: Any, *, variant: str | None = None, **keywords: Any) -> "Fit":
        """Print the formulas and fit them.

        Keywords name the columns, choose the template's settings, or go on to `lmmformula.fit`.
        With `progress=False` nothing is printed.
        """
        from lmmformula.api.model import Model, fit

        options = [x.name for x in inspect.signature(fit).parameters.values() if x.kind is x.KEYWORD_ONLY]
        refuse_unknown(self.name, keywords, [*self.columns, *self.settings, *options])
        own = {name: keywords.pop(name) for name in (*self.columns, *self.settings) if name in keywords}
        table = as_table(data)
        variant = variant or self.default
        recipe = self.recipe(table, variant=variant, **own).with_options(keywords)
        if keywords.get("progress", True):
            print(f"{self.name}, variant {variant}, fits")
            if recipe.table is not None:
                # A setting that is a table is shown by its name.
                shown = {name: name if hasattr(x, "shape") else repr(x) for name, x in own.items()}
                arguments = "".join(f", {name}={text}" for name, text in shown.items())
                print(f"recipe = lmm.templates.{self.name}.recipe(data, variant={variant!r}{arguments})")
            print(recipe)
        table = table if recipe.table is None else recipe.table
        defining = {
            name: x for name, x in recipe.options.items() if name in inspect.signature(Model).parameters
        }
        model = Model(list(recipe.formulas), table, recipe.family, **defining)
        request = replace(model._specification.request, template=self.name)
        model._specification = replace(model._specification, request=request)
        result = model.fit(**{name: x for name, x in recipe.options.items() if name not in defining})
        self.check(result)
        return result

    def recipe(self, data: Any, *, variant: str | None = None, **keywords: Any) -> Recipe:
        """The formulas and the family for these data, without fitting them."""
        refuse_unknown(self.name, keywords, [*self.columns, *self.settings])
        if (variant := variant or self.default) not in self.variants:
            raise Error(
                f"{self.name} has no variant '{variant}'.{did_you_mean(str(variant), self.variants)} "
                f"There are {', '.join(self.variants)}."
            )
        names = {role: keywords.pop(role, role) for role in self.columns}
        with naming_file_rows(table := as_table(data)):
            return self.write(Roles(table, names), variant, **keywords)

    def simulate(self, seed: int | None = None, **design: Any) -> pd.DataFrame:
        """Simulate an experiment of this kind, with the default column names."""
        refuse_unknown(f"{self.name}.simulate", design, list(inspect.signature(self.generate).parameters)[1:])
        for name, size in design.items():
            whole_number(name, size, 1)
        return self.generate(np.random.default_rng(seed), **design)

    def derived(self, fit: "Fit") -> dict[str, "Quantity"]:
        """The quantities that are usually reported from this template's fit, by name."""
        return dict(self.derive(fit))

    def figures(self, fit: "Fit") -> dict[str, "Figure"]:
        """The usual figures of this template's fit, by name."""
        return {name: make() for name, make in self.draw(fit).items()}

    def __repr__(self) -> str:
        variants = {x + " (default)" * (x == self.default): text for x, text in self.variants.items()}
        lines = [f"{self.name}: {self.description}"]
        for title, items in (("Columns", self.columns), ("Variants", variants), ("Settings", self.settings)):
            width = max(map(len, items), default=0)
            lines += (
                [f"\n{title}:", *(f"  {x:{width}}  {text}" for x, text in items.items())] if items else []
            )
        return "\n".join(lines)
