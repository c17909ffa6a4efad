import pytest

import medfeat
from medfeat.simulation.scans import write_scans
from tests.models.fixture_models import FOLDER


@pytest.fixture(scope="session")
def model_file():
    return FOLDER / "frames-vlad.model"


@pytest.fixture(scope="session")
def model(model_file):
    return medfeat.load(model_file)


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    return write_scans(tmp_path_factory.mktemp("scans"), patients=4, seed=1)
