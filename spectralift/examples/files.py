"""The small synthetic files that the manual's examples use."""

from pathlib import Path

import numpy as np

import spectralift
from spectralift.analysis.previews import preview_png
from spectralift.cubes.cube import Cube
from spectralift.examples.deliveries import under_tungsten, with_chart, write_sentinel_2
from spectralift.examples.reflectances import WAVELENGTHS
from spectralift.examples.scene import example_scene, training_scene
from spectralift.examples.starter import photo_of
from spectralift.files.paths import prepare_targets
from spectralift.prior.pairs import STARTER, built_in_pair
from spectralift.progress import OnProgress, ignore_progress
from spectralift.sensors.sensor import Sensor
from spectralift.sensors.simulation import simulate

FILES = {
    **{f"train/{name}.tif": "a scene to train on: 31 bands, 400 to 700 nm" for name in "abc"},
    "truth.tif": "another such scene, of other paints",
    "camera.csv": "the responses of an imagined camera with 8 bands",
    "scene.tif": "truth.tif as that camera sees it",
    "my-camera.npz": "a pair for that camera, trained on train/",
    "photo.png": "truth.tif as an ordinary photo",
    "starter.npz": "the starter pair, for photos",
    "library.csv": "200 spectra of train/a.tif, as a table",
    "frames/1.tif": "truth.tif with a ColorChecker, in a Nikon's raw RGB under a tungsten lamp",
    "frames/2.tif": "the same without the chart",
    "sentinel-2.zip": "fields and a cloud, laid out as a Sentinel-2 Level-2A product",
}


def write_examples(folder: Path, overwrite: bool = False, on_progress: OnProgress = ignore_progress) -> None:
    prepare_targets([folder / name for name in FILES], overwrite)
    scenes, truth = [training_scene(100 + seed, 96, 128) for seed in range(3)], example_scene(120, 160)
    camera = Sensor(csv=_camera_table())
    for name, scene in zip("abc", scenes, strict=True):
        spectralift.write(scene, folder / f"train/{name}.tif")
    spectralift.write(truth, folder / "truth.tif")
    spectralift.write(simulate(truth, camera), folder / "scene.tif")
    (folder / "camera.csv").write_text(_camera_table())
    (folder / "photo.png").write_bytes(preview_png(photo_of(truth)))
    pair = spectralift.train(scenes, sensor=camera, on_progress=on_progress, atoms=256, network_steps=1000)
    pair.save(folder / "my-camera.npz")
    built_in_pair(STARTER).save(folder / "starter.npz")
    rows = scenes[0].values().reshape(-1, len(WAVELENGTHS))[::61][:200]
    spectralift.write(Cube.from_array(rows, "table", wavelengths=WAVELENGTHS), folder / "library.csv")
    for number, scene in enumerate((with_chart(truth), truth), 1):
        spectralift.write(under_tungsten(scene), folder / f"frames/{number}.tif")
    write_sentinel_2(folder / "sentinel-2.zip")


def _camera_table() -> str:
    centres = np.arange(410, 691, 40)
    responses = np.exp(-0.5 * (np.subtract.outer(WAVELENGTHS, centres) / 12) ** 2)
    rows = [["wavelength", *(f"F{centre}" for centre in centres)]]
    rows += [[f"{nm:g}", *(f"{r:.4f}" for r in row)] for nm, row in zip(WAVELENGTHS, responses, strict=True)]
    return "".join(",".join(row) + "\n" for row in rows)
