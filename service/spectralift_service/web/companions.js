// The cubes that go with the Reconstruct view's input. Each is chosen from the stored ones, or dropped on its own zone.

import { cubes, including, MOST_SENSOR_BANDS } from "./catalogue.js";
import { $, fillSelect, onAction } from "./dom.js";
import { findCubes } from "./finder.js";
import { Uploader } from "./upload.js";
import { sameSize } from "./viewport.js";
import { reconstructState as state } from "./views.js";
import { cubeLabels } from "./words.js";

const form = $("#reconstruct-form");
const hasMoreBands = (cube, input) => cube.shape[2] > input.shape[2];
const onMaps = (cube, input) => Boolean(cube.crs && input.crs);

/** For each field of the request: whether a stored cube is likely enough to be offered in its menu. */
const SUITS = {
  reference: (cube, input) => hasMoreBands(cube, input) && (onMaps(cube, input) || sameSize(cube, input)),
  coarse: (cube, input) =>
    hasMoreBands(cube, input) &&
    !(cube.table || input.table || sameSize(cube, input)) &&
    (onMaps(cube, input) || cube.shape[0] < input.shape[0]),
  flat_field: (cube, input) => cube.shape[2] === input.shape[2] && sameSize(cube, input),
};
export const COMPANIONS = Object.keys(SUITS);

/** Whether a cube that was dropped together with an image can only be meant as its coarse cube. */
export const isCoarseOf = (cube, image) =>
  cube.shape[2] > MOST_SENSOR_BANDS && image.shape[2] <= MOST_SENSOR_BANDS && SUITS.coarse(cube, image);

/** Gives their uploaders. */
export function setUpCompanions(readSchema) {
  state.bind(form, COMPANIONS);
  return COMPANIONS.map((field) => {
    const choose = (id) => state.edit({ [field]: id });
    const find = $(`#find-${field}`);
    onAction(find, "click", async () => (await findCubes(find.ariaLabel)).forEach(({ id }) => choose(id)));
    return new Uploader($(`#${field}-upload`), readSchema, {
      small: true,
      latestOnly: true,
      onStart: () => choose(""),
      onCube: ({ id }) => choose(id),
      onEnd: () => state.update(),
    });
  });
}

/** `recent` are the newest uploads. */
export function drawCompanions(value, recent) {
  const input = cubes.peek(value.cube);
  for (const field of COMPANIONS) {
    const likely = input ? recent.filter((cube) => cube.id !== input.id && SUITS[field](cube, input)) : [];
    const offered = cubeLabels(including(likely, cubes.peek(value[field])));
    fillSelect(form.elements[field], [["", "None"], ...offered], value[field]);
  }
  if (value.coarse) $("#coarse").open = true;
}
