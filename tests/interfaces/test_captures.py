"""Calibration, real pairs and scoring through the command line, locally and through a service."""

import json
from pathlib import Path

import httpx
import numpy as np
import pytest

import spectralift
from spectralift import Cube, Pair, read
from tests.formats.test_raw import LIGHT, dng

QUICK = "--atoms 16 --patches 50 --network-steps 0"
CORNERS = [70, 10, 70, 70, 110, 70, 110, 10]


@pytest.fixture(params=["local", "service"])
def where(request, demo):
    return "" if request.param == "local" else f"--url {demo.url}"


def test_one_chart_calibrates_a_folder_of_frames_and_is_saved_for_later_ones(run, where):
    chart = f"--chart {','.join(map(str, CORNERS))} --save-calibration light.json"
    run(f"reconstruct frames -d nikon-d5100 -o out {chart} {where}")
    run("reconstruct frames/2.tif -d nikon-d5100 -o later.tif --calibration light.json")
    np.testing.assert_allclose(read("later.tif"), read("out/2.tif"), atol=1e-3)
    chart = spectralift.read_chart(read("frames/1.tif"), np.reshape(CORNERS, (4, 2)))
    expected = spectralift.reconstruct(read("frames/2.tif"), "nikon-d5100", calibration={"chart": chart})
    np.testing.assert_allclose(read("out/2.tif"), expected, atol=1e-3)
    as_shot = spectralift.reconstruct(read("frames/2.tif"), "nikon-d5100", check_input=False)
    before, after = (spectralift.evaluate(result, read("truth.tif")).psnr for result in (as_shot, expected))
    assert after > before + 6


def test_a_chart_or_a_white_reference_may_be_a_file(run):
    chart = spectralift.read_chart(read("frames/1.tif"), np.reshape(CORNERS, (4, 2)))
    np.savetxt("chart.csv", chart[:, ::-1], delimiter=",", header="B,G,R", comments="")
    np.save("white.npy", np.tile(chart[18], (8, 8, 1)))
    for option, calibration in (
        ("--chart chart.csv", {"chart": chart}),
        ("--white white.npy --white-reflectance 0.9", {"white": chart[18], "reflectance": 0.9}),
    ):
        run(f"reconstruct frames/2.tif -d nikon-d5100 -o out.npy --overwrite {option}")
        expected = spectralift.reconstruct(read("frames/2.tif"), "nikon-d5100", calibration=calibration)
        np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-4)


def test_a_flat_field_evens_out_a_frame_and_is_found_again_by_a_saved_calibration(run, where):
    frame = read("frames/2.tif").values()
    uneven = np.linspace(0.4, 1, frame.shape[1])[:, None] * np.ones_like(frame)
    white = frame.max((0, 1))
    np.save("shot.npy", frame * uneven)
    np.save("white.npy", white * uneven)
    expected = spectralift.reconstruct(frame, "nikon-d5100", calibration={"white": white})
    for option in ("--white white.npy --save-calibration kept/light.json", "--calibration kept/light.json"):
        run(f"reconstruct shot.npy -d nikon-d5100 -o out.npy --overwrite {option} {where}")
        np.testing.assert_allclose(np.load("out.npy"), expected, atol=2e-3)


def test_real_pairs_train_as_they_are_and_the_record_names_the_files(run, where):
    for folder in ("high", "low"):
        Path(folder).mkdir()
    for name, exposure in zip("abc", (1, 1, 2), strict=True):
        cube = read(f"train/{name}.tif")
        photo = spectralift.simulate(cube, "nikon-d5100").values().repeat(2, 0).repeat(2, 1)[6:] * exposure
        for folder, values, transform in (
            ("high", cube.values(), (2, 0, 400_000, 0, -2, 5_000_000)),
            ("low", photo, (1, 0, 400_000, 0, -1, 4_999_994)),
        ):
            placed = Cube.from_array(values, crs="EPSG:32633", transform=transform)
            spectralift.write(placed, f"{folder}/{name}.tif")
    printed = run(f"train high --low low {QUICK} -o real.npz {where}").out
    for fact in ("few-band cube a.tif were resampled", "93×128 pixels", "pair c.tif was divided by 2,"):
        assert fact in printed
    assert Pair.load("real.npz").dark is None
    assert "wrong way round" in run(f"train low --low high -o wrong.npz {where}", status=1).err


def test_a_folder_is_scored_with_one_peak_which_is_printed(run):
    for name, scale in (("a", 100), ("b", 4000)):
        for folder, error in (("results", 1), ("truths", 0)):
            Path(folder).mkdir(exist_ok=True)
            np.save(f"{folder}/{name}.npy", np.full((4, 4, 3), scale + error, np.float32))
    for option, peak in (("", 4000), ("--peak 10000", 10_000)):
        scores = json.loads(run(f"evaluate results truths --json {option}").out)["files"].values()
        assert [(each["peak"], each["psnr"]) for each in scores] == [
            (peak, pytest.approx(20 * np.log10(peak)))
        ] * 2
    assert "Peak" in run("evaluate results truths").out


def test_a_job_scores_against_a_reference_with_other_pixels_and_bands(client):
    truth = read("truth.tif")
    coarse = truth.values().reshape(60, 2, 80, 2, 31).mean((1, 3))[..., ::2]
    reference = Cube.from_array(coarse, wavelengths=truth.info.wavelengths[::2])
    job = client.submit("scene.tif", "my-camera", reference=reference, window=(20, 40, 60, 80), peak=2)
    metrics = client.wait(job, timeout=120).result.metrics
    assert (metrics.pixels, metrics.peak, len(metrics.decisions)) == (30 * 40, 2, 3)
    assert metrics.rmse < 0.02


def test_a_raw_upload_is_reconstructed_and_each_download_says_that_it_is_an_estimate(client, demo):
    job = client.submit(dng(Path("shot.dng"), LIGHT), "nikon-d5100", calibration={"white": [1, 1, 1]})
    result = client.wait(job, timeout=120).result.cube
    for format in ("npy", "tif", "zarr"):
        reply = httpx.get(f"{demo.url}/v1/cubes/{result}/data", params={"format": format}, trust_env=False)
        Path("download").write_bytes(reply.raise_for_status().content)
        info = read("download").info
        assert (info.shape[:2], "estimate" in info.provenance) == (LIGHT.shape[:2], True)
