"""The templates by name."""

from lmmformula import templates
from lmmformula.errors import Error, did_you_mean

from .template import Template


def template_names() -> list[str]:
    return list(vars(templates)["__all__"])


def find_template(name: str) -> Template:
    """Look a template up. Hyphens may stand for its underscores."""
    known, wanted = template_names(), name.replace("-", "_")
    if wanted not in known:
        raise Error(
            f"there is no template '{name}'.{did_you_mean(wanted, known)} There are {', '.join(known)}."
        )
    return getattr(templates, wanted)
