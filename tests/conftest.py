import os
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

# Some tests give a process an empty cache folder. It need not compile the kernels again for that.
os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("spectralift") / "kernels"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real cubes and format samples, which is not part of the project."""
    folder = Path(os.environ.get("SPECTRALIFT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs real cubes: set SPECTRALIFT_TEST_DATA to their folder")
    return folder
