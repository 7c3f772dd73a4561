"""The manual's examples run, and its site builds without a broken link."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from matplotlib import pyplot

import lmmformula as lmm
from lmmformula.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^( *)```python[^\S\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Each block, after enough empty lines that a traceback names the page's own line."""
    text = page.read_text("utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(2)) + re.sub(rf"(?m)^{found[1]}", "", found[2])
        for found in EXAMPLE.finditer(text)
    ]


@pytest.mark.parametrize(
    "page", [*filter(examples, PAGES)], ids=lambda page: page.relative_to(ROOT).as_posix()
)
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    try:
        for code in examples(page):
            exec(compile(code, page, "exec"), names)
    finally:
        pyplot.close("all")


@pytest.mark.skipif(not (ROOT / "lmmformula/families").is_dir(), reason="this checkout has no symbolic links")
def test_the_site_builds_with_every_page_in_its_navigation_and_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "-f", ".mkdocs.yml", "-d", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    assert {page.stem for page in PAGES[1:]} <= {page.stem for page in tmp_path.rglob("*.html")}
    assert r"\|" not in (tmp_path / "reference/formulas.html").read_text("utf-8")
    reference = (tmp_path / "reference/api.html").read_text("utf-8")
    anchors = {anchor.rpartition(".")[2] for anchor in re.findall(r'<h\d id="([^"]+)"', reference)}
    assert {*lmm.__all__, *(name for name in dir(lmm.Fit) if name[0] != "_")} - anchors == set()


def test_the_readmes_links_lead_to_files():
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[0].read_text("utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_commands_in_the_manual_use_options_that_exist():
    commands = typer.main.get_command(app).commands
    lines = [line for page in PAGES for line in page.read_text("utf-8").splitlines()]
    used = [
        line.split() for line in lines if re.match(r"lmmformula \w+ ", line) and line.split()[1] in commands
    ]
    assert len(used) > 10
    for _, name, *words in used:
        known = {flag for option in commands[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}
