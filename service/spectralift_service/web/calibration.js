// Calibrating a photo by clicks on it: a white patch, or the four corners of a ColorChecker.

import { cubes } from "./catalogue.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { measure } from "./measure.js";
import { setPicker } from "./viewer.js";
import { between } from "./viewport.js";
import { reconstructState as state } from "./views.js";
import { figure } from "./words.js";

const KINDS = [
  ["", "No calibration"],
  ["white", "Click a white patch"],
  ["corners", "Click a ColorChecker's corners"],
];
/** A click on a white patch stands for the pixels within this many of it, which evens out noise. */
const REACH = 2;
const select = $("#reconstruct-form").elements.calibrate;

export const UNMARKED = { calibration: [], calibrationMore: {}, patch: [] };

/** What the user still has to click, if anything. */
export function stillToMark({ calibrate, calibration }) {
  if (calibrate === "white" && !calibration.length) {
    return "Click the white patch in the picture, or drag a region inside it.";
  }
  if (calibrate !== "corners" || calibration.length === 4) return "";
  return `Click corner ${calibration.length + 1} of 4 of the chart's block of 24 patches.`;
}

export function drawCalibration({ cube, calibrate, calibration, patch }) {
  // A table has no picture to click.
  select.disabled = !calibrate && (!cube || Boolean(cubes.peek(cube)?.table));
  const prompt = stillToMark(state.value);
  fillSelect(select, calibrate === "chart" ? [...KINDS, ["chart", "A ColorChecker's values"]] : KINDS, calibrate);
  const found =
    calibrate === "white"
      ? `White is ${calibration.map((value) => figure(value)).join(", ")}.`
      : "The chart is marked.";
  fill($("#calibration-facts span"), calibrate && (prompt || found));
  $("#mark-again").hidden = !calibration.length || calibrate === "chart";
  const marks = [
    patch.length > 0 && { area: patch, look: "calibration", label: "White" },
    calibrate === "corners" && calibration.length > 0 && { points: calibration, look: "calibration", label: "Chart" },
  ];
  setPicker(calibrate ? { prompt, marks: marks.filter(Boolean), take: prompt ? TAKERS[calibrate] : null } : null);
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

// Marks are set on the input alone, at its own size, so the last result makes way.
const markAfresh = (calibrate) => state.edit({ calibrate, ...UNMARKED, ...(calibrate && { job: "" }) }, { step: true });
select.oninput = () => markAfresh(select.value);
onAction($("#mark-again"), "click", () => markAfresh(select.value));
