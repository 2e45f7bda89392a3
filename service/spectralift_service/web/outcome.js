// What the Reconstruct view shows beside its form: a cube, or a job's result and report.

import { cubes, MOST_SENSOR_BANDS } from "./catalogue.js";
import { $, facts, fill, make, sentences } from "./dom.js";
import { offerDownloads } from "./download.js";
import { withLabels } from "./messages.js";
import { verdictLine } from "./verdicts.js";
import { showCubes } from "./viewer.js";
import { capital, cubeName, cubeText, figure, jobName } from "./words.js";

const SCORES = { psnr: "PSNR # dB", sam: "SAM #°", ssim: "SSIM #", rmse: "RMSE #", mrae: "MRAE #", ergas: "ERGAS #" };

/** Resolves to a function that shows a stored cube. */
export async function loadCube(id) {
  const cube = await cubes.one(id);
  if (!cube) throw new Error("This cube is not here. It may have been deleted.");
  return () => {
    showCubes({ input: cube });
    describe(cubeName(cube), cube, cube, {
      "Made by": cube.job && make("a", { href: `#reconstruct/job/${cube.job}` }, "Its job"),
      Sensor: cube.sensor,
      Bands: cube.shape[2] <= MOST_SENSOR_BANDS && cube.band_names?.join(", "),
      Type: cube.dtype,
      Units: unitsText(cube),
      "No-data": cube.nodata?.toString(),
    });
    offerDownloads({ Cube: cube });
  };
}

/** Resolves to a function that shows a job that has succeeded. */
export async function loadResult(job) {
  const { request, result, timings } = job;
  // Any of these may have been deleted since.
  const ids = [result.cube, request.cube, result.expected_error, request.reference];
  const [cube, input, error, reference] = await cubes.all(ids);
  if (!cube) throw new Error("This job's result has been deleted. Press Reconstruct to make it again.");
  const spectraFrom = request.coarse ? "the coarse cube" : "the pair's many-band side";
  return () => {
    showCubes({ input, result: cube, error, reference }, result);
    describe(jobName(job), cube, result, {
      Scores: Object.entries(SCORES)
        .filter(([name]) => result.metrics?.[name] != null)
        .map(([name, words]) => words.replace("#", figure(result.metrics[name])).replaceAll(" ", "\u00a0"))
        .join(", "),
      Units: !request.derive && capital(cube.quantity ?? `those of ${spectraFrom}`),
      Chart: result.calibration && `Its patches fit to within ${figure(100 * result.calibration.residual, 2)}%`,
      Method: result.used === result.method ? result.method : `${result.method}: ${result.used}`,
      Noise: result.snr === null ? "None found" : `${result.snr.toFixed(1)} dB below the signal`,
      Time: `${figure(timings.running_seconds, 2)} s`,
    });
    offerDownloads({ Result: cube, "Expected error": error });
  };
}

function describe(title, cube, { summary, decisions, derived }, more) {
  fill($("#outcome-title"), title).title = title;
  fill($("#outcome-size"), cubeText(cube));
  fill($("#outcome-summary"), summary);
  fill($("#decisions"), sentences(decisions?.map(withLabels)));
  fill($("#verdicts"), sentences(derived?.map(verdictLine)));
  fill($("#outcome"), facts({ ...more, Map: cube.crs?.slice(0, 60) }));
}

function unitsText({ encoding, scale, offset, quantity }) {
  if (quantity) return capital(quantity);
  if (encoding === "srgb") return "An sRGB photo, taken as linear light from 0 to 1";
  if (Array.isArray(scale) || Array.isArray(offset)) return "Stored values, scaled band by band";
  return scale === 1 && offset === 0 ? "As stored" : `Stored value × ${figure(scale, 6)} + ${figure(offset, 6)}`;
}
