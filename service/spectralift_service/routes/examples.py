"""Cubes that the service makes itself, so that a new user has something to reconstruct."""

from typing import Self

from fastapi import APIRouter, Request, Response
from pydantic import model_validator
from starlette.concurrency import run_in_threadpool

from spectralift.examples import Starter
from spectralift.sensors.sensor import Sensor
from spectralift.sensors.simulation import Noise
from spectralift.store.errors import QueueFull, StorageFull
from spectralift.store.records import CubeRecord
from spectralift_service.bodies import read_json
from spectralift_service.context import Context, IdempotencyKey, Owner
from spectralift_service.made_cubes import PrepareStarter, StoreSimulation
from spectralift_service.openapi import json_body, takes
from spectralift_service.problems import TooLarge, documented
from spectralift_service.schemas import Reference

router = APIRouter(tags=["cubes"], responses=documented(StorageFull))


class SimulationRequest(Noise, json_schema_extra={"examples": [{"sensor": {"name": "sentinel-2a"}}]}):
    """Either a `sensor` or a `dictionary`."""

    sensor: Sensor | None = None
    dictionary: Reference | None = None
    """A stored pair, for the sensor that it was trained for."""

    @model_validator(mode="after")
    def _one_sensor(self) -> Self:
        if bool(self.sensor) == bool(self.dictionary):
            raise ValueError("give either a sensor or a dictionary")
        return self


@router.post(
    "/cubes/{id}/simulate",
    status_code=201,
    responses=documented(TooLarge),
    openapi_extra=takes(json_body(SimulationRequest)),
)
async def simulate_sensor(
    request: Request,
    response: Response,
    context: Context,
    owner: Owner,
    id: str,
    idempotency_key: IdempotencyKey = None,
) -> CubeRecord:
    """Store what a sensor would see of a hyperspectral cube."""
    asked = SimulationRequest.parse(await read_json(request))
    made = await run_in_threadpool(context.stores.tickets.id_for, owner, "cube", idempotency_key, id, asked)
    response.headers["location"] = f"/v1/cubes/{made}"
    return await context.pool.call(StoreSimulation(owner=owner, id=made, source=id, **dict(asked)))


@router.post("/starter", responses=documented(QueueFull))
async def prepare_starter(context: Context, owner: Owner) -> Starter:
    """Store a synthetic photo and its true spectra, and build the pair `starter` if there is none."""
    return await context.pool.call(PrepareStarter(owner=owner))
