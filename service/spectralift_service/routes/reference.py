"""What a client can choose from, and who it is."""

from fastapi import APIRouter

from spectralift.cubes.formats.registry import FORMATS
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.sensors import BuiltInSensor, built_in_sensors
from spectralift.methods import CODERS, LEARNERS
from spectralift.store.records import Page
from spectralift_service.context import Owner
from spectralift_service.schemas import Identity, Methods

router = APIRouter(tags=["reference"])


@router.get("/sensors")
def list_sensors() -> Page[BuiltInSensor]:
    """The sensors that a training can name."""
    return Page[BuiltInSensor](items=built_in_sensors())


@router.get("/methods")
def list_methods() -> Methods:
    return Methods(
        reconstruction=CODERS.schemas(),
        training=LEARNERS.schemas(),
        read=ReadOptions.model_json_schema(),
        formats={name: format.suffix for name, format in FORMATS.items()},
    )


@router.get("/me")
async def get_identity(owner: Owner) -> Identity:
    return Identity(owner=owner)
