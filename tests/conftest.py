import matplotlib
import pytest

from tests.cases import SHARED

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def shared():
    """Find a public data set or reference file beside the checkout, or skip the test."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"the public file {name} is not shipped with the project")
        return SHARED / name

    return find
