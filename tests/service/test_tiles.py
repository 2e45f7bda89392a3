"""Map tiles, held against GDAL's own warper."""

import io
import json

import httpx
import morecantile
import numpy as np
import pytest
from PIL import Image
from rasterio import warp
from rasterio.transform import Affine, from_bounds

import spectralift
from spectralift import Cube
from spectralift.geo.web_tiles import WebMap
from tests.servers import Api, serve
from tests.service.scenes import refused, seen

MERCATOR = morecantile.tms.get("WebMercatorQuad")
UTM = {"crs": "EPSG:32633", "transform": (30, 0, 390000, 0, -30, 5820000)}
RAMPS = np.dstack(np.mgrid[:300, :400]).astype(np.float32)


def warped(values, crs, transform, tile):
    made, target = np.full((values.shape[2], 256, 256), np.nan, np.float32), MERCATOR.xy_bounds(tile)
    warp.reproject(
        values.transpose(2, 0, 1).copy(),
        made,
        src_transform=Affine(*transform),
        src_crs=crs,
        dst_transform=from_bounds(*target, 256, 256),
        dst_crs="EPSG:3857",
        dst_nodata=np.nan,
        tolerance=0,
    )
    return made.transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("crs", "transform", "by_points"),
    [
        (*UTM.values(), False),
        (*UTM.values(), True),
        ("EPSG:32760", (20, 9, 815000, 9, -20, 8140000), False),  # turned, and across the antimeridian
        ("EPSG:4326", (0.1, 0, -20, 0, -0.1, 60), False),
    ],
)
def test_a_tile_shows_the_pixels_that_gdal_puts_there(crs, transform, by_points):
    points = [(r, c, *(Affine(*transform) @ (c, r)), 0) for r in (0, 150, 300) for c in (0, 200, 400)]
    cube = Cube.from_array(RAMPS, crs=crs, **({"gcps": points} if by_points else {"transform": transform}))
    place = WebMap(cube.info)
    (x,), (y,) = warp.transform(crs, "EPSG:4326", *([at] for at in Affine(*transform) @ (200, 150)))
    (west, south, east, north), (_, last) = place.extent
    assert west < x < east
    assert south < y < north
    for zoom in (last + 2, last, last - 2):
        tile = MERCATOR.tile(x, y, zoom)
        made, expected = place.tile(cube, zoom, tile.x, tile.y).values(), warped(RAMPS, crs, transform, tile)
        assert np.mean(np.isnan(made) != np.isnan(expected)) < 0.01
        assert np.nanmax(np.abs(made - expected)) <= max(1, 2 ** (last - zoom))
    assert np.isnan(place.tile(cube, 9, 3, 3).values()).all()


def picture(address):
    answer = httpx.get(address, trust_env=False)
    assert answer.headers["content-type"] == "image/png", answer.text
    return np.asarray(Image.open(io.BytesIO(answer.content)).convert("RGBA"))


def tile_of(layer):
    tile = MERCATOR.tile(*layer["center"][:2], layer["maxzoom"])
    return tile, layer["tiles"][0].format(**tile._asdict())


def test_a_result_its_error_and_an_index_are_layers_with_no_data_transparent(service, pair, tmp_path):
    low = seen()
    low[15:25, 20:30] = np.nan
    spectralift.write(Cube.from_array(low, **UTM), tmp_path / "low.tif")
    cube = service.http.post("/v1/cubes", content=(tmp_path / "low.tif").read_bytes()).json()["id"]
    result = service.finish(
        service.submit("reconstructions", cube=cube, dictionary="camera", expected_error=True)
    )["result"]
    spectra = service.download(result["cube"])
    index = {"derive": json.dumps({"indices": ["R600 - R500"]})}
    for id, query, values in (
        (result["cube"], {}, None),
        (result["cube"], {"band": "550nm"}, spectra[..., 15:16]),
        (result["cube"], index, spectra[..., 20:21] - spectra[..., 10:11]),
        (result["expected_error"], {}, service.download(result["expected_error"])),
    ):
        tile, address = tile_of(service.http.get(f"/v1/cubes/{id}/tilejson.json", params=query).json())
        drawn = picture(address)
        expected = warped(spectra[..., :1] if values is None else values, *UTM.values(), tile)[..., 0]
        assert np.mean((drawn[..., 3] == 0) != np.isnan(expected)) < 0.002
        shown = (drawn[..., 3] > 0) & np.isfinite(expected)
        if values is None:
            assert np.ptp(drawn[shown][:, :3], axis=1).any()
        else:
            assert np.corrcoef(drawn[shown][:, 0], expected[shown])[0, 1] > 0.97
    refused(service.http.get(f"/v1/cubes/{cube}/tiles/2/4/0.png"), 422, "0 to 3")
    refused(service.http.get(f"/v1/cubes/{service.upload(low)}/tilejson.json"), 422, code="no_position")


def test_with_keys_the_tiles_address_opens_that_cubes_tiles_and_nothing_else(tmp_path):
    spectralift.write(Cube.from_array(RAMPS, **UTM), tmp_path / "ramps.tif")
    key = "k" * 32
    with serve(tmp_path / "data", api_keys=key) as server:
        owner, stranger = Api(server.url, key).http, Api(server.url).http
        id = owner.post("/v1/cubes", content=(tmp_path / "ramps.tif").read_bytes()).json()["id"]
        _, address = tile_of(owner.get(f"/v1/cubes/{id}/tilejson.json").json())
        assert key not in address
        assert picture(address)[..., 3].any()
        refused(stranger.get(f"/v1/cubes/{id}/tiles/0/0/0.png"), 401)
        refused(stranger.get("/download", params={"token": address.rpartition("token=")[2]}), 404)
        refused(stranger.get(address + "x"), 404)
