"""`lmmformula new`."""

import os
import textwrap
from typing import Annotated

import typer

from ..errors import Error
from .output import announce, print_text


def run(
    name: Annotated[
        str | None, typer.Argument(metavar="template", help="Without one, the templates are listed.")
    ] = None,
    path: Annotated[str | None, typer.Argument(metavar="file.py", help="By default TEMPLATE.py.")] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your data. Without it, the script simulates some.")
    ] = None,
) -> None:
    """Write a commented starter script for a template.

    \b
    Examples:
      lmmformula new
      lmmformula new flanker
      lmmformula new mental_rotation study1.py --data "raw/*.csv"
    """
    from ..io.files import write_atomically
    from ..io.finding import find_files
    from ..templates.registry import find_template, template_names
    from .starters import write_starter

    if name is None:
        width = max(map(len, template_names())) + 2
        lines = [f"{known:{width}}{find_template(known).description}" for known in template_names()]
        print_text("\n".join(textwrap.fill(line, 100, subsequent_indent=" " * width) for line in lines))
        return
    template = find_template(name)
    path = path or f"{template.name}.py"
    if not path.endswith(".py"):
        raise Error(f"the script's name must end in .py, unlike '{path}'. For a data file, use --data.")
    if os.path.lexists(os.path.expanduser(path)):
        raise Error(
            f"'{path}' exists, and may hold your work. Give another name: lmmformula new {name} other.py"
        )
    if data is not None:
        find_files(data)
    with write_atomically(path) as temporary:
        temporary.write_text(write_starter(template, data, os.path.basename(path)[:-3]), encoding="utf-8")
    announce("script", path)
