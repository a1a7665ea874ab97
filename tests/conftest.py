from pathlib import Path

import pytest

from markovlab.core.errors import InputError
from markovlab.pipeline import ROOT
from markovlab.pipeline.steps.larvae import download
from markovlab.pipeline.studies import larva_source

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker(pytest.mark.shared_data)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data that cannot be distributed with the project."""
    if not SHARED.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def wheel():
    """The download that holds the larvae's tracks."""
    path = ROOT / "data" / "downloads" / larva_source()["file"]
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        try:
            download.fetch(larva_source(), path)
        except InputError:
            pytest.skip("the larvae's tracks cannot be downloaded")
    return path
