// The Train view.

import { cubes, pairs } from "./catalogue.js";
import { pointer } from "./complaints.js";
import { $, button, fill, onAction } from "./dom.js";
import { addCubes, drawExamples, listed, loadListed, matchTwins, removeCubes } from "./examples.js";
import { findCubes } from "./finder.js";
import { methodForm, setValue } from "./forms.js";
import { pairCards } from "./pair.js";
import { withoutPairs } from "./pairfiles.js";
import {
  drawSensor,
  mayBeResponse,
  mayBeSpectra,
  sensorText,
  setUpSensor,
  useResponse,
  withoutResponse,
} from "./sensor.js";
import { Stage } from "./stage.js";
import { drawFooter, submitter } from "./submit.js";
import { Uploader } from "./upload.js";
import { trainingRequest, trainState as state } from "./views.js";
import { counted, cubeName, namesText } from "./words.js";

export { state };

const form = $("#train-form");
const stage = new Stage({ notice: $("#train-notice"), content: $("#pair"), welcome: $("#train-welcome") });
let method, uploader;
let adding = Promise.resolve();

export function setUp({ methods, sensors }) {
  method = methodForm($("#train-method"), methods.training, state);
  uploader = new Uploader($("#train-upload"), methods.read, {
    sift: async (files) => withoutResponse(await withoutPairs(files, ({ id }) => state.edit({ pair: id, job: "" }))),
    spectraAmong: (files) => withoutResponse(files.filter(mayBeSpectra)),
    onStart: (anew) => (anew && state.value.spent ? clear() : state.update()),
    onCube: (cube, replaced) => (adding = addCubes([cube], [replaced])),
    onEnd: () => adding.finally(matchTwins).finally(() => state.update()),
  });
  setUpSensor(sensors, methods.spectra_suffixes, (file) => uploader.take([file]));
  submitter({ form, state, stage, refresh, path: "trainings", request, remedy, started: { spent: true } });
  state.onChange(draw);
  state.bind(form, ["name"]);
  onAction($("#clear-cubes"), "click", clear);
  onAction($("#add-cubes"), "click", async () => {
    const found = await findCubes("Add stored cubes", true);
    if (found.length) await addCubes(found).then(matchTwins);
  });
}

const clear = () => removeCubes(listed(state.value));

export async function refresh(options) {
  await loadListed(options);
  showSubject({ again: !stage.busy });
}

function request(value) {
  if (!value.cubes.length && ["pairs", "bands"].includes(value.kind)) {
    throw new Error("Drop or add a hyperspectral cube first.");
  }
  return trainingRequest(value, method.params(value));
}

/** Of the listed cubes, one with no wavelengths is the likeliest to need other read options. */
function remedy(problem) {
  const { cubes: ids } = state.value;
  return uploader.remedy(ids.find((id) => !cubes.peek(id)?.wavelengths) ?? ids[0], problem);
}

/** What can be done with a cube whose file this tab has sent. */
function fileActions({ id }) {
  const file = uploader.fileOf(id);
  const quiet = (words, action) => button(words, action, { class: "quiet" });
  const asResponse = () => useResponse(file).then(() => removeCubes([id]));
  if (!file) return [];
  return [
    quiet("Read it another way", () => uploader.readAgain(id)),
    mayBeResponse(file) && quiet("Use it as the response instead", asResponse),
  ];
}

function draw(value) {
  drawExamples(value, fileActions);
  drawSensor(value);
  setValue(form.elements.name, value.name);
  method.show(value);
  drawFooter(form, value, uploader.busy, plan(value));
  showSubject();
}

/** What pressing Train would do. */
function plan(value) {
  const records = value.cubes.map((id) => cubes.peek(id));
  const names = records.filter(Boolean).map(cubeName);
  const sensor = sensorText(value);
  if (!names.length) {
    return sensor && value.kind !== "bands" && `Trains on no cubes of yours, only on built-in spectra, for ${sensor}.`;
  }
  const what = counted(value.cubes.length, value.kind === "pairs" ? "real pair" : "cube");
  return `Trains on ${what} (${namesText(names)})${sensor ? `, for ${sensor}` : ""}.`;
}

function showSubject(options) {
  const { job, pair } = state.value;
  return stage.show(
    job || pair,
    async (signal) => {
      const id = job
        ? (await stage.follow(job, signal, (problem) => [pointer(form, problem)])).result?.dictionary
        : pair;
      const record = await pairs.one(id, { fresh: true });
      if (id && !record) throw new Error("This pair is not here. It may have been deleted.");
      const cards = record && (await pairCards(record));
      return () => fill($("#pair"), cards);
    },
    options,
  );
}
