// What each view's state holds, and how it and a job's request turn into each other.

import { ViewState } from "./state.js";

/** Parameters as they stand in a form's fields. */
const asTyped = (params = {}) =>
  Object.fromEntries(
    Object.entries(params)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [name, String(value)]),
  );

/** Whether a request's illuminant is a measured spectrum, and not a name or a temperature. */
const isTable = (illuminant) => Array.isArray(illuminant) || /\n/.test(illuminant);

export const reconstructState = new ViewState(
  "reconstruct",
  {
    job: "",
    edited: false,
    cube: "",
    pair: "", // a stored pair's id, or a built-in pair's name
    suggested: false, // whether the page chose the pair, and not the user
    method: "auto",
    params: {},
    coarse: "",
    reference: "",
    derive: "", // "indices", "colour" or "sensor", to make those in place of spectra
    indices: "",
    colour: "lab",
    target: "", // that sensor
    illuminant: "",
    expected_error: true,
    match: "meaning",
    check_input: true,
    calibrate: "", // "white", "corners", "chart" or "flat"
    calibration: [], // its values or corners so far
    calibrationMore: {}, // what else a program said of them, such as the white's reflectance
    patch: [], // where the white values were taken: top, left, height, width
    flat_field: "",
    calibratedOn: "", // the name of the frame that the calibration is from, if it is another
    earlier: {}, // the last input that had a calibration: its state, its name and its number of bands
    more: {}, // the fields of a program's request that the form has no control for
  },
  {
    unaddressed: ["earlier"],
    kept: (value, field) => field === "pair" && { ...value, job: "", edited: false, suggested: false },
    fromJob({ request: { cube, dictionary = "", method, params, calibration = {}, derive = {}, ...options } }) {
      const { coarse = "", reference = "", flat_field = "", ...rest } = options;
      const { expected_error, match = "meaning", check_input = true, ...more } = rest;
      const { white, corners, chart, ...calibrationMore } = calibration;
      const [marked, values = []] = Object.entries({ white, corners, chart }).find(([, given]) => given) ?? [];
      const derived = derivedFields(derive);
      return {
        ...{ cube, coarse, reference, flat_field, method, match, check_input, calibrationMore },
        ...derived,
        pair: dictionary,
        params: asTyped(params),
        expected_error: Boolean(expected_error),
        calibrate: marked ?? (flat_field && "flat"),
        calibration: values,
        more: Object.fromEntries(Object.entries({ ...more, derive: !derived && derive }).filter(([, value]) => value)),
      };
    },
  },
);

/** The form's fields for a request's `derive`, or null for one that only a program can ask for. */
function derivedFields({ indices, colour, sensor, illuminant = "" }) {
  if (isTable(illuminant) || Object.keys(sensor ?? {}).some((key) => key !== "name")) return null;
  if (indices) return { derive: "indices", indices: indices.join(", ") };
  if (colour) return { derive: "colour", colour, illuminant: String(illuminant) };
  return sensor ? { derive: "sensor", target: sensor.name, illuminant: String(illuminant) } : {};
}

function deriveRequest({ derive, indices, colour, target, illuminant }) {
  if (derive === "indices") return { indices };
  return { ...(derive === "colour" ? { colour } : { sensor: target }), illuminant: illuminant.trim() || undefined };
}

export function calibrationRequest({ calibrate, calibration, calibrationMore, flat_field }) {
  const marks = calibrate !== "flat" && { [calibrate]: calibration };
  return calibrate && { calibration: { ...calibrationMore, ...marks }, flat_field: flat_field || undefined };
}

export function reconstructionRequest(state, params) {
  const { cube, pair, coarse, method, reference, derive, expected_error, match, check_input, more } = state;
  return {
    ...more,
    ...{ cube, method, params, match, check_input },
    dictionary: pair || undefined,
    coarse: coarse || undefined,
    expected_error: expected_error && "bands",
    // A reference scores spectra only.
    ...(derive ? { derive: deriveRequest(state) } : reference && { reference }),
    ...calibrationRequest(state),
  };
}

export const trainState = new ViewState(
  "train",
  {
    job: "",
    edited: false,
    pair: "", // a stored pair to show, where there is no job
    cubes: [], // the hyperspectral examples
    spent: false, // whether the list has been trained on, so that the next files start a new one
    images: [], // few-band cubes, which real pairs use
    twins: {}, // a hyperspectral cube's id → that of its image
    kind: "name", // how the sensor is described: "name", "csv", "centres", "bands" or "pairs"
    sensor: "",
    table: {}, // a response table's name and text
    centres: "",
    fwhm: "",
    bands: "",
    illuminant: "",
    lamp: {}, // the name and text of an illuminant's table, which stands in its place
    name: "",
    method: "tv-admm",
    params: {},
    more: {},
  },
  {
    unaddressed: ["table", "lamp"],
    // To look at a pair or an older training is not to give up a list that is still being made.
    kept(value, field) {
      if (field === "pair") return { ...value, job: "", edited: false };
      return field === "job" && !value.spent && value.cubes.length > 0 && { ...value, edited: true };
    },
    fromJob({ request: { cubes = [], pairs, sensor = {}, name = "", method, params, ...more } }) {
      const { name: builtIn = "", csv_name, illuminant_name = "A table", ...described } = asTyped(sensor);
      const measured = isTable(sensor.illuminant);
      return {
        ...described,
        ...(measured && { illuminant: "" }),
        lamp: measured ? { name: illuminant_name, text: sensor.illuminant } : {},
        // A job's record names its response table, but does not hold it.
        table: { name: csv_name },
        spent: true,
        sensor: builtIn,
        name,
        method,
        params: asTyped(params),
        more,
        kind: pairs ? "pairs" : (["name", "centres", "bands"].find((kind) => sensor[kind]) ?? "csv"),
        cubes: pairs?.map(({ high }) => high) ?? cubes,
        images: [...new Set(pairs?.map(({ low }) => low))],
        twins: Object.fromEntries(pairs?.map(({ high, low }) => [high, low]) ?? []),
      };
    },
  },
);

export function trainingRequest(
  { cubes, twins, kind, sensor, table, centres, fwhm, bands, illuminant, lamp, name, method, more },
  params,
) {
  const request = { ...more, name: name.trim() || null, method, params };
  if (kind === "pairs") return { ...request, pairs: cubes.map((high) => ({ high, low: twins[high] })) };
  const described = {
    name: { name: sensor },
    csv: { csv: table.text, csv_name: table.name },
    centres: { centres, fwhm },
    bands: { bands },
  }[kind];
  const light = { illuminant: lamp.text ?? (illuminant.trim() || undefined), illuminant_name: lamp.name };
  return { ...request, cubes: cubes.length ? cubes : null, sensor: { ...described, ...(kind !== "bands" && light) } };
}

export const libraryState = new ViewState("library", {
  list: "dictionaries", // or "cubes" or "jobs"
  search: "",
  filter: "", // a query of the list, such as "state=failed"
  count: 100, // how many rows are shown
});
