// A cube, or an input beside its result: linked pictures, the band slider, and the places whose spectra are shown.

import { $, button, coalesced, fill, fillFrom, fillSelect, make, onAction, reporting, rowButton } from "./dom.js";
import { offerRegion } from "./download.js";
import { areaText, measure } from "./measure.js";
import { Pane } from "./pane.js";
import { saveSpectra, showSpectra } from "./spectra.js";
import { verdictLine } from "./verdicts.js";
import { between, isPixel, sameSize, WHOLE } from "./viewport.js";
import { bandName, figure } from "./words.js";

/** As many as there are colours for. */
const MOST_PINS = 8;
const MOST_LISTED = 10_000;
const controls = $("#viewer-controls").elements;

/**
 * The viewer's state. Areas are top, left, height and width, `placed` is whether the marker has left its
 * first place, `region` is the last area of more than a pixel, and `picker` is whatever borrows the clicks.
 */
let view = { picker: null };

/**
 * `given` holds the records `input`, `result`, `error` and `reference`, of which `input` or `result` is there.
 * `report` is that of the result's job.
 */
export function showCubes(given, report = {}) {
  const { derived = [], input_wavelengths: matched } = report;
  const main = given.result ?? given.input;
  const cubes = Object.fromEntries(Object.entries(given).filter(([, cube]) => cube && sameSize(cube, main)));
  const ids = Object.values(cubes)
    .map(({ id }) => id)
    .join();
  if (ids === view.ids) return;
  const titles = { input: cubes.result ? "Input" : "Picture", result: "Result", error: "Expected error" };
  const roles = main.table ? [] : Object.keys(titles).filter((role) => cubes[role]);
  const panes = Object.fromEntries(
    roles.map((role) => [role, new Pane(titles[role], cubes[role], wishes, { heat: role === "error" })]),
  );
  // For a cube that gives no wavelengths, only the job knows which band it took for which.
  const inputCentres = cubes.input?.wavelengths ?? (matched?.length ? matched : null);
  // Indices, and all colours but sRGB, make no picture together.
  const apart = derived.length > 0 && !main.wavelengths && main.band_names?.[0] !== "sR";
  const order = [...Array(main.shape[2]).keys()];
  if (main.wavelengths) order.sort((a, b) => main.wavelengths[a] - main.wavelengths[b]);
  const centre = main.table ? [0, 0] : main.shape.slice(0, 2).map((size) => size >> 1);
  const sameScene = cubes.input && cubes.input.id === view.cubes?.input?.id;
  const places = sameScene
    ? {}
    : { area: between(centre, centre), placed: false, region: null, pins: [], viewport: WHOLE };
  const sameBands = sameScene && order.length === view.order.length && !apart;
  const bands = sameBands ? {} : { rank: apart ? 0 : order.length >> 1, colour: !apart };
  fill(
    $("#panes"),
    Object.values(panes).map(({ node }) => node),
  );
  fill($("#spectrum"));
  $("#viewer").classList.toggle("of-table", Boolean(main.table));
  $("#colour-switch").hidden = apart;
  const samples = Array.from({ length: main.table ? Math.min(main.shape[0], MOST_LISTED) : 0 }, (_, row) => [
    row,
    areaText(main, [row]),
  ]);
  fill(
    $("#more-samples"),
    main.table && main.shape[0] > MOST_LISTED && `Only the first ${MOST_LISTED} samples are listed.`,
  );
  fillSelect(controls.sample, samples, "");
  change({ ids, cubes, main, panes, derived, inputCentres, order, sketch: null, hovered: null, ...places, ...bands });
}

/**
 * Lend the clicks to a picker, or with null take them back.
 * It has `marks` to draw, and while it wants another place, a `prompt` and `take(area)`.
 */
export function setPicker(picker) {
  view.picker = picker;
  if (view.main) change({});
}

const frame = () => Object.values(view.panes)[0].frame;

function change(changes) {
  view = { ...view, ...(changes.area && { placed: true }), ...changes };
  if (!isPixel(view.area)) view.region = view.area;
  const { main, panes, derived, order, rank, colour, viewport, area, region, sketch, pins, picker } = view;
  Object.assign(controls.band, { max: order.length - 1, value: rank });
  controls.band.ariaValueText = $("#band-name").value = bandName(main, order[rank]);
  controls.show.value = colour ? "colour" : "band";
  controls.sample.value = area[0];
  $("#viewer-controls").classList.toggle("in-colour", colour);
  fill($("#picker-prompt"), picker?.prompt);
  $("#viewer").classList.toggle("picking", Boolean(picker?.prompt));
  fill($("#band-verdict"), !colour && derived[order[rank]] && verdictLine(derived[order[rank]]));
  offerRegion(region);
  const marks = [
    ...(region && region !== area ? [{ area: region, look: "region" }] : []),
    ...pins.map(({ area, number }) => ({ area, look: `pin-${number}`, label: number })),
    { area: sketch ?? area, look: "chosen" },
    ...(picker?.marks ?? []),
  ];
  for (const [role, pane] of Object.entries(panes)) {
    pane.show({ band: colour && role !== "error" ? null : bandOf(role), viewport, marks });
  }
  fillFrom($("#pins"), [main.id, pins, region], () => [region && regionLabel(region), ...pins.map(pinLabel)]);
  $("#pin").disabled = pins.length === MOST_PINS;
  showSpectra(view);
  showReadouts();
}

/** The band of a role's cube that goes with the slider's: for an input, the nearest one. */
function bandOf(role) {
  const { cubes, main, inputCentres, order, rank } = view;
  if (cubes[role] === main || role === "error") return cubes[role].shape[2] > 1 ? order[rank] : 0;
  const away = (centre) => Math.abs((centre ?? Infinity) - main.wavelengths[order[rank]]);
  const distances = main.wavelengths && inputCentres?.map(away);
  return distances ? distances.indexOf(Math.min(...distances)) : null;
}

const showReadouts = coalesced(async () => {
  const { panes, hovered, area } = view;
  const place = hovered ? between(hovered, hovered) : area;
  fill($("#hovered"), hovered && areaText(view.main, place));
  await Promise.all(
    Object.entries(panes).map(async ([role, pane]) => {
      const band = bandOf(role);
      const measured = await measure(pane.cube, place).catch(() => null);
      const value = measured?.mean[band];
      const where = role === "error" || !view.colour ? "" : `${bandName(pane.cube, band ?? 0)}: `;
      if (value === undefined) pane.say("");
      else pane.say(value === null ? "No data" : `${where}${role === "error" ? "±" : ""}${figure(value, 4)}`);
    }),
  );
});

function pin() {
  const { pins, area } = view;
  if (pins.length === MOST_PINS || pins.some((other) => String(other.area) === String(area))) return;
  let number = 1;
  while (pins.some((other) => other.number === number)) number++;
  change({ pins: [...pins, { number, area }] });
}

const pinLabel = ({ number, area }) =>
  make(
    "span",
    { class: `pin pin-${number}` },
    `${number}: ${areaText(view.main, area)}`,
    rowButton("×", `remove pin ${number}`, () =>
      change({ pins: view.pins.filter((other) => other.number !== number) }),
    ),
  );

const regionLabel = (region) =>
  make(
    "span",
    { class: "pin" },
    button(`Region: ${areaText(view.main, region)}`, () => change({ area: region }), { class: "quiet words" }),
    rowButton("×", "clear the region", () => change({ region: null, area: [...view.area.slice(0, 2), 1, 1] })),
  );

/** What the pictures tell the viewer. */
const wishes = {
  /** The marker starts in the middle, but not on a cloud or outside the swath. */
  loaded(pane) {
    if (view.placed || !Object.values(view.panes).includes(pane)) return;
    const pixel = pane.nearestWithData(view.area.slice(0, 2));
    change({ area: between(pixel, pixel) });
  },
  selectsRegions: () => controls.drag.value === "region",
  move: (viewport) => change({ viewport }),
  sketch: (sketch) => change({ sketch }),
  hover(hovered) {
    if (String(hovered) === String(view.hovered)) return;
    view.hovered = hovered;
    showReadouts();
  },
  select: reporting(async (area) => {
    change({ sketch: null, ...(!view.picker?.take && { area }) });
    await view.picker?.take?.(area);
  }),
  confirm: () => (view.picker?.take ? wishes.select(view.area) : pin()),
  zoom: (factor) => change({ viewport: frame().zoomed(factor) }),
  /** Move the marker, or with `stretch` the far corner of its region. The picture follows it. */
  step(steps, stretch) {
    const { area } = view;
    const now = frame();
    const pixel = now.pixel(steps.map((step, axis) => area[axis] + step + (stretch ? area[axis + 2] - 1 : 0)));
    const inView = now.toPane(pixel).every((at, axis) => at >= 0 && at + now.scale <= now.size[axis]);
    change({
      area: between(stretch ? area.slice(0, 2) : pixel, pixel),
      ...(!inView && { viewport: { zoom: now.zoom, centre: pixel } }),
    });
  },
};

controls.band.oninput = () => change({ rank: Number(controls.band.value), colour: false });
controls.sample.oninput = () => change({ area: [Number(controls.sample.value), 0, 1, 1] });
for (const choice of controls.show) choice.oninput = () => change({ colour: choice.value === "colour" });
for (const control of $("#zoom").children) control.onclick = () => wishes.zoom(Number(control.value));
onAction($("#pin"), "click", pin);
onAction($("#save-spectra"), "click", () => saveSpectra(view));
