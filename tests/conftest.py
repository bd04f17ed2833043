import os
import runpy
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public scans and format samples, which is not part of the repository."""
    if "AMODAL_TEST_DATA" not in os.environ:
        pytest.skip("AMODAL_TEST_DATA is not set")
    return Path(os.environ["AMODAL_TEST_DATA"])


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Prepared data stays out of the user's own cache folder."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("AMODAL_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def known_room():
    """Makes the result of a room of boxes, which known_room.py describes."""
    return runpy.run_path(str(Path(__file__).with_name("known_room.py")))["known_room"]
