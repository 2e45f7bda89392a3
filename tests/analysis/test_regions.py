"""Areas on the map, bands by wavelength, and the statistics of regions."""

import csv
import io

import numpy as np
import pytest
from rasterio.warp import transform, transform_bounds

from spectralift import Cube, InvalidInput, read, statistics, write

VALUES = np.random.default_rng(0).random((20, 30, 7)).astype("f4")
VALUES[4, 5, 2] = VALUES[..., 6] = np.nan
PLACE = {"crs": "EPSG:32633", "transform": (10, 0, 300000, 0, -10, 5800000)}
CUBE = Cube.from_array(VALUES, wavelengths=[400, 410, 420, 430, 440, 900, 910], **PLACE)
BOX = (300030, 5799920, 300100, 5799980)
"""Rows 2 to 7 and columns 3 to 9."""


def written(tmp_path, cube=CUBE, **options):
    write(cube, tmp_path / "part.tif", **options)
    return read(tmp_path / "part.tif")


def assert_describes(region, spectra):
    spectra = spectra.reshape(-1, 7)[:, :6].astype(float)
    assert region.pixels + region.masked == len(spectra)
    spectra = spectra[np.isfinite(spectra).all(axis=1)]
    assert region.pixels == len(spectra)
    for name in ("mean", "std", "min", "max"):
        assert getattr(region, name) == pytest.approx([*getattr(spectra, name)(axis=0), None])


@pytest.mark.parametrize(
    ("area", "rows", "columns"),
    [
        ({"bounds": BOX}, (2, 8), (3, 10)),
        ({"bounds": "300031,5799921,300091,5799979"}, (2, 8), (3, 10)),
        ({"bounds": (0, 5799985, 300015, 9e6)}, (0, 2), (0, 2)),
        (
            {"bounds": transform_bounds(32633, 4326, 300037, 5799927, 300093, 5799973), "crs": 4326},
            (2, 8),
            (3, 10),
        ),
    ],
)
def test_bounds_give_the_pixels_that_they_touch(tmp_path, area, rows, columns):
    part = written(tmp_path, **area)
    np.testing.assert_array_equal(part, VALUES[slice(*rows), slice(*columns)])
    assert part.info.transform == (10, 0, 300000 + 10 * columns[0], 0, -10, 5800000 - 10 * rows[0])


@pytest.mark.parametrize(
    ("bands", "wavelengths"),
    [
        ("412nm", (410,)),
        ("410-430nm", (410, 420, 430)),
        ("0.9um,0,425-1000", (900, 400, 430, 440, 900, 910)),
        ([437.5, "400 to 410 nm"], (440, 400, 410)),
    ],
)
def test_bands_are_chosen_by_wavelength_or_range(tmp_path, bands, wavelengths):
    assert written(tmp_path, bands=bands).info.wavelengths == wavelengths


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": (12, 52, 13, 53)}, "own are 300000, 5799800, 300300, 5800000.*EPSG:4326"),
        ({"bounds": BOX[::-1]}, "in that order"),
        ({"bounds": BOX, "window": (0, 0, 1, 1)}, "not both"),
        ({"bounds": BOX, "crs": "/etc/hostname"}, "not a code"),
        ({"bounds": BOX, "cube": VALUES}, "not on a map grid"),
        ({"crs": "EPSG:4326"}, "does not reproject"),
        ({"bands": "600nm"}, "nearest is at 440"),
        ({"bands": "500-800nm"}, "no band at 500 to 800"),
        ({"bands": "420"}, "as in 550nm"),
    ],
)
def test_an_area_or_wavelength_that_the_cube_lacks_is_refused_with_the_cause(tmp_path, options, words):
    with pytest.raises(InvalidInput, match=words):
        written(tmp_path, **options)


def test_a_window_is_described_by_its_valid_pixels(monkeypatch):
    monkeypatch.setattr("spectralift.analysis.regions._STRIP_BYTES", 500)
    for area in ({"window": (2, 3, 6, 7)}, {"bounds": BOX}):
        assert_describes(*statistics(CUBE, **area).regions, VALUES[2:8, 3:10])
    assert_describes(*statistics(VALUES + 1e4).regions, VALUES + 1e4)


def test_each_label_but_zero_is_a_region_on_any_whole_multiple_of_the_grid(monkeypatch):
    monkeypatch.setattr("spectralift.analysis.regions._STRIP_BYTES", 3000)
    coarse = np.random.default_rng(1).choice([0, 3, 10], (10, 15))
    labels = np.kron(coarse, np.ones((2, 2), int))
    for given in (coarse, labels):
        regions = statistics(CUBE, labels=given).regions
        assert [region.name for region in regions] == ["3", "10"]
        assert_describes(regions[1], VALUES[labels == 10])


def test_a_polygon_holds_the_pixels_whose_centres_are_in_it():
    corners = np.array([(0, 0), (10.2, 0), (0, 10.2)])
    inside = VALUES[np.add(*np.indices((20, 30))) < 10]
    on_map = corners * (10, -10) + (300000, 5800000)
    degrees = {"type": "Polygon", "coordinates": [np.transpose(transform(32633, 4326, *on_map.T)).tolist()]}
    for cube, polygon in ((VALUES, corners), (CUBE, on_map), (CUBE, degrees)):
        assert_describes(*statistics(cube, polygon=polygon).regions, inside)
    with pytest.raises(InvalidInput, match="outside the cube"):
        statistics(CUBE, polygon=corners)
    with pytest.raises(InvalidInput, match="three or more"):
        statistics(CUBE, polygon={"type": "Point", "coordinates": [1, 2]})


def test_features_are_named_regions_with_holes_and_the_table_has_a_row_a_band():
    def square(first, last):
        return [(first, first), (last, first), (last, last), (first, last)]

    features = [
        {"properties": {"Name": name}, "geometry": {"type": "MultiPolygon", "coordinates": [rings]}}
        for name, rings in {"=ring": [square(10, 13), square(11, 12)], "far": [square(50, 60)]}.items()
    ]
    found = statistics(VALUES, polygon={"type": "FeatureCollection", "features": features}, bands=[1, 0])
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert [(row["region"], row["pixels"]) for row in rows] == [("'=ring", "8")] * 2 + [("far", "0")] * 2
    assert float(rows[0]["mean"]) == pytest.approx((VALUES[10:13, 10:13, 1].sum() - VALUES[11, 11, 1]) / 8)
    assert rows[2]["mean"] == ""
