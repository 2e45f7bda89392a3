import pytest

from tests.servers import serve
from tests.service.scenes import download_pair, train
from tests.service.sites import running_site


@pytest.fixture(scope="session")
def site():
    """Its pages may call `service`, which may reach its folder /open."""
    with running_site() as started:
        yield started


@pytest.fixture(scope="session")
def secure_site(tmp_path_factory):
    certificate = tmp_path_factory.mktemp("tls") / "site.pem"
    with running_site(certificate) as started:
        started.certificate = certificate
        yield started


@pytest.fixture(scope="session")
def service(tmp_path_factory, site, secure_site):
    """A keyless service with default limits, for tests that do not disturb it."""
    reach = {"ALLOWED_ORIGINS": site.url, "ALLOWED_URLS": f"{site.url}/open, {secure_site.url}"}
    trust = {"SSL_CERT_FILE": str(secure_site.certificate)}
    with serve(tmp_path_factory.mktemp("service") / "data", env=trust, **reach) as server:
        yield server


@pytest.fixture(scope="session")
def pair(service):
    """The service's pair `camera`, from 8 bands to 31."""
    return download_pair(service, train(service, "camera"))
