// Saving cubes and other files, with the progress and any failure in view.

import { call, post } from "./api.js";
import { $, fill, fillSelect, onAction } from "./dom.js";
import { cubeName, figure } from "./words.js";

const NAMES = {
  tif: "GeoTIFF", cog: "Cloud Optimized GeoTIFF", nc: "NetCDF", envi: "ENVI (zip)", h5: "HDF5", mat: "MATLAB",
  mat73: "MATLAB 7.3", npy: "NumPy", csv: "CSV", sli: "ENVI spectral library",
};
const FOR_TABLES = ["csv", "sli"];
const FOR_MAPS = ["tif", "cog"];
/** The tab holds a cube of up to this many values itself. A larger one goes to the browser's own downloads. */
const MOST_HELD = 64e6;

const form = $("#download");
const status = $("#download-status");
let formats = [], offered = [];

export function setUp({ methods }) {
  const known = Object.keys(NAMES);
  formats = [...new Set([...known, ...Object.keys(methods.formats)])].filter((name) => name in methods.formats);
  onAction(form, "submit", async () => {
    const cube = offered.find(({ id }) => id === form.elements.cube.value);
    fill(status, "Preparing the file…");
    try {
      fill(status, await download(cube, form.elements.format.value));
    } catch (error) {
      fill(status);
      throw new Error(`${cubeName(cube)} could not be downloaded. ${error.message}`);
    }
  });
}

/** Offer the cubes of a table of label → record. */
export function offerDownloads(cubes) {
  const entries = Object.entries(cubes).filter(([, cube]) => cube);
  offered = entries.map(([, cube]) => cube);
  const { cube, format } = form.elements;
  const fitting = formats.filter((name) => !(offered[0].table ? FOR_MAPS : FOR_TABLES).includes(name));
  const first = offered[0].table ? "csv" : "tif";
  fillSelect(cube, entries.map(([label, { id }]) => [id, label]), offered[0].id);
  fillSelect(format, fitting.map((name) => [name, NAMES[name] ?? name]), fitting.includes(format.value) ? format.value : first);
  cube.hidden = entries.length < 2;
  fill(status);
}

async function download(cube, format) {
  // A link cannot carry the key, so the service gives a signed one.
  const url = `.${(await post(`cubes/${cube.id}/link`)).url}&format=${format}`;
  const response = await call(url);
  const name = decodeURIComponent(response.headers.get("content-disposition").split("UTF-8''")[1]);
  if (cube.shape.reduce((a, b) => a * b) > MOST_HELD) {
    await response.body.cancel();
    follow(url, name);
    return `Your browser is saving ${name}.`;
  }
  const chunks = [], reader = response.body.getReader();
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
