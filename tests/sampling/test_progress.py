import io
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from lmmformula.sampling import nuts
from lmmformula.sampling import progress as bars


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def run_fit(monkeypatch):
    monkeypatch.setattr(nuts, "_POLL_SECONDS", 0.001)  # so that a short fit lasts long enough for a bar
    monkeypatch.setattr(bars, "_PATIENCE", 0)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    return lambda **options: lmm.fit("y ~ x + (x | g)", data.assign(g=data.index % 20), seed=1, **options)


@pytest.mark.parametrize("progress", [True, False])
def test_a_terminal_gets_a_bar_unless_it_is_declined(run_fit, monkeypatch, capsys, progress):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    run_fit(progress=progress)
    assert ("Sampling" in terminal.getvalue()) == progress
    assert capsys.readouterr().out == ""


def test_a_notebook_gets_a_bar_that_is_cleared_afterwards(run_fit, monkeypatch):
    shown = []
    display = SimpleNamespace(HTML=str, display=lambda _, display_id: SimpleNamespace(update=shown.append))
    for name, module in {"ipykernel": display, "IPython": display, "IPython.display": display}.items():
        monkeypatch.setitem(sys.modules, name, module)
    run_fit()
    assert "<progress" in shown[0] and "Sampling, 0 s left" in shown[-2] and shown[-1] == ""
