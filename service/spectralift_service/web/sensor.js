// The Train view's description of the sensor, and telling its response table from a table of spectra.

import { post } from "./api.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { chosenFiles } from "./files.js";
import { setValue } from "./forms.js";
import { trainState as state } from "./views.js";
import { bandsText, counted } from "./words.js";

const TYPED = ["kind", "sensor", "centres", "fwhm", "bands", "illuminant"];
const LARGEST_TABLE = 2 << 20;
const form = $("#train-form");
let builtIn = [];

export const mayBeResponse = (file) => /\.(csv|tsv|txt)$/i.test(file.name) && file.size <= LARGEST_TABLE;

/** `asSpectra` takes a file that was wrongly taken as a response table. */
export function setUpSensor(sensors, asSpectra) {
  builtIn = sensors.map(({ name, description }) => [name, `${name}: ${description}`]);
  state.bind(form, TYPED);
  onAction(form.elements.csv, "change", ({ target }) => useResponse(chosenFiles(target)[0]));
  onAction($("#table-field"), "drop", (event) => {
    event.stopPropagation();
    return useResponse(event.dataTransfer.files[0]);
  });
  onAction($("#table-as-spectra"), "click", () => {
    const { name, text } = state.value.table;
    state.edit({ table: {}, kind: "name" });
    return asSpectra(new File([text], name));
  });
}

async function describe(file) {
  if (file.size > LARGEST_TABLE) throw new Error("It is too large for a response table.");
  const text = await file.text();
  return { name: file.name, text, ...(await post("sensors/describe", { csv: text })) };
}

function use({ name, text, wavelengths }) {
  state.edit({ kind: "csv", table: { name, text, facts: bandsText(wavelengths.length, wavelengths) } });
}

export async function useResponse(file) {
  state.edit({ table: {} });
  use(await describe(file).catch((error) => Promise.reject(new Error(`${file.name}: ${error.message}`))));
}

/** Take the response table out of some dropped files, if one is among them, and give the others. */
export async function withoutResponse(files) {
  for (const file of files.filter(mayBeResponse)) {
    const table = await describe(file).catch(() => null);
    if (!table?.band_pass) continue;
    use(table);
    return files.filter((other) => other !== file);
  }
  return files;
}

export function drawSensor(value) {
  fillSelect(form.elements.sensor, [["", "Choose a sensor"], ...builtIn], value.sensor);
  for (const name of TYPED) setValue(form.elements[name], value[name]);
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = part.disabled = !part.dataset.kinds.split(" ").includes(value.kind);
  }
  const { name, facts } = value.table;
  fill($("#table-facts"), name && `${name}: ${facts}`);
  $("#table-as-spectra").hidden = !name;
  form.elements.csv.required = !name;
}

/** The sensor in a few words, or nothing while it is not described. */
export function sensorText({ kind, sensor, table, centres, bands }) {
  const count = (list) => list.split(/[\s,]+/).filter(Boolean).length;
  return {
    name: sensor,
    csv: table.name,
    centres: count(centres) > 0 && `a sensor of ${counted(count(centres), "band")}`,
    bands: count(bands) > 0 && `${count(bands)} of their bands`,
  }[kind];
}
