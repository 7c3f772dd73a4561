"""Draw the figures of the pages on Muto's templates. Run with `python tests/templates/draw_figures.py`."""

from pathlib import Path

import matplotlib
from PIL import Image

import lmmformula as lmm

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"
SHOWN = {
    "mental_rotation": ("lines", "participants"),
    "constant_stimuli": ("curves",),
    "staircase": ("curves", "new participant"),
    "flanker": ("distributions", "new participant"),
}

if __name__ == "__main__":
    matplotlib.use("Agg")
    for name, shown in SHOWN.items():
        template = getattr(lmm.templates, name)
        figures = template.figures(template(template.simulate(seed=1), seed=1, progress=False))
        for title in shown:
            path = IMAGES / f"{name}-{title}.png".replace(" ", "-")
            figures[title].savefig(path, dpi=100)
            Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
