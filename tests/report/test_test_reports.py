import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lmmformula as lmm

LEVELS = ["<script>", "=1+1", "$x_1$", 'a"b', "左向き"]
RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"$y_1$": RNG.normal(size=40), "<script>": pd.Categorical(LEVELS * 8, LEVELS), "x": RNG.normal(size=40)}
)


@pytest.fixture(scope="module")
def anova():
    return lmm.anova("`$y_1$` ~ `<script>`", TABLE)


@pytest.fixture(scope="module")
def path(anova, tmp_path_factory):
    return anova.report(
        tmp_path_factory.mktemp("report") / "anova.html", title="</title><script>x</script>", embed_data=True
    )


def test_the_parts_come_in_order_and_nothing_is_fetched_or_run(path, read_page, anova):
    page = read_page(path)
    assert list(page.sections) == ["verdict", "data", "results", "figures", "robustness", "text", "script"]
    assert all(paragraph in page.sections["text"] for paragraph in anova.text().split("\n\n"))
    assert {tag for tag, _ in page.tags}.isdisjoint({"script", "link", "iframe"})
    addresses = [given[name] for _, given in page.tags for name in ("src", "href") if name in given]
    assert all(address.startswith(("data:", "#")) for address in addresses)


def test_hostile_names_stay_text_everywhere(path, read_page, run_script, anova):
    page = read_page(path)
    assert all(level in page.sections["data"] for level in LEVELS)
    rows = list(csv.reader(io.StringIO(page.downloads["descriptives.csv"])))
    assert [row[0] for row in rows] == ["<script>", "<script>", "'=1+1", "$x_1$", 'a"b', "左向き"]
    assert r"\$x\_1\$" in page.downloads["descriptives.tex"]
    # The figure draws a dollar sign, which mathematics would have swallowed, and a Japanese glyph.
    assert "<script" not in page.images[0]
    assert "<!-- $x_1$ -->" in page.images[0]
    assert re.search(r'id="IPAexGothic-', page.images[0])
    assert "Oblique" not in page.images[0]
    assert page.script == page.downloads["analysis.py"]
    assert run_script(page.script)["result"].to_dict() == anova.to_dict()


def test_the_descriptives_are_those_of_the_pairs_that_were_tested():
    cells = lmm.ttest([1, 2, 6, 9], [2, 5, 5, np.nan], paired=True).tables()["descriptives"].data
    assert cells[["n", "mean"]].to_numpy().tolist() == [[3, 3], [3, 4]]


@pytest.mark.parametrize(
    ("call", "figures"),
    [
        (lambda: lmm.ttest("x", data=TABLE, alternative="greater"), 4),
        (lambda: lmm.correlation(TABLE), 1),
        (lambda: lmm.contingency([[3, 9, 4], [8, 2, 4]]), 2),
        (lambda: lmm.regression("x ~ `$y_1$`", TABLE), 5),
        (lambda: lmm.regression("x ~ `$y_1$`", TABLE).bayes_factor("`$y_1$`"), 1),
        (lambda: lmm.describe("x", TABLE), 1),
        (lambda: lmm.ttest("x + `$y_1$` ~ 1", data=TABLE, null=(-0.1, 0.1)), 9),
        (lambda: lmm.ttest("x", data=TABLE.head(6), method="rank"), 3),
        (lambda: lmm.multinomial_test("<script>", data=TABLE), 2),
        (lambda: lmm.ab_test(5, 25, 10, 27), 3),
        (lambda: lmm.meta_analysis("x", "abs(`$y_1$`)", data=TABLE, labels="<script>"), 4),
        (lambda: lmm.reliability(TABLE), 2),
    ],
)
def test_every_kind_of_result_has_a_report_and_leaves_no_figure_open(call, figures, tmp_path, read_page):
    before, result = pyplot.get_fignums(), call()
    page = read_page(result.report(tmp_path / "out.html"))
    assert len(page.images) == figures
    assert all(paragraph in page.sections["text"] for paragraph in result.text().split("\n\n"))
    assert pyplot.get_fignums() == before


def test_a_report_replaces_neither_its_data_nor_another_kind_of_file(tmp_path):
    (data := tmp_path / "data.html").write_text("y\n1\n2\n4\n")
    result = lmm.ttest("y", data=data)
    with pytest.raises(lmm.Error, match="would overwrite the input"):
        result.report(data)
    with pytest.raises(lmm.Error, match=r"must end in \.html"):
        result.report(tmp_path / "notes.doc")
    assert data.read_text() == "y\n1\n2\n4\n"


def test_a_failure_while_drawing_leaves_the_earlier_report(tmp_path, monkeypatch):
    (path := tmp_path / "out.html").write_text("earlier")
    monkeypatch.setattr(lmm.BayesFactor, "plot", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        lmm.binomial_test(4, 15).report(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.html", "earlier")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1280, 660])  # a laptop, and the text of a printed page
def test_in_chromium_every_figure_loads_and_nothing_overflows(path, tmp_path, width):
    # The report may run no script, so a frame around it does the measuring.
    (tmp_path / "frame.html").write_text(
        f"""<iframe src="{path.as_uri()}" width="{width}" onload="
        const page = this.contentDocument, all = kind => [...page.querySelectorAll(kind)];
        document.title = [
            all('img').filter(image => image.naturalWidth > 0).length,
            all('html, .scroll, pre').filter(box => box.scrollWidth > box.clientWidth).length,
            all('script').length]"></iframe>"""
    )
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
    ]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", "--dump-dom", tmp_path / "frame.html"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert "<title>5,0,0</title>" in shown.stdout
