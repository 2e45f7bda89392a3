// The spectra of the viewer's chosen place and its pins, as a chart and as CSV.

import { chart } from "./chart.js";
import { csvOf } from "./csv.js";
import { $, button, coalesced, fill, make } from "./dom.js";
import { save } from "./download.js";
import { areaText, measure } from "./measure.js";
import { valuesTable } from "./verdicts.js";
import { isPixel } from "./viewport.js";
import { counted, cubeName, figure, withoutSuffix } from "./words.js";

let wanted = null;
let drawn = null;

const subject = ({ ids, area, pins }) => JSON.stringify([ids, area, pins]);

export function showSpectra(view) {
  wanted = view;
  if (subject(view) !== drawn || !$("#spectrum").hasChildNodes()) draw();
}

/**
 * The other pins and then the chosen place, each with what every role's cube holds there.
 * `errors` is the expected error in each band; of a region, that of its usual pixel.
 */
function measured({ cubes, pins, area }) {
  return Promise.all(
    [...pins.filter((pin) => String(pin.area) !== String(area)), { area }].map(async (place) => {
      const roles = Object.entries(cubes).map(async ([role, cube]) => [role, await measure(cube, place.area)]);
      const found = Object.fromEntries(await Promise.all(roles));
      const main = found.result ?? found.input;
      const error = found.error?.mean;
      return { ...place, ...found, main, errors: error?.length === 1 ? main.mean.map(() => error[0]) : error };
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
    fill($("#counted"));
    fill(
      $("#spectrum"),
      make("div", { class: "veil", role: "alert" }, make("p", {}, places.message), button("Try again", draw)),
    );
    return;
  }
  const { mean, pixels, masked } = places.at(-1).main;
  // Indices and colours lie along no axis.
  const listed = view.derived.length > 0 && !view.main.wavelengths;
  const single = `${listed ? "Values" : "Spectrum"} ${view.main.table ? "of" : "at"}`;
  const what = mean.every((value) => value === null) ? "No data at" : isPixel(view.area) ? single : "Mean of";
  const left = masked ? `; ${masked} more ${masked === 1 ? "is" : "are"} masked or no-data` : "";
  const column = ({ number, main, errors }) => ({
    heading: number ? `Pin ${number}` : "Here",
    values: main.mean,
    errors,
  });
  fill($("#spectrum-title"), `${what} ${areaText(view.main, view.area)}`);
  fill($("#counted"), pixels !== undefined && `${counted(pixels, "pixel")} counted${left}.`);
  fill($("#spectrum"), listed ? valuesTable(view.derived, places.map(column)) : charts(view, places));
});

function charts({ cubes, main, inputCentres, area }, places) {
  const { input, result, reference } = places.at(-1);
  const series = (label, kind, y, centres) => ({ label, kind, y, x: centres ?? [...y.keys()] });
  const plot = (all, { wavelengths, band_names }, yLabel = "Value") =>
    chart(all, {
      xLabel: wavelengths ? "Wavelength (nm)" : "Band",
      xNames: !wavelengths && band_names,
      yLabel,
      fromZero: true,
    });
  const kind = result || main.shape[2] > 16 ? "line" : "dots";
  const all = places.flatMap(({ number, main: { mean, spread }, errors }) => {
    const look = number && `pin-${number}`;
    const curve = {
      ...series(number ? `Pin ${number}` : result ? "Result" : "Cube", kind, mean, main.wavelengths),
      look,
    };
    const margin = errors ?? spread;
    const around = margin && {
      ...curve,
      kind: "margin",
      margin,
      label: !number && (errors ? `Expected error${isPixel(area) ? "" : " of a pixel"}` : "Standard deviation"),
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
  if (!result || !input) return [plot(all, main)];
  if (!main.wavelengths || !inputCentres) {
    return [
      plot(all, main),
      plot([series("Input", "dots", input.mean, cubes.input.wavelengths)], cubes.input, "Input"),
    ];
  }
  const used = [...inputCentres.keys()].filter((band) => inputCentres[band] !== null);
  const [values, centres] = [input.mean, inputCentres].map((each) => used.map((band) => each[band]));
  // The two sides of a pair may be in different units.
  const size = (values) => Math.hypot(...values) / Math.sqrt(values.length);
  const factor = 10 ** Math.trunc(Math.log10(size(result.mean) / size(values) || 1) * 1.2);
  const scaled = Number.isFinite(factor) && factor !== 1;
  const dots = values.map((value) => (scaled && value !== null ? value * factor : value));
  all.push(series(`Measured bands${scaled ? ` × ${figure(factor)}` : ""}`, "dots", dots, centres));
  return [plot(all, main)];
}

/** One row a band. Each place has a column of values, then whichever it has of their spread, error and count. */
export async function saveSpectra(view) {
  const { main, derived } = view;
  const bands = [...Array(main.shape[2]).keys()];
  const ofPlace = ({ area, main: { mean, spread, pixels }, errors }) => {
    // A spreadsheet may not take the file for UTF-8, so the page's own words keep to ASCII.
    const name = main.table ? areaText(main, area) : areaText(main, area).replaceAll("–", "-");
    return [
      [name, mean],
      [`${name}: standard deviation`, spread],
      [`${name}: expected error`, errors],
      [`${name}: pixels counted`, spread && bands.map(() => pixels)],
    ];
  };
  const columns = [
    main.wavelengths ? ["wavelength (nm)", main.wavelengths] : ["band", main.band_names ?? bands],
    ...(await measured(view)).flatMap(ofPlace),
    ["verdict", derived.length > 0 && derived.map(({ verdict }) => verdict)],
  ];
  save(csvOf(columns), `${withoutSuffix(cubeName(main))}-spectra.csv`);
}
