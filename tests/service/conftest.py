import pytest

from tests.servers import serve
from tests.service.scenes import download_pair, train


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A keyless service with default settings, for tests that do not disturb it."""
    with serve(tmp_path_factory.mktemp("service") / "data") as server:
        yield server


@pytest.fixture(scope="session")
def pair(service):
    """The service's pair `camera`, from 8 bands to 31."""
    return download_pair(service, train(service, "camera"))
