// The Reconstruct view.

import { post } from "./api.js";
import { cubeChoice, cubes, pairs, uploads } from "./catalogue.js";
import { $, facts, fillSelect, onAction } from "./dom.js";
import { offerDownloads } from "./download.js";
import { methodForm } from "./forms.js";
import { isStarter, STARTER_NOTE } from "./pair.js";
import { Follower } from "./progress.js";
import { uploader } from "./upload.js";
import { showCubes } from "./viewer.js";
import { cubeName, cubeText, figure, pairName, pairText } from "./words.js";

const form = $("#reconstruct-form");
const fields = form.elements;
const follower = new Follower($("#reconstruct-progress"));
let opened = 0;

export function setUp({ methods }) {
  const method = methodForm($("#reconstruct-method"), methods.reconstruction);
  const showCube = (id) => (location.hash = `reconstruct/cube/${id}`);
  uploader($("#input-upload"), methods.read, (cube) => showCube(cube.id));
  cubes.watch(fillChoices);
  pairs.watch(fillChoices);
  fields.cube.addEventListener("change", () => {
    fillChoices();
    if (fields.cube.value) showCube(fields.cube.value);
  });
  fields.dictionary.addEventListener("change", fillChoices);
  onAction(form, "submit", () => submit(method.values()));
  onAction($("#try-example"), "click", tryExample);
  onAction($("#simulate"), "click", simulate);
}

/** Show a job, or choose a cube or a pair. */
export async function open(kind, id) {
  if (kind === "pair") return choose({ dictionary: (await pairs.one(id)).id });
  const turn = ++opened;
  follower.stop();
  $("#viewer").hidden = $("#welcome").hidden = true;
  try {
    const show = await (kind === "job" ? loadResult(await follower.follow(id)) : loadCube(id));
    if (turn !== opened) return;
    $("#viewer").hidden = false;
    show();
  } finally {
    if (turn === opened) $("#welcome").hidden = !$("#viewer").hidden;
  }
}

async function submit(method) {
  const job = await post("reconstructions", {
    cube: fields.cube.value,
    dictionary: fields.dictionary.value,
    reference: fields.reference.value || null,
    expected_error: fields.expected_error.checked,
    ...method,
  });
  location.hash = `reconstruct/job/${job.id}`;
}

async function tryExample() {
  const { photo, truth, dictionary, training } = await post("starter");
  await cubes.load();
  if (training) await follower.follow(training);
  choose({ cube: photo, dictionary: (await pairs.one(dictionary)).id, reference: truth });
  await submit({});
}

/** A hyperspectral cube is no input, but what the pair's sensor sees of it is, with the cube as its reference. */
async function simulate() {
  const source = fields.cube.value;
  const seen = await post(`cubes/${source}/simulate`, { sensor: { name: chosenPair().sensor } });
  choose({ cube: (await cubes.one(seen.id)).id, reference: source });
  location.hash = `reconstruct/cube/${seen.id}`;
  form.querySelector(".primary").focus();
}

const chosenCube = () => cubes.items.find(({ id }) => id === fields.cube.value);
const chosenPair = () => pairs.items.find(({ id }) => id === fields.dictionary.value);

function choose(values) {
  for (const [name, value] of Object.entries(values)) {
    fields[name].append(new Option("", value, true, true));
    fillChoices();
  }
}

function fillChoices() {
  const inputs = cubes.items.filter(({ id, job }) => !job || id === fields.cube.value);
  fillSelect(fields.cube, [["", inputs.length ? "Choose a cube" : "None yet"], ...inputs.map(cubeChoice)]);
  const choices = pairs.items.map((pair) => [pair.id, pairName(pair)]);
  fillSelect(fields.dictionary, choices.length ? choices : [["", "None yet: train or import one"]]);
  const cube = chosenCube(), pair = chosenPair();
  const fits = ({ id, shape }) => id !== cube?.id && shape[0] === cube?.shape[0] && shape[1] === cube.shape[1];
  fillSelect(fields.reference, [["", "None"], ...uploads().filter(fits).map(cubeChoice)]);
  $("#input-facts").textContent = cube ? cubeText(cube) : "";
  $("#pair-facts").textContent = pair ? `${pairText(pair)}. ${isStarter(pair) ? STARTER_NOTE : ""}` : "";
  const builtIn = [...$("[name=sensor]").options].some(({ value }) => value === pair?.sensor);
  $("#simulate").hidden = !(builtIn && cube?.wavelengths && cube.shape[2] >= pair.high.bands);
  $("#simulate").textContent = `Use what ${pair?.sensor} would see of it`;
}

async function loadCube(id) {
  const cube = await cubes.one(id);
  return () => {
    choose({ cube: id });
    showCubes({ input: cube });
    describe(cubeName(cube), cube, {
      Type: cube.dtype,
      Units: unitsText(cube),
      "No-data": cube.nodata?.toString(),
    });
    offerDownloads({ Cube: cube });
  };
}

async function loadResult({ request, result, timings }) {
  // Everything but the result may have been deleted since.
  const ifThere = (listing, id) => id && listing.one(id).catch(() => null);
  const [cube, input, error, reference, pair] = await Promise.all([
    cubes.one(result.cube),
    ...[request.cube, result.expected_error, request.reference].map((id) => ifThere(cubes, id)),
    ifThere(pairs, request.dictionary),
  ]);
  const { psnr, sam, rmse, mrae, ergas } = result.metrics ?? {};
  return () => {
    choose({ cube: input?.id ?? "", dictionary: pair?.id ?? "", reference: reference?.id ?? "" });
    showCubes({ input, result: cube, error, reference: request.bands ? null : reference }, pair);
    describe("Result", cube, {
      Units: `Those of the cubes that ${pair ? pairName(pair) : "the pair"} was trained on`,
      Method: result.used === result.method ? result.method : `${result.method}: ${result.used}`,
      Noise: result.snr === null ? "None found" : `${result.snr.toFixed(1)} dB below the signal`,
      Unfamiliar: `${Math.round(100 * result.unfamiliar)}% of pixels are unlike the training data`,
      Scores: Object.entries({ "PSNR # dB": psnr, "SAM #°": sam, "RMSE #": rmse, "MRAE #": mrae, "ERGAS #": ergas })
        .filter(([, value]) => value != null)
        .map(([words, value]) => words.replace("#", figure(value)).replaceAll(" ", "\u00a0"))
        .join(", "),
      Time: `${figure(timings.running_seconds, 2)} s`,
    });
    offerDownloads({ Result: cube, "Expected error": error });
  };
}

function describe(title, cube, more) {
  $("#outcome-title").textContent = title;
  $("#outcome").replaceChildren(...facts({ Size: cubeText(cube), Map: cube.crs?.slice(0, 60), ...more }));
}

function unitsText({ encoding, scale, offset }) {
  if (encoding === "srgb") return "An sRGB photo, taken as linear light from 0 to 1";
  if (Array.isArray(scale) || Array.isArray(offset)) return "Stored values, scaled band by band";
  return scale === 1 && offset === 0 ? "As stored" : `Stored value × ${figure(scale, 6)} + ${figure(offset, 6)}`;
}
