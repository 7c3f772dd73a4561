import numpy as np
import pandas as pd

import lmmformula as lmm
from lmmformula.families.wiener.passage_times import draw_passages


def test_sampling_starts_in_a_persons_higher_mode():
    # One person's six early answers are far likelier as decisions than as rare guesses. From the start,
    # which is later than all six, the slope leads to the mode in which they are guesses.
    who = np.repeat(np.arange(6), 300)
    ndt = np.array([0.3, 0.26, 0.34, 0.22, 0.38, 0.3])[who]
    rt, upper = draw_passages(np.random.default_rng(1), 2.0, 1.5, ndt, 0.5)
    rt[:6], upper[:6] = np.linspace(0.265, 0.27, 6), 1
    data = pd.DataFrame({"id": who, "rt": rt, "upper": upper})
    formulas = ["rt | dec(upper) ~ 1", "ndt ~ 1 + (1 | id)", "bs = 1.5", "bias = 0.5", "contaminant = 1e-6"]
    fit = lmm.fit(formulas, data, "wiener", seed=1, cores=1, draws=200)
    assert fit.derive("ndt", by="id").draws[:, 0].max() < 0.265
