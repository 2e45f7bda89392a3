// Saving cubes and other files, with the progress and any failure in view.

import { call, post } from "./api.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { cubeName, figure } from "./words.js";

/** In the order of the menu, whose first entry is the default. */
const NAMES = {
  csv: "CSV",
  sli: "ENVI spectral library",
  tif: "GeoTIFF",
  cog: "Cloud Optimized GeoTIFF",
  nc: "NetCDF",
  envi: "ENVI (zip)",
  h5: "HDF5",
  mat: "MATLAB",
  mat73: "MATLAB 7.3",
  npy: "NumPy",
};
const FOR_TABLES = ["csv", "sli"];
const FOR_MAPS = ["tif", "cog"];
/** The tab holds a cube of up to this many values itself. A larger one goes to the browser's own downloads. */
const MOST_HELD = 64e6;

const form = $("#download");
const status = $("#download-status");
let formats = [];
let cubes = [];
let region = null;

/** Each choice of the form: its value, its label, a cube and perhaps a window of it. */
const choices = () =>
  cubes.flatMap(([label, cube]) => [
    { value: cube.id, label, cube },
    ...(region ? [{ value: `${cube.id} region`, label: `Region: ${label.toLowerCase()}`, cube, window: region }] : []),
  ]);

export function setUp({ methods }) {
  formats = [...new Set([...Object.keys(NAMES), ...Object.keys(methods.formats)])].filter(
    (name) => name in methods.formats,
  );
  onAction(form, "submit", async () => {
    const { cube, window } = choices().find(({ value }) => value === form.elements.cube.value);
    fill(status, "Preparing the file…");
    try {
      fill(status, await download(cube, form.elements.format.value, window));
    } catch (error) {
      fill(status);
      throw new Error(`${cubeName(cube)} could not be downloaded. ${error.message}`);
    }
  });
}

/** Offer the cubes of a table of label → record. */
export function offerDownloads(labelled) {
  const offered = Object.entries(labelled).filter(([, cube]) => cube);
  const [[, { id, table }]] = offered;
  if (id !== cubes[0]?.[1].id) fill(status);
  cubes = offered;
  const fitting = formats.filter((name) => !(table ? FOR_MAPS : FOR_TABLES).includes(name));
  offer(
    form.elements.format,
    fitting.map((name) => [name, NAMES[name] ?? name]),
  );
  offerRegion(region);
}

/** Offer an area of those cubes too, or with null, none. */
export function offerRegion(area) {
  const select = form.elements.cube;
  const [id] = select.value.split(" ");
  const changed = String(area) !== String(region);
  region = area;
  offer(
    select,
    choices().map(({ value, label }) => [value, label]),
  );
  // Someone who has just drawn a region means it.
  if (changed && cubes.some(([, cube]) => cube.id === id)) select.value = region ? `${id} region` : id;
}

/** The user's choice stays if it is still on offer. */
function offer(select, entries) {
  fillSelect(select, entries, entries.some(([value]) => value === select.value) ? select.value : entries[0]?.[0]);
  select.hidden = entries.length < 2;
}

async function download(cube, format, window) {
  // A link cannot carry the key, so the service gives a signed one.
  const url = `.${(await post(`cubes/${cube.id}/link`)).url}&format=${format}${window ? `&window=${window}` : ""}`;
  const response = await call(url);
  const name = decodeURIComponent(response.headers.get("content-disposition").split("UTF-8''")[1]);
  if ([...(window?.slice(2) ?? cube.shape.slice(0, 2)), cube.shape[2]].reduce((a, b) => a * b) > MOST_HELD) {
    await response.body.cancel();
    follow(url, name);
    return `Your browser is saving ${name}.`;
  }
  const chunks = [];
  const reader = response.body.getReader();
  const next = () => reader.read().catch(() => Promise.reject(new Error("The connection broke off.")));
  for (let chunk, size = 0; !(chunk = await next()).done; chunks.push(chunk.value)) {
    fill(status, `Received ${figure((size += chunk.value.length) / 1e6)} MB…`);
  }
  save(new Blob(chunks, { type: "application/octet-stream" }), name);
  return `Saved ${name}.`;
}

const follow = (href, download) => Object.assign(document.createElement("a"), { href, download }).click();

export function save(blob, filename) {
  const url = URL.createObjectURL(blob);
  follow(url, filename);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
