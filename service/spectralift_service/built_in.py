"""Built-in pairs in the service: one is stored for an owner when they first name it."""

from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from spectralift.prior.pairs import STARTER, built_in_pair, sensor_of
from spectralift.store.errors import NotFound
from spectralift.store.records import FORMAT_VERSION, DictionaryRecord
from spectralift.store.stores import Stores
from spectralift_service.context import Parts
from spectralift_service.tasks import Task


def stored_pair(stores: Stores, owner: str, reference: str) -> DictionaryRecord:
    """The owner's pair by id or name. Their own names come before the built-in ones, in any spelling."""
    sensor = sensor_of(reference)
    if not sensor:
        return stores.registry.resolve(owner, reference)
    for name in (reference,) if reference == STARTER else (reference, sensor):
        with suppress(NotFound):
            pair = stores.registry.resolve(owner, name)
            built_in = (pair.method, pair.origin, pair.job) == ("prior", "made", None)
            # An earlier release's built-in pair gets a new version.
            if not built_in or pair.format_version == FORMAT_VERSION:
                return pair
    raise stores.registry.missing()


class FindPair(Task[DictionaryRecord]):
    """`stored_pair`, which first builds a built-in pair that the owner lacks. That needs no kernel."""

    owner: str
    reference: str

    def run(self, stores: Stores) -> DictionaryRecord:
        try:
            return stored_pair(stores, self.owner, self.reference)
        except NotFound:
            if not (sensor := sensor_of(self.reference)):
                raise
        name = STARTER if self.reference == STARTER else sensor
        # Requests that come together get one id, and so make one version.
        id = stores.tickets.id_for(self.owner, f"built-in pair {FORMAT_VERSION}", name)
        return stores.registry.add(self.owner, id, built_in_pair(sensor), name, origin="made")


async def provide_pair(context: Parts, owner: str, reference: str | None) -> None:
    """Build the pair in the parser pool, if the name is a built-in one that the owner has not used yet."""
    if reference and sensor_of(reference):
        try:
            await run_in_threadpool(stored_pair, context.stores, owner, reference)
        except NotFound:
            await context.pool.call(FindPair(owner=owner, reference=reference))
