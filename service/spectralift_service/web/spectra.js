// The spectra of the viewer's chosen place and its pins, as a chart and as CSV.

import { chart } from "./chart.js";
import { $, button, coalesced, fill, make } from "./dom.js";
import { save } from "./download.js";
import { areaText, measure } from "./measure.js";
import { isPixel } from "./viewport.js";
import { cubeName, figure, withoutSuffix } from "./words.js";

let wanted = null;
let drawn = null;

const subject = ({ ids, area, pins }) => JSON.stringify([ids, area, pins]);

export function showSpectra(view) {
  wanted = view;
  if (subject(view) !== drawn || !$("#spectrum").hasChildNodes()) draw();
}

/** The pins and then the chosen place, each with what every role's cube holds there. */
function measured({ cubes, pins, area }) {
  return Promise.all(
    [...pins, { area }].map(async (place) => {
      const roles = Object.entries(cubes).map(async ([role, cube]) => [role, await measure(cube, place.area)]);
      const found = Object.fromEntries(await Promise.all(roles));
      return { ...place, ...found, main: found.result ?? found.input };
    }),
  );
}

const draw = coalesced(async () => {
  const view = wanted;
  const places = await measured(view).catch((error) => error);
  if (view.ids !== wanted.ids) return;
  drawn = subject(view);
  if (places instanceof Error) {
    fill($("#spectrum-title"), "Spectrum");
    fill(
      $("#spectrum"),
      make("div", { class: "veil", role: "alert" }, make("p", {}, places.message), button("Try again", draw)),
    );
    return;
  }
  const empty = places.at(-1).main.mean.every((value) => value === null);
  const what = empty ? "No data at" : view.main.table ? "Spectrum of" : isPixel(view.area) ? "Spectrum at" : "Mean of";
  fill($("#spectrum-title"), `${what} ${areaText(view.main, view.area)}`);
  fill($("#spectrum"), charts(view, places));
});

function charts({ cubes, main, inputCentres, area }, places) {
  const { input, result, reference } = places.at(-1);
  const series = (label, kind, y, centres) => ({ label, kind, y, x: centres ?? [...y.keys()] });
  const plot = (all, centres, yLabel = "Value") =>
    chart(all, { xLabel: centres ? "Wavelength (nm)" : "Band", yLabel, fromZero: true });
  const kind = result || main.shape[2] > 16 ? "line" : "dots";
  const all = places.flatMap(({ number, main: { mean, spread }, error, area: own }) => {
    if (number && String(own) === String(area)) return [];
    const look = number && `pin-${number}`;
    const curve = {
      ...series(number ? `Pin ${number}` : result ? "Result" : "Cube", kind, mean, main.wavelengths),
      look,
    };
    const margin = error ? mean.map(() => error.mean[0]) : spread;
    const around = margin && {
      ...curve,
      kind: "margin",
      margin,
      label: !number && (error ? "Expected error" : "Standard deviation"),
    };
    return around ? [around, curve] : [curve];
  });
  if (reference && (cubes.reference.shape[2] === main.shape[2] || (main.wavelengths && cubes.reference.wavelengths))) {
    all.push(
      series(
        "Reference",
        "dashed",
        reference.mean,
        main.wavelengths && (cubes.reference.wavelengths ?? main.wavelengths),
      ),
    );
  }
  if (!result || !input) return [plot(all, main.wavelengths)];
  if (!main.wavelengths || !inputCentres) {
    return [
      plot(all, main.wavelengths),
      plot([series("Input", "dots", input.mean, inputCentres)], inputCentres, "Input"),
    ];
  }
  // The two sides of a pair may be in different units.
  const size = (values) => Math.hypot(...values) / Math.sqrt(values.length);
  const factor = 10 ** Math.trunc(Math.log10(size(result.mean) / size(input.mean) || 1) * 1.2);
  const scaled = Number.isFinite(factor) && factor !== 1;
  const dots = scaled ? input.mean.map((value) => (value === null ? null : value * factor)) : input.mean;
  all.push(series(scaled ? `Input bands × ${figure(factor)}` : "Input bands", "dots", dots, inputCentres));
  return [plot(all, main.wavelengths)];
}

/** One row a band. Each place has a column of values, then its standard deviation and expected error if it has them. */
export async function saveSpectra(view) {
  const { main } = view;
  const bands = [...Array(main.shape[2]).keys()];
  const places = new Map((await measured(view)).map((place) => [areaText(main, place.area), place]));
  const columns = [
    main.wavelengths ? ["wavelength (nm)", main.wavelengths] : ["band", main.band_names ?? bands],
    ...[...places].flatMap(
      ([
        name,
        {
          main: { mean, spread },
          error,
        },
      ]) => [
        [name, mean],
        [`${name}: standard deviation`, spread],
        [`${name}: expected error`, error && bands.map(() => error.mean[0])],
      ],
    ),
  ].filter(([, values]) => values);
  const rows = [columns.map(([name]) => name), ...bands.map((band) => columns.map(([, values]) => values[band]))];
  const text = rows.map((row) => `${row.map(cell)}\r\n`).join("");
  save(new Blob([text], { type: "text/csv" }), `${withoutSuffix(cubeName(main))}-spectra.csv`);
}

/** A spreadsheet would run a name that starts like a formula, so an apostrophe goes before it. */
function cell(value) {
  if (typeof value !== "string") return value === null ? "" : figure(value, 8);
  return `"${value
    .replaceAll("–", "-")
    .replace(/^[-+=@\t\r]/, "'$&")
    .replaceAll('"', '""')}"`;
}
