import os

import pytest
from hypothesis import settings

import ketnet  # noqa: F401  (double precision before any test loads JAX)

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """The command's compilation cache stays out of the home folder."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
