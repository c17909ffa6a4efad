import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MEDFEAT_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def run_medfeat(tmp_path):
    """Runs the real command in the test's folder, and checks its exit status."""

    def run(*words, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "medfeat", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """The manifest of a small simulated video study whose classes differ. Do not edit its files."""
    from medfeat.simulation.recordings import write_recordings

    return write_recordings(tmp_path_factory.mktemp("recordings"), patients=6, frames=8, size=256)
