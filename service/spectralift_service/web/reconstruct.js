// The Reconstruct view.

import { post } from "./api.js";
import { drawCalibration, stillToMark, UNMARKED } from "./calibration.js";
import { cubes, MOST_SENSOR_BANDS, pairs, UPLOADS } from "./catalogue.js";
import { $, button, fill, fillSelect, onAction, showProblem } from "./dom.js";
import { findCubes } from "./finder.js";
import { methodForm, pointer, setValue } from "./forms.js";
import { loadCube, loadResult } from "./outcome.js";
import { withoutPairs } from "./pairfiles.js";
import { choosePair, drawPairMenu, loadPairs, nameOfPair, setUpPairMenu, suggestPair } from "./pairmenu.js";
import { Stage } from "./stage.js";
import { drawFooter, submitter } from "./submit.js";
import { Uploader } from "./upload.js";
import { reconstructionRequest, reconstructState as state } from "./views.js";
import { cubeLabels, cubeName, cubeText } from "./words.js";

export { state };

const form = $("#reconstruct-form");
const fields = form.elements;
const stage = new Stage({ notice: $("#reconstruct-notice"), content: $("#viewer"), welcome: $("#welcome") });
/** The newest uploads, which the menus offer. Find reaches all the others. */
let recent = [];
let method, uploader, submit;

export function setUp({ methods, sensors }) {
  setUpPairMenu(sensors);
  method = methodForm($("#reconstruct-method"), methods.reconstruction, state);
  uploader = new Uploader($("#input-upload"), methods.read, {
    latestOnly: true,
    sift: (files) => withoutPairs(files, ({ id }) => choosePair(id)),
    // Until the new file is in, there is no input: the last one must not be reconstructed in its place.
    onStart: () => chooseCube(""),
    onCube(cube) {
      recent = including(recent, cube);
      return chooseCube(cube.id);
    },
    onEnd: () => state.update(),
  });
  submit = submitter({ form, state, stage, refresh, path: "reconstructions", request, remedy });
  state.onChange(draw);
  state.bind(form, ["reference", "expected_error", "match", "check_input"]);
  state.bind(form, ["cube"], ({ cube }) => chooseCube(cube));
  const actions = {
    "#find-cube": async () => (await findCubes("Find a cube")).forEach(({ id }) => chooseCube(id)),
    "#find-reference": async () =>
      (await findCubes("Find the reference")).forEach(({ id }) => state.edit({ reference: id })),
    "#read-again": () => uploader.readAgain(state.value.cube),
    "#try-example": tryExample,
    "#simulate": simulate,
  };
  for (const [selector, action] of Object.entries(actions)) onAction($(selector), "click", action);
}

/** Load what the form offers and names. Whatever has been deleted leaves the state. */
export async function refresh() {
  const { cube, reference } = state.value;
  [{ items: recent }] = await Promise.all([
    cubes.list(UPLOADS),
    cubes.all([cube, reference], { fresh: true }),
    loadPairs(),
  ]);
  const gone = Object.entries({ cube: cubes, reference: cubes, pair: pairs })
    .filter(([field, catalogue]) => state.value[field] && catalogue.peek(state.value[field]) === null)
    .map(([field]) => field);
  if (gone.length && !state.value.job) {
    showProblem(`The chosen ${gone.join(" and ")} is no longer here. It may have been deleted.`);
  }
  if (gone.length) state.edit(Object.fromEntries(gone.map((field) => [field, ""])));
  else state.update();
  showSubject({ again: !stage.busy });
  await suggestPair({ replace: false });
}

function request(value) {
  if (stillToMark(value)) throw new Error(stillToMark(value));
  return reconstructionRequest(value, method.params(value));
}

/** All that was said about one input goes with it. */
function chooseCube(cube) {
  const { job, reference, calibrate, match, check_input, more } = state.defaults;
  state.edit(
    { cube, job, reference, calibrate, match, check_input, more, ...UNMARKED },
    { step: Boolean(state.value.cube) },
  );
  return suggestPair({ replace: true });
}

async function tryExample() {
  const { photo, truth, dictionary } = await post("starter");
  state.update({ ...state.defaults, cube: photo, reference: truth, pair: dictionary, suggested: true }, { step: true });
  await submit();
  await refresh();
}

/** A hyperspectral cube is no input, but what the pair's sensor sees of it is, with the cube as its reference. */
async function simulate() {
  const { cube, pair } = state.value;
  const seen = cubes.keep(await post(`cubes/${cube}/simulate`, { dictionary: pair }));
  recent = including(recent, seen);
  state.edit(
    { cube: seen.id, reference: cube, pair, suggested: false, job: "", calibrate: "", ...UNMARKED },
    { step: true },
  );
  form.querySelector(".primary").focus();
}

const including = (records, record) =>
  !record || records.some(({ id }) => id === record.id) ? records : [record, ...records];

function draw(value) {
  const cube = cubes.peek(value.cube);
  const pair = nameOfPair(value.pair);
  const couldScore = ({ id, shape, crs }) =>
    id !== cube.id &&
    shape[2] > cube.shape[2] &&
    ((crs && cube.crs) || (shape[0] === cube.shape[0] && shape[1] === cube.shape[1]));
  const references = including(cube ? recent.filter(couldScore) : [], cubes.peek(value.reference));

  fillSelect(fields.cube, [["", "Choose a cube"], ...cubeLabels(including(recent, cube))], value.cube);
  fill($("#input-facts"), cube && cubeText(cube));
  $("#read-again").hidden = !(cube && uploader.fileOf(cube.id));

  drawPairMenu(value);
  const simulated = cube?.shape[2] > MOST_SENSOR_BANDS && pair;
  fill($("#simulate"), `Use what ${simulated} would see of it`).hidden = !simulated;

  drawCalibration(value);
  method.show(value);
  fillSelect(fields.reference, [["", "None"], ...cubeLabels(references)], value.reference);
  for (const name of ["expected_error", "match", "check_input"]) setValue(fields[name], value[name]);
  const plan = value.job
    ? value.edited && "The form has changed since the job on view."
    : cube && pair && `${cubeName(cube)} with ${pair}`;
  drawFooter(form, value, uploader.busy, plan);
  showSubject();
}

function showSubject(options) {
  const { job, cube } = state.value;
  return stage.show(
    job || cube,
    async (signal) => {
      if (!job) return loadCube(cube);
      const ended = await stage.follow(job, signal, remedies);
      return ended.result ? loadResult(ended) : loadCube(ended.request.cube);
    },
    options,
  );
}

const remedy = (problem) => uploader.remedy(state.value.cube, problem);

/** The buttons under a failed job's cause. */
function remedies(problem) {
  const anyway = () => {
    state.edit({ check_input: false });
    return submit();
  };
  const overridable = problem.field === "check_input";
  return [remedy(problem), overridable ? button("Reconstruct anyway", anyway) : pointer(form, problem)];
}
