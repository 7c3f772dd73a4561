"""The built package, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = {"lmmformula": "lmmformula", "families": "lmmformula/families", "templates": "lmmformula/templates"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, unpacked. It is built without the symbolic links, which a checkout on Windows lacks."""
    folder = tmp_path_factory.mktemp("package")
    for name in SOURCES:
        shutil.copytree(
            ROOT / name,
            folder / name,
            ignore=shutil.ignore_patterns("__pycache__", "families", "templates"),
            copy_function=shutil.copy,  # Wine lacks the call behind the default
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    build = "import shutil; shutil._winapi = None; "  # for Wine, as above
    build += "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    with zipfile.ZipFile(next((folder / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_every_source_file_under_one_name(installed):
    expected = {
        Path(target, path.relative_to(ROOT / name))
        for name, target in SOURCES.items()
        for path in (ROOT / name).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert {path for path in expected if not (installed / path).exists()} == set()
    assert {path.name.partition("-")[0] for path in installed.iterdir()} == {"lmmformula"}


def test_the_installed_package_fits_the_example_without_a_compiler_or_writing_to_itself(installed, tmp_path):
    before = sorted(installed.rglob("*"))
    code = "import lmmformula, lmmformula.cli; print(lmmformula.__file__); lmmformula.cli.main()"
    environment = os.environ | {"PYTHONPATH": str(installed), "PATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code, "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "g++" not in done.stderr, done.stderr
    assert done.stdout.startswith(str(installed)) and "Converged" in done.stdout
    assert sorted(installed.rglob("*")) == before
