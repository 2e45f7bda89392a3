// The Train view's description of the sensor, and telling its response table from a table of spectra.

import { post } from "./api.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { chosenFiles } from "./files.js";
import { setValue, showKind } from "./forms.js";
import { trainState as state } from "./views.js";
import { bandsText, counted, sensorEntries } from "./words.js";

const TYPED = ["kind", "sensor", "centres", "fwhm", "bands", "illuminant"];
const LARGEST_TABLE = 2 << 20;
const form = $("#train-form");
/** The most characters of a table's name that a pair's record takes. */
const LONGEST_NAME = 120;
let builtIn = [];
let spectraSuffixes = [];

export const mayBeSpectra = ({ name }) => spectraSuffixes.some((suffix) => name.toLowerCase().endsWith(suffix));

export const mayBeResponse = (file) => mayBeSpectra(file) && file.size <= LARGEST_TABLE;

/** `suffixes` are those of the service's tables. `asSpectra` takes a file that was wrongly taken as a response table. */
export function setUpSensor(sensors, suffixes, asSpectra) {
  builtIn = sensorEntries(sensors);
  spectraSuffixes = suffixes;
  state.bind(form, TYPED);
  onAction(form.elements.csv, "change", ({ target }) => useResponse(chosenFiles(target)[0]));
  onAction($("#table-field"), "drop", (event) => {
    event.stopPropagation();
    return useResponse(event.dataTransfer.files[0]);
  });
  onAction($("#lamp-file"), "change", async ({ target }) => state.edit({ lamp: await read(chosenFiles(target)[0]) }));
  onAction($("#remove-lamp"), "click", () => state.edit({ lamp: {} }));
  onAction($("#table-as-spectra"), "click", () => {
    const { name, text } = state.value.table;
    state.edit({ table: {}, kind: "name" });
    return asSpectra(new File([text], name));
  });
}

async function read(file) {
  if (file.size > LARGEST_TABLE) throw new Error("The file is too large for a table of a sensor or a light.");
  return { name: file.name.slice(-LONGEST_NAME), text: await file.text() };
}

async function describe(file) {
  const table = await read(file);
  return { ...table, ...(await post("sensors/describe", { csv: table.text })) };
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
  fillSelect(form.elements.sensor, builtIn, value.sensor);
  for (const name of TYPED) setValue(form.elements[name], value[name]);
  showKind(form, value.kind);
  const { name, text, facts = "drop it again to train with it" } = value.table;
  fill($("#table-facts"), name && `${name}: ${facts}`);
  $("#table-as-spectra").hidden = !text;
  form.elements.csv.required = !text;
  const { name: lamp } = value.lamp;
  form.elements.illuminant.closest("label").hidden = $("#choose-lamp").hidden = Boolean(lamp);
  fill($("#lamp-facts"), lamp && `Illuminant: ${lamp}`);
}

/** The sensor and its light in a few words, or nothing while it is not described. */
export function sensorText({ kind, sensor, table, centres, bands, illuminant, lamp }) {
  const count = (list) => list.split(/[\s,]+/).filter(Boolean).length;
  const light = kind !== "bands" && (lamp.name ?? illuminant.trim());
  const words = {
    name: sensor,
    csv: table.name,
    centres: count(centres) > 0 && `a sensor of ${counted(count(centres), "band")}`,
    bands: count(bands) > 0 && `${count(bands)} of their bands`,
  }[kind];
  return words && light ? `${words} under ${light}` : words;
}
