// Saving a cube in any format.

import { post, saveAs } from "./api.js";
import { $, fillSelect, onAction } from "./dom.js";

const NAMES = { tif: "GeoTIFF", envi: "ENVI (zip)", mat: "MATLAB", h5: "HDF5", npy: "NumPy" };
const form = $("#download");

export function setUp({ methods }) {
  fillSelect(form.elements.format, Object.keys(methods.formats).map((name) => [name, NAMES[name] ?? name]), "tif");
  // A link cannot carry the key, and a large file does not fit in a tab, so the service gives a signed one.
  onAction(form, "submit", async () => {
    const { url } = await post(`cubes/${form.elements.cube.value}/link`);
    saveAs(`.${url}&format=${form.elements.format.value}`);
  });
}

/** Offer the cubes of a table of label → record. */
export function offerDownloads(cubes) {
  const entries = Object.entries(cubes).filter(([, cube]) => cube).map(([label, cube]) => [cube.id, label]);
  fillSelect(form.elements.cube, entries);
  $("#download-choice").hidden = entries.length < 2;
}
