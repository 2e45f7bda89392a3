"""The service from Python."""

from spectralift.client.client import Client
from spectralift.client.transport import ServiceError

__all__ = ["Client", "ServiceError"]
