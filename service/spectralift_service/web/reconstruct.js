// The Reconstruct view.

import { post, Problem } from "./api.js";
import { drawCalibration, stillToMark, withoutCalibration } from "./calibration.js";
import { cubes, including, MOST_SENSOR_BANDS, pairs, UPLOADS } from "./catalogue.js";
import { COMPANIONS, drawCompanions, isCoarseOf, setUpCompanions } from "./companions.js";
import { pointer } from "./complaints.js";
import { drawDerive, setUpDerive } from "./derive.js";
import { $, button, fill, fillSelect, onAction, showProblem } from "./dom.js";
import { findCubes } from "./finder.js";
import { methodForm, setValue } from "./forms.js";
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
/** The cubes of the latest drop. */
let dropped = [];
let method, uploader, companionUploaders, submit;

export function setUp({ methods, sensors }) {
  setUpPairMenu(sensors);
  setUpDerive(sensors, methods.indices);
  companionUploaders = setUpCompanions(methods.read);
  method = methodForm($("#reconstruct-method"), methods.reconstruction, state);
  uploader = new Uploader($("#input-upload"), methods.read, {
    latestOnly: true,
    sift: (files) => withoutPairs(files, ({ id }) => choosePair(id)),
    onStart(anew) {
      if (anew) dropped = [];
      // Until the new file is in, there is no input: the last one must not be reconstructed in its place.
      chooseCube("");
    },
    onCube(cube, replaced) {
      recent = including(recent, cube);
      dropped = [cube, ...dropped.filter(({ id }) => id !== replaced)];
      const image = dropped.find((other) => isCoarseOf(cube, other)) ?? cube;
      return chooseCube(image.id, dropped.find((other) => isCoarseOf(other, image))?.id);
    },
    onEnd: () => state.update(),
  });
  submit = submitter({ form, state, stage, refresh, path: "reconstructions", request, remedy });
  state.onChange(draw);
  state.bind(form, ["expected_error", "match", "check_input"]);
  state.bind(form, ["cube"], ({ cube }) => chooseCube(cube));
  const actions = {
    "#find-cube": async () => (await findCubes("Find a cube")).forEach(({ id }) => chooseCube(id)),
    "#read-again": () => uploader.readAgain(state.value.cube),
    "#try-example": tryExample,
    "#simulate": simulate,
  };
  for (const [selector, action] of Object.entries(actions)) onAction($(selector), "click", action);
}

/** Load what the form offers and names. Whatever has been deleted leaves the state. */
export async function refresh() {
  const cubeFields = ["cube", ...COMPANIONS];
  const named = cubeFields.map((field) => state.value[field]);
  [{ items: recent }] = await Promise.all([cubes.list(UPLOADS), cubes.all(named, { fresh: true }), loadPairs()]);
  const gone = [...cubeFields.map((field) => [field, cubes]), ["pair", pairs]]
    .filter(([field, catalogue]) => state.value[field] && catalogue.peek(state.value[field]) === null)
    .map(([field]) => field);
  if (gone.length && !state.value.job) {
    showProblem(`The chosen ${gone.join(" and ").replace("_", " ")} is no longer here. It may have been deleted.`);
  }
  if (gone.length) state.edit(Object.fromEntries(gone.map((field) => [field, ""])));
  else state.update();
  showSubject({ again: !stage.busy });
  await suggestPair({ replace: false });
}

function request(value) {
  if (stillToMark(value)) throw new Problem({ detail: stillToMark(value), field: "calibration" });
  return reconstructionRequest(value, method.params(value));
}

/** All that was said about one input goes with it, and so does a pair that was suggested for it. */
function chooseCube(cube, coarse = "") {
  const { job, reference, match, check_input, more } = state.defaults;
  const pair = state.value.suggested ? "" : state.value.pair;
  state.edit(
    { cube, coarse, pair, job, reference, match, check_input, more, ...withoutCalibration(state.value) },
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
    { cube: seen.id, reference: cube, pair, suggested: false, job: "", ...withoutCalibration(state.value) },
    { step: true },
  );
  form.querySelector(".primary").focus();
}

function draw(value) {
  const cube = cubes.peek(value.cube);
  const pair = nameOfPair(value.pair);
  const sources = [pair, cubes.peek(value.coarse) && cubeName(cubes.peek(value.coarse))].filter(Boolean);

  fillSelect(fields.cube, [["", "Choose a cube"], ...cubeLabels(including(recent, cube))], value.cube);
  fill($("#input-facts"), cube && cubeText(cube));
  $("#read-again").hidden = !(cube && uploader.fileOf(cube.id));

  drawPairMenu(value);
  const simulated = cube?.shape[2] > MOST_SENSOR_BANDS && pair;
  fill($("#simulate"), `Use what ${simulated} would see of it`).hidden = !simulated;

  drawCalibration(value);
  drawCompanions(value, recent);
  drawDerive(value);
  method.show(value);
  for (const name of ["expected_error", "match", "check_input"]) setValue(fields[name], value[name]);
  const plan = value.job
    ? value.edited && "The form has changed since the job on view."
    : cube && sources.length > 0 && `${cubeName(cube)} with ${sources.join(" and ")}`;
  const uploading = [uploader, ...companionUploaders].some(({ busy }) => busy);
  drawFooter(form, value, uploading, plan);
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
