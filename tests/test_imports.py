"""Imports point one way, counting those inside functions and those for type checkers."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def imports():
    """Each module's name, with the names of the package's modules that it imports."""
    files = {}
    for path in (x for top in ("lmmformula", "families", "templates") for x in (ROOT / top).rglob("*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        files[".".join(parts if parts[0] == "lmmformula" else ("lmmformula", *parts))] = path

    def find(*names):
        return next((x for name in names for x in (name, f"{name}.__init__") if x in files), None)

    graph = {}
    for module, path in files.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found |= {find(alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                found |= {find(f"{base}.{alias.name}", base) for alias in node.names}
        graph[module] = found - {None}
    return graph


def test_no_files_import_each_other(imports):
    assert "lmmformula.plots.bayes_factors" in imports["lmmformula.bayes_factors.result"]  # a lazy one
    assert "lmmformula.errors" in imports["lmmformula.families.registry"]
    TopologicalSorter(imports).prepare()  # its CycleError names the ring


def folder_of(module):
    """A module at the package's top counts as a folder of its own."""
    return module.removeprefix("lmmformula.").rpartition(".")[0] or module


def test_no_folders_import_each_other(imports):
    folders = {}
    for module, used in imports.items():
        own = folder_of(module)
        folders.setdefault(own, set()).update(set(map(folder_of, used)) - {own})
    assert "posterior" in folders["api"]
    TopologicalSorter(folders).prepare()
