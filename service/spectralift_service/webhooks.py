"""Calling the webhooks of ended jobs, as Standard Webhooks says. Any number of API processes may do so."""

import asyncio
import base64
import logging
import secrets
from contextlib import suppress

from redis import RedisError
from starlette.concurrency import run_in_threadpool

from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.store.errors import NotFound
from spectralift.store.records import now
from spectralift.store.stores import Stores
from spectralift.store.webhooks import Call
from spectralift_service.addresses import allowed, client_options

log = logging.getLogger(__name__)
_AT_ONCE = 256
_ANSWER_SECONDS = 15
_POLL_SECONDS = 0.1
_GONE = 410


def signing_secret(stores: Stores, owner: str, replace: bool = False) -> str:
    """An owner's own, made on first use. It lies in the store, which outlasts the queue's data."""
    key = f"secrets/{owner}/webhook"
    if replace:
        stores.objects.delete(key)
    with suppress(NotFound):
        return stores.objects.get(key).decode()
    stores.objects.create(key, b"whsec_" + base64.b64encode(secrets.token_bytes(32)))
    return stores.objects.get(key).decode()


def check_webhook(stores: Stores, url: str) -> str:
    """Refuse an address that cannot be called. Gives its origin, which is all that a job's record shows."""
    origin = allowed(stores.settings, url, "webhook").origin
    if origin.startswith("s3:"):
        raise InvalidInput("A webhook starts with https:// or http://.", "invalid_address", "webhook")
    return origin


async def call_webhooks(stores: Stores) -> None:
    calls: set[asyncio.Task[None]] = set()
    async with asyncio.TaskGroup() as group:
        while stores.settings.allowed_urls:
            with suppress(RedisError):
                due = stores.jobs.webhooks.take
                for call in await run_in_threadpool(due, _AT_ONCE - len(calls), _ANSWER_SECONDS + 5):
                    calls.add(task := group.create_task(_attempt(stores, call)))
                    task.add_done_callback(calls.discard)
            await asyncio.sleep(_POLL_SECONDS)


async def _attempt(stores: Stores, call: Call) -> None:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            status = await _post(stores, call)
        done, outcome = 200 <= status < 300 or status == _GONE, f"the status {status}"
    except Exception as error:  # whose words may hold the address
        done, outcome = False, error.code if isinstance(error, SpectraliftError) else type(error).__name__
    fields = {"job_id": call.job, "owner": call.owner}
    log.log(logging.INFO if done else logging.WARNING, "a webhook got %s", outcome, extra={"fields": fields})
    with suppress(RedisError):
        await run_in_threadpool(
            stores.jobs.webhooks.forget if done else stores.jobs.webhooks.postpone, call.job
        )


async def _post(stores: Stores, call: Call) -> int:
    # Both would slow the API's start.
    import httpx
    from standardwebhooks import Webhook

    check_webhook(stores, call.url)  # the operator's list may have changed
    secret, id, sent = await run_in_threadpool(signing_secret, stores, call.owner), f"msg_{call.job}", now()
    headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": Webhook(secret).sign(id, sent, call.body),
    }
    async with (
        httpx.AsyncClient(**client_options(_ANSWER_SECONDS)) as http,
        http.stream("POST", call.url, content=call.body, headers=headers) as response,
    ):
        return response.status_code
