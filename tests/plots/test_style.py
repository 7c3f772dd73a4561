import os
import subprocess
import sys

NOTEBOOK_BACKEND = """
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg as FigureCanvas
matplotlib.interactive(True)
"""
SCRIPT = """
import matplotlib
from lmmformula.plots.style import new_figure
with new_figure():
    pass
print(matplotlib.is_interactive())
"""


def test_the_first_figure_keeps_what_a_notebooks_backend_sets_up(tmp_path):
    (tmp_path / "notebook_backend.py").write_text(NOTEBOOK_BACKEND)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"MPLBACKEND": "module://notebook_backend", "PYTHONPATH": paths}
    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, check=True
    )
    assert finished.stdout.strip() == b"True"
