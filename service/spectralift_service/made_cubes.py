"""What the example routes run in the parser pool."""

from collections.abc import Callable
from functools import cache, partial

from spectralift.cubes.cube import Cube
from spectralift.cubes.sensors import Sensor
from spectralift.cubes.simulation import simulate
from spectralift.examples import Starter
from spectralift.store.cubes import StoredCube
from spectralift.store.errors import NotFound
from spectralift.store.records import new_id
from spectralift.store.stores import Stores
from spectralift_service.downloads import without_suffix
from spectralift_service.schemas import TrainingRequest
from spectralift_service.submissions import submit_training


def store_simulation(stores: Stores, owner: str, id: str, source: str, sensor: Sensor) -> StoredCube:
    if earlier := stores.cubes.find(owner, id):
        return earlier
    record = stores.cubes.get(owner, source)
    seen = simulate(stores.cubes.open(record), sensor)
    stem = without_suffix(record.filename or "cube")[:200]
    return stores.cubes.add(owner, id, seen, f"{stem}-{(sensor.name or 'simulated')[:40]}")


def prepare_starter(stores: Stores, owner: str) -> Starter:
    from spectralift.examples import scene, starter  # colour-science takes a second to import

    def stored(name: str, make: Callable[[], Cube]) -> str:
        # Asking again gives the same cubes, as long as the ticket lasts and they have not been deleted.
        id = stores.tickets.id_for(owner, "example", name)
        return (stores.cubes.find(owner, id) or stores.cubes.add(owner, id, make(), name)).id

    training = None
    try:
        stores.registry.resolve(owner, starter.NAME)
    except NotFound:
        scenes = tuple(
            stored(f"synthetic-training-{n + 1}", partial(starter.starter_scenes, n))
            for n in range(starter.CUBES)
        )
        request = TrainingRequest(
            cubes=scenes, sensor=starter.SENSOR, name=starter.NAME, params=starter.PARAMS
        )
        training = submit_training(stores, owner, new_id(), request).id
    example = cache(scene.example_scene)
    truth = stored("synthetic-truth", example)
    photo = stored("synthetic-photo", lambda: starter.photo_of(example()))
    return Starter(photo=photo, truth=truth, dictionary=starter.NAME, training=training)
