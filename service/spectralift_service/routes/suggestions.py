"""What fits a user's file: the pairs for a cube, and the bands in a response table."""

from contextlib import suppress

import numpy as np
from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.prior.choosing import is_photo, likely_sensors
from spectralift.sensors.curves import Curve, cell_widths
from spectralift.sensors.response_table import parse_table
from spectralift.store.index import AssetQuery
from spectralift.store.records import DictionaryRecord, Page
from spectralift.survey.bands import match_input
from spectralift_service.bodies import read_json
from spectralift_service.context import Context, Owner
from spectralift_service.openapi import json_body, takes
from spectralift_service.problems import TooLarge, documented

router = APIRouter(tags=["reference"])
_NEWEST_PAIRS = 200


class Suggestion(Model):
    dictionary: str
    """A stored pair's id, or a built-in pair's name."""


class ResponseTable(Model):
    csv: str = Field(max_length=2 << 20)
    """The table's text, as a training's sensor takes it."""


class ResponseBands(Model):
    wavelengths: list[float]
    """Each band's centre in nm."""
    band_pass: bool
    """Whether the curves look like a sensor's, and not like the spectra of materials."""


@router.get("/cubes/{id}/dictionaries")
def suggest_dictionaries(context: Context, owner: Owner, id: str) -> Page[Suggestion]:
    """The pairs that can take a cube, best first.

    The owner's pairs for the cube's own sensor lead. The built-in pairs follow, and then the owner's others.
    """
    info = context.stores.cubes.get(owner, id).info
    fitting: list[DictionaryRecord] = []
    for pair in context.stores.registry.page(owner, AssetQuery(limit=_NEWEST_PAIRS)).items:
        with suppress(InvalidInput):
            match_input(info, pair)
            fitting.append(pair)
    sensor = "srgb" if is_photo(info) else info.sensor
    own = [pair.id for pair in fitting if sensor and pair.sensor == sensor and pair.method != "prior"]
    names = dict.fromkeys(
        [*own, *likely_sensors(info), *(pair.id for pair in fitting if pair.method != "prior")]
    )
    return Page[Suggestion](items=[Suggestion(dictionary=name) for name in names])


@router.post(
    "/sensors/describe", responses=documented(TooLarge), openapi_extra=takes(json_body(ResponseTable))
)
async def describe_response_table(request: Request) -> ResponseBands:
    """The bands that a training would find in a response table."""
    return await run_in_threadpool(_bands, ResponseTable.parse(await read_json(request)).csv)


def _bands(text: str) -> ResponseBands:
    """A sensor's bands lie further apart than they are wide. Spectra all spread over the same range."""
    _, curves = parse_table(text)
    centres = [curve.centre for curve in curves]
    band_pass = np.ptp(centres) > np.median([_width(curve) for curve in curves])
    return ResponseBands(wavelengths=centres, band_pass=bool(band_pass))


def _width(curve: Curve) -> float:
    """The nm that hold the middle 80% of a curve's area. Unlike the FWHM, that withstands a spike."""
    area = np.cumsum(np.maximum(curve.response, 0) * cell_widths(curve.wavelengths))
    return float(np.ptp(np.interp([0.1, 0.9], area / area[-1], curve.wavelengths)))
