"""What a client can choose from, and who it is."""

from contextlib import suppress

from fastapi import APIRouter
from redis import RedisError

from spectralift.cubes.options import ReadOptions
from spectralift.derived.indices import INDICES
from spectralift.formats.registry import FORMATS, SPECTRA_SUFFIXES
from spectralift.methods import CODERS, LEARNERS
from spectralift.sensors.sensor import BuiltInSensor, built_in_sensors
from spectralift.store.errors import Unavailable
from spectralift.store.records import Identity, Page
from spectralift_service.context import Context, Owner
from spectralift_service.schemas import Methods, WebhookSecret
from spectralift_service.webhooks import signing_secret

router = APIRouter(tags=["reference"])


@router.get("/sensors")
def list_sensors() -> Page[BuiltInSensor]:
    """The sensors that a training can name. Each name also serves as a dictionary."""
    return Page[BuiltInSensor](items=built_in_sensors())


@router.get("/methods")
def list_methods() -> Methods:
    return Methods(
        reconstruction=CODERS.schemas(),
        training=LEARNERS.schemas(),
        read=ReadOptions.model_json_schema(),
        formats={name: format.suffix for name, format in FORMATS.items()},
        indices=INDICES,
        spectra_suffixes=SPECTRA_SUFFIXES,
    )


@router.get("/me")
def get_identity(context: Context, owner: Owner) -> Identity:
    """The key's owner, with how much of the queue and the store they use and may use."""
    with suppress(RedisError, Unavailable):
        quotas = context.stores.quotas
        return Identity(owner=owner, jobs=quotas.job_use(owner), bytes=quotas.byte_use(owner))
    return Identity(owner=owner)


@router.get("/webhook-secret")
def get_webhook_secret(context: Context, owner: Owner) -> WebhookSecret:
    """The key that signs the webhook calls for this owner's jobs."""
    return WebhookSecret(secret=signing_secret(context.stores, owner))


@router.post("/webhook-secret")
def replace_webhook_secret(context: Context, owner: Owner) -> WebhookSecret:
    """Make a new key, which signs every call from now on."""
    return WebhookSecret(secret=signing_secret(context.stores, owner, replace=True))
