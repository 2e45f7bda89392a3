"""The service from Python."""

from spectralift.client.client import Client
from spectralift.client.resources import DEFAULT_URL
from spectralift.client.transport import ServiceError

__all__ = ["DEFAULT_URL", "Client", "ServiceError"]
