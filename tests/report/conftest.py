import pandas
import pytest

import medfeat
from medfeat.simulation.scans import write_scans
from tests.report import studies


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """Awkward labels, two pipelines of which one is tuned, and a column that tells the label."""
    folder = tmp_path_factory.mktemp("awkward")
    study = studies.arrays(studies.AWKWARD, each=5)
    site = [f"<img src=x>{n // 5}" for n in range(20)]
    data = studies.manifest(folder / "data", study, site=site)
    tuned = {"name": "<b>tuned", "descriptors": [{"name": "glcm", "levels": {"tune": [4, 8]}}]}
    pipeline = studies.PIPELINE | {"name": "</title>", "compare": [{"name": "@plain"}, tuned]}
    return medfeat.evaluate(pipeline, data, folder / "run", folds=3, jobs=1, cache=False)


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    return write_scans(tmp_path_factory.mktemp("scans"), patients=5)


@pytest.fixture(scope="session")
def detection_run(scans):
    """With boundary maps. Some lesions have no candidate."""
    candidates = pandas.read_csv(scans.with_name("candidates.csv"))
    settings = {"filters.0.trees": 1, "filters.0.tokens": 8, "sampler.offsets": [-1, 0, 1]}
    options = {"settings": settings, "folds": 2, "jobs": 1, "cache": False}
    output = scans.with_name("run")
    return medfeat.evaluate("seff2015", scans, output, candidates=candidates[6:], **options)
