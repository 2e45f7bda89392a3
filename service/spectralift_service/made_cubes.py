"""What the example routes run in the parser pool."""

from collections.abc import Callable
from functools import cache

from spectralift.cubes.cube import Cube
from spectralift.cubes.views import cut
from spectralift.examples import Starter
from spectralift.prior.pairs import STARTER
from spectralift.sensors.sensor import Sensor
from spectralift.sensors.simulation import Noise, noisy, simulate
from spectralift.store.cubes import StoredCube
from spectralift.store.stores import Stores
from spectralift.survey.bands import as_seen, match_input
from spectralift_service.built_in import FindPair
from spectralift_service.filenames import without_suffix
from spectralift_service.tasks import Task


class StoreSimulation(Task[StoredCube]):
    owner: str
    id: str
    source: str
    sensor: Sensor | None
    dictionary: str | None
    snr: float | None
    seed: int

    def run(self, stores: Stores) -> StoredCube:
        if earlier := stores.cubes.find(self.owner, self.id):
            return earlier
        record = stores.cubes.get(self.owner, self.source)
        cube = stores.cubes.open(record)
        if self.sensor:
            seen, label = simulate(cube, self.sensor), self.sensor.name
        else:
            pair = FindPair(owner=self.owner, reference=self.dictionary or "").run(stores)
            bands = match_input(cube.info, pair).bands
            seen, label = cut(as_seen(cube, stores.registry.load(pair.id)), bands=bands), pair.name
        seen = noisy(seen, Noise(snr=self.snr, seed=self.seed))
        stem = without_suffix(record.filename or "cube")[:200]
        return stores.cubes.add(self.owner, self.id, seen, f"{stem}-{(label or 'simulated')[:40]}", "made")


class PrepareStarter(Task[Starter]):
    owner: str

    def run(self, stores: Stores) -> Starter:
        from spectralift.examples import scene, starter  # colour-science takes a second to import

        owner = self.owner

        def stored(name: str, make: Callable[[], Cube]) -> str:
            # Asking again gives the same cubes, as long as the ticket lasts and they have not been deleted.
            id = stores.tickets.id_for(owner, "example", name)
            return (stores.cubes.find(owner, id) or stores.cubes.add(owner, id, make(), name, "made")).id

        FindPair(owner=owner, reference=STARTER).run(stores)
        example = cache(scene.example_scene)
        truth = stored("synthetic-truth", example)
        photo = stored("synthetic-photo", lambda: starter.photo_of(example()))
        return Starter(photo=photo, truth=truth, dictionary=STARTER, training=None)
