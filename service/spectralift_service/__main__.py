"""`python -m spectralift_service`: the API, with its settings from the environment."""

import logging
import shlex
import sys

import uvicorn

from spectralift.errors import SpectraliftError
from spectralift.serving.keys import owners_by_key
from spectralift.serving.logs import start_logging
from spectralift.settings import Settings
from spectralift_service.app import create_app

log = logging.getLogger("spectralift_service")


def main() -> None:
    settings = Settings.load()
    start_logging(settings.log_level)
    owners = set(owners_by_key(settings).values())
    if owners and not settings.api_keys.get_secret_value().strip(", "):
        folder = shlex.quote(str(settings.data_dir))
        log.warning("requests need the generated key: `spectralift key --data-dir %s` prints it", folder)
    log.info("the API is starting", extra={"fields": {"host": settings.host, "port": settings.port}})
    uvicorn.run(
        create_app(settings.shared_by(len(owners))),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )


if __name__ == "__main__":
    try:
        main()
    except SpectraliftError as error:
        sys.exit(error.detail)
