// The Train view.

import { post } from "./api.js";
import { cubeChoice, cubes, pairs, uploads } from "./catalogue.js";
import { $, fillSelect, make, onAction } from "./dom.js";
import { methodForm } from "./forms.js";
import { pairCards } from "./pair.js";
import { Follower } from "./progress.js";
import { uploader } from "./upload.js";
import { cubeName } from "./words.js";

const form = $("#train-form");
const fields = form.elements;
const follower = new Follower($("#train-progress"));
const chosen = new Set();
const twins = new Map();

export function setUp({ methods, sensors }) {
  const method = methodForm($("#train-method"), methods.training);
  fillSelect(fields.sensor, sensors.map(({ name, description }) => [name, `${name}: ${description}`]));
  uploader($("#train-upload"), methods.read, (cube) => {
    // Of a real pair's two files, only the one with more bands is a hyperspectral cube.
    const most = Math.max(0, ...chosenCubes().map(({ shape }) => shape[2]));
    if (cube.shape[2] > most / 2) chosen.add(cube.id);
    listCubes();
  });
  cubes.watch(listCubes);
  fields.kind.addEventListener("change", showKind);
  showKind();
  onAction(form, "submit", async () => {
    const job = await post("trainings", { ...(await examples()), ...method.values(), name: fields.name.value.trim() || null });
    location.hash = `train/job/${job.id}`;
  });
}

export async function open(kind, id) {
  follower.stop();
  $("#pair").replaceChildren();
  $("#train-welcome").hidden = true;
  try {
    const pair = await pairs.one(kind === "job" ? (await follower.follow(id)).result.dictionary : id);
    $("#pair").replaceChildren(...(await pairCards(pair)));
  } finally {
    $("#train-welcome").hidden = $("#pair").hasChildNodes() || $("#train-progress").hasChildNodes();
  }
}

const chosenCubes = () => uploads().filter(({ id }) => chosen.has(id)).reverse();

function listCubes() {
  const box = (cube) => make("input", {
    type: "checkbox",
    checked: chosen.has(cube.id),
    onchange: ({ target }) => {
      if (target.checked) chosen.add(cube.id);
      else chosen.delete(cube.id);
      listTwins();
    },
  });
  $("#train-cubes").replaceChildren(
    make("legend", { class: "unseen" }, "Cubes to train on"),
    ...uploads().map((cube) => make("label", { class: "check" }, box(cube), `${cubeChoice(cube)[1]} (${cube.shape[2]} bands)`)),
  );
  listTwins();
}

function listTwins() {
  $("#train-twins").replaceChildren(...chosenCubes().map((high) => {
    const select = make("select", { required: true, onchange: () => twins.set(high.id, select.value) });
    fillSelect(select, [["", "Choose a cube"], ...uploads().map(cubeChoice)], twins.get(high.id));
    return make("label", {}, `The sensor's image of ${cubeName(high)}`, select);
  }));
}

function showKind() {
  for (const part of form.querySelectorAll("[data-kind]")) {
    part.hidden = part.disabled = part.dataset.kind !== fields.kind.value;
  }
}

/** The part of a training request that says what to learn from. */
async function examples() {
  const ids = chosenCubes().map(({ id }) => id);
  if (!ids.length) throw new Error("Tick at least one hyperspectral cube, or drop a file first.");
  if (fields.kind.value === "pairs") return { pairs: ids.map((high) => ({ high, low: twins.get(high) })) };
  const sensors = {
    name: () => ({ name: fields.sensor.value }),
    csv: async () => ({ csv: await fields.csv.files[0].text() }),
    centres: () => ({ centres: fields.centres.value, fwhm: fields.fwhm.value }),
    bands: () => ({ bands: fields.bands.value }),
  };
  return { cubes: ids, sensor: await sensors[fields.kind.value]() };
}
