// Calibrating a photo: by clicks on a white patch or a ColorChecker, by a flat field, or as the last frame was.

import { get, post, Problem } from "./api.js";
import { cubes } from "./catalogue.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { measure } from "./measure.js";
import { setPicker } from "./viewer.js";
import { between } from "./viewport.js";
import { calibrationRequest, reconstructState as state } from "./views.js";
import { cubeName, figure } from "./words.js";

const KINDS = [
  ["", "No calibration"],
  ["white", "Click a white patch"],
  ["corners", "Click a ColorChecker's corners"],
  ["flat", "A picture of a white surface"],
];
/** A click on a white patch stands for the pixels within this many of it, which evens out noise. */
const REACH = 2;
const select = $("#reconstruct-form").elements.calibrate;

const UNMARKED = { calibration: [], calibrationMore: {}, patch: [], flat_field: "", calibratedOn: "" };

/** The changes that take the calibration from an input that is being left. A finished one is put by for the next. */
export function withoutCalibration(value) {
  const { earlier, ...source } = value;
  const cube = cubes.peek(value.cube);
  const finished = cube && value.calibrate && !stillToMark(value);
  const latest = finished && { source, name: value.calibratedOn || cubeName(cube), bands: cube.shape[2] };
  return { calibrate: "", ...UNMARKED, earlier: latest || earlier };
}

/** What the user still has to do, if anything. */
export function stillToMark({ calibrate, calibration, flat_field }) {
  if (calibrate === "flat" && !flat_field) return "Choose a picture of a white surface under the same light.";
  if (calibrate === "white" && !calibration.length) {
    return "Click the white patch in the picture, or drag a region inside it.";
  }
  if (calibrate !== "corners" || calibration.length === 4) return "";
  return `Click corner ${calibration.length + 1} of 4 of the chart's block of 24 patches.`;
}

export function drawCalibration({ cube, calibrate, calibration, patch, flat_field, calibratedOn, earlier }) {
  // A table has no picture to click.
  select.disabled = !calibrate && (!cube || Boolean(cubes.peek(cube)?.table));
  const prompt = stillToMark(state.value);
  fillSelect(select, calibrate === "chart" ? [...KINDS, ["chart", "A ColorChecker's values"]] : KINDS, calibrate);
  const found = {
    white: `White is ${calibrate === "white" && calibration.map((value) => figure(value)).join(", ")}.`,
    corners: "The chart is marked.",
  }[calibrate];
  fill(
    $("#calibration-facts span"),
    calibrate && (prompt || [calibratedOn && `As for ${calibratedOn}.`, found].filter(Boolean).join(" ")),
  );
  $("#mark-again").hidden = !calibration.length || calibrate === "chart";
  $("#flat-field").hidden = calibrate !== "flat" && !flat_field;
  const reusable = !calibrate && earlier.source?.cube !== cube && earlier.bands === (cubes.peek(cube)?.shape[2] ?? 0);
  fill($("#reuse-calibration"), `Use the calibration of ${earlier.name}`).hidden = !reusable;
  const marks = [
    patch.length > 0 && { area: patch, look: "calibration", label: "White" },
    calibrate === "corners" && calibration.length > 0 && { points: calibration, look: "calibration", label: "Chart" },
  ];
  const take = TAKERS[calibrate];
  setPicker(take ? { prompt, marks: marks.filter(Boolean), take: prompt ? take : null } : null);
}

const TAKERS = {
  corners: ([row, column]) => state.edit({ calibration: [...state.value.calibration, [row, column]] }),
  async white([top, left, height, width]) {
    const cube = cubes.peek(state.value.cube);
    const reach = height * width === 1 ? REACH : 0;
    const patch = between(
      [top, left].map((at) => Math.max(0, at - reach)),
      [top + height, left + width].map((at, axis) => Math.min(cube.shape[axis], at + reach) - 1),
    );
    const { mean } = await measure(cube, patch);
    if (mean.includes(null)) throw new Error("That place has no data. Click the white patch.");
    if (state.value.cube === cube.id && state.value.calibrate === "white") state.edit({ calibration: mean, patch });
  },
};

/** Corners mean nothing in another frame, but the patches' values do, and a job's report has them. */
async function chartValues(source) {
  const { cube, pair, match, check_input, calibration, job, edited } = source;
  // If no job has measured these corners, one of a single pixel does.
  const window = [...calibration[0].map(Math.floor), 1, 1];
  const request = { cube, dictionary: pair || state.value.pair, match, check_input, window };
  const id = job && !edited ? job : (await post("reconstructions", { ...request, ...calibrationRequest(source) })).id;
  const { result, error } = await get(`jobs/${id}`, { wait: 60 });
  if (!result) throw new Problem(error ?? { detail: "That chart has not been measured, since its job has not run." });
  return result.calibration.chart;
}

async function reuse() {
  const { cube, earlier } = state.value;
  const { calibrate, calibration, calibrationMore, flat_field } = earlier.source;
  const measured = calibrate === "corners" && { calibrate: "chart", calibration: await chartValues(earlier.source) };
  if (cube !== state.value.cube) return;
  state.edit({ calibrate, calibration, calibrationMore, flat_field, ...measured, calibratedOn: earlier.name });
}

// Marks are set on the input alone, at its own size, so the last result makes way.
const markAfresh = (calibrate) => state.edit({ calibrate, ...UNMARKED, ...(calibrate && { job: "" }) }, { step: true });
select.oninput = () => markAfresh(select.value);
onAction($("#reuse-calibration"), "click", reuse);
onAction($("#mark-again"), "click", () => markAfresh(select.value));
