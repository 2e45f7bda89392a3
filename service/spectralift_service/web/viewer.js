// A cube, or an input beside its result: pictures, the band slider and the chosen pixel's spectrum.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { $, coalesced } from "./dom.js";
import { Pane } from "./pane.js";
import { figure } from "./words.js";

const slider = $("#band");
const oneBand = $("[name=show][value=band]");
let view = null;

/**
 * `cubes` holds the records `input`, `result`, `error` and `reference`, of which `input` or `result` is there.
 * `pair` is the record of the pair that made the result.
 */
export function showCubes(cubes, pair = null) {
  const titles = { input: cubes.result ? "Input" : "Cube", result: "Result", error: "Expected error" };
  const main = cubes.result ?? cubes.input;
  const roles = Object.keys(titles).filter((role) => cubes[role] && sameSize(cubes[role], main));
  const panes = Object.fromEntries(roles.map((role) => [role, new Pane(titles[role], cubes[role], pick)]));
  const sameScene = view && sameSize(view.main, main);
  // A cube that names no wavelengths has its bands in the pair's order.
  const inputCentres = cubes.input?.wavelengths ?? (pair?.low.bands === cubes.input?.shape[2] ? pair?.low.wavelengths : null);
  const pixel = sameScene ? view.pixel : main.shape.slice(0, 2).map((size) => size >> 1);
  const order = [...Array(main.shape[2]).keys()];
  if (main.wavelengths) order.sort((a, b) => main.wavelengths[a] - main.wavelengths[b]);
  if (Number(slider.max) !== order.length - 1) Object.assign(slider, { max: order.length - 1, value: order.length >> 1 });
  view = { cubes, main, panes, inputCentres, order };
  $("#panes").replaceChildren(...Object.values(panes).map(({ node }) => node));
  $("#spectrum").replaceChildren();
  $("#error-hint").hidden = !panes.error;
  panes.error?.show(0);
  showBand();
  pick(pixel);
}

const sameSize = (a, b) => a.shape[0] === b.shape[0] && a.shape[1] === b.shape[1];

function bandName({ wavelengths, band_names }, band) {
  const name = band_names?.[band] ?? `Band ${band}`;
  return wavelengths ? `${name}, ${figure(wavelengths[band], 4)} nm` : name;
}

function showBand() {
  const { main, panes, inputCentres, order } = view;
  const band = order[slider.value];
  $("#band-name").value = slider.ariaValueText = bandName(main, band);
  const centre = main.wavelengths?.[band];
  const distances = centre && inputCentres?.map((other) => Math.abs(other - centre));
  const nearest = distances ? distances.indexOf(Math.min(...distances)) : null;
  for (const pane of [panes.input, panes.result].filter(Boolean)) {
    const own = pane.cube === main ? band : nearest;
    const shown = oneBand.checked ? own : null;
    pane.show(shown);
    pane.note.textContent = shown === null ? `${pane.cube.shape[2]} bands` : bandName(pane.cube, shown);
  }
}

function pick(pixel) {
  view.pixel = pixel;
  for (const pane of Object.values(view.panes)) pane.mark(pixel);
  showSpectrum();
}

const showSpectrum = coalesced(async () => {
  const shown = view;
  const { cubes, main, panes, pixel: [row, column] } = shown;
  const spectra = Object.fromEntries(await Promise.all(
    Object.entries(cubes)
      .filter(([, cube]) => cube && sameSize(cube, main))
      .map(async ([role, cube]) => [role, (await get(`cubes/${cube.id}/spectrum`, { row, column })).values]),
  ));
  if (shown !== view) return;
  const empty = (spectra.result ?? spectra.input).every((value) => value === null);
  $("#spectrum-title").textContent = `${empty ? "No data" : "Spectrum"} at row ${row}, column ${column}`;
  if (spectra.error) panes.error.note.textContent = empty ? "" : `±${figure(spectra.error[0], 2)} here`;
  $("#spectrum").replaceChildren(...spectrumCharts(spectra));
});

function spectrumCharts({ input, result, reference }) {
  const { cubes, main, inputCentres } = view;
  const series = (label, kind, y, centres) => ({ label, kind, y, x: centres ?? [...y.keys()] });
  const draw = (all, centres, yLabel = "Value") =>
    chart(all, { xLabel: centres ? "Wavelength (nm)" : "Band", yLabel, fromZero: true });
  if (!result) return [draw([series("Cube", input.length > 16 ? "line" : "dots", input, inputCentres)], inputCentres)];

  const all = [series("Result", "line", result, main.wavelengths)];
  const centres = main.wavelengths && (cubes.reference?.wavelengths ?? main.wavelengths);
  if (reference) all.unshift(series("Reference", "dashed", reference, centres));
  if (!input) return [draw(all, main.wavelengths)];
  if (!main.wavelengths || !inputCentres) {
    return [draw(all, main.wavelengths), draw([series("Input", "dots", input, inputCentres)], inputCentres, "Input")];
  }
  // The two sides of a pair may be in different units.
  const size = (values) => Math.hypot(...values) / Math.sqrt(values.length);
  const factor = 10 ** Math.trunc(Math.log10(size(result) / size(input) || 1) * 1.2);
  const scaled = Number.isFinite(factor) && factor !== 1;
  const dots = scaled ? input.map((value) => (value === null ? null : value * factor)) : input;
  all.push(series(scaled ? `Input bands × ${figure(factor)}` : "Input bands", "dots", dots, inputCentres));
  return [draw(all, main.wavelengths)];
}

slider.addEventListener("input", () => {
  oneBand.checked = true;
  showBand();
});
$(".switch").addEventListener("change", showBand);
