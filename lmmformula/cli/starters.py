"""Write a commented script from which to start an analysis with a template."""

import textwrap
from typing import TYPE_CHECKING

from ..report.scripts import Writer

if TYPE_CHECKING:
    from ..templates.template import Template


def write_starter(template: "Template", data: str | None, stem: str) -> str:
    """Without `data`, the script runs as it is, on a simulation. Its outputs are named after `stem`."""
    quote = Writer(embed_data=False).value
    simulated = "data = template.simulate(seed=1)"
    lines = [
        *_comment(template.description),
        "",
        "import lmmformula as lmm",
        f"from lmmformula.templates import {template.name} as template",
        "",
        "# 1. The data: a CSV, Excel, SPSS, Stata or R file, or a folder with one file for each participant.",
        *(
            [f"{simulated}  # replace this line with the next", '# data = lmm.read("my_data.csv")']
            if data is None
            else [f"data = lmm.read({quote(data)})", f"# {simulated}  # shows the layout that is expected"]
        ),
        "print(data.head())",
        "",
        "# 2. The model. On the right of each = sign, put the name of your own column.",
        "fit = template(",
        "    data,",
    ]
    for role, meaning in template.columns.items():
        lines += [*_comment(meaning, "    "), f"    {role}={quote(role)},"]
    lines.append("    # The models on offer:")
    for variant, meaning in template.variants.items():
        lines += _comment(f"- {variant}: {meaning}", "    ")
    lines.append(f"    variant={quote(template.default)},")
    for setting, meaning in template.settings.items():
        lines += [*_comment(meaning, "    "), f"    # {setting}=...,"]
    lines += [
        "    # Rows to leave out, by reason. The report counts them.",
        '    # exclude={"practice": "block == 0"},',
        "    seed=1,  # the same seed gives the same numbers",
        ")",
        "",
        "# 3. The results. The summary's last line says whether the chains converged.",
        "print(fit)",
        "for title, quantity in template.derived(fit).items():",
        '    print(f"\\n{title}\\n{quantity}")',
        "",
        "# 4. For the paper: tables, figures, Bayes factors and APA text in one file.",
        f"fit.report({quote(f'{stem}.html')})",
        f'# fit.tables()["estimates"].save({quote(f"{stem}_estimates.tex")})  # or .md, or .csv',
        f"# fit.save({quote(f'{stem}.nc')})  # lmm.load reads it back",
    ]
    return "\n".join(lines) + "\n"


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
