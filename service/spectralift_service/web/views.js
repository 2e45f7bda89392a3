// What each view's state holds, and how it and a job's request turn into each other.

import { ViewState } from "./state.js";

/** Parameters as they stand in a form's fields. */
const asTyped = (params = {}) =>
  Object.fromEntries(
    Object.entries(params)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [name, String(value)]),
  );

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
    reference: "",
    expected_error: true,
    match: "meaning",
    check_input: true,
    calibrate: "", // "white", "corners" or "chart"
    calibration: [], // its values or corners so far
    calibrationMore: {}, // what else a program said of them, such as the white's reflectance
    patch: [], // where the white values were taken: top, left, height, width
    more: {}, // the fields of a program's request that the form has no control for
  },
  {
    fromJob({ request: { cube, dictionary, method, params, reference = "", calibration = {}, ...options } }) {
      const { expected_error, match = "meaning", check_input = true, ...more } = options;
      const { white, corners, chart, ...calibrationMore } = calibration;
      const [calibrate = "", values = []] = Object.entries({ white, corners, chart }).find(([, given]) => given) ?? [];
      return {
        cube,
        pair: dictionary,
        method,
        params: asTyped(params),
        reference,
        expected_error,
        match,
        check_input,
        calibrate,
        calibration: values,
        calibrationMore,
        more: Object.fromEntries(Object.entries(more).filter(([, value]) => value)),
      };
    },
  },
);

export function reconstructionRequest(state, params) {
  const {
    cube,
    pair,
    method,
    reference,
    expected_error,
    match,
    check_input,
    calibrate,
    calibration,
    calibrationMore,
    more,
  } = state;
  return {
    ...more,
    cube,
    dictionary: pair,
    method,
    params,
    expected_error,
    match,
    check_input,
    ...(reference && { reference }),
    ...(calibrate && { calibration: { ...calibrationMore, [calibrate]: calibration } }),
  };
}

export const trainState = new ViewState(
  "train",
  {
    job: "",
    edited: false,
    pair: "", // a stored pair to show, where there is no job
    cubes: [], // the hyperspectral examples
    images: [], // few-band cubes, which real pairs use
    twins: {}, // a hyperspectral cube's id → that of its image
    kind: "name", // how the sensor is described: "name", "csv", "centres", "bands" or "pairs"
    sensor: "",
    table: {}, // a response table's name and text
    centres: "",
    fwhm: "",
    bands: "",
    illuminant: "",
    name: "",
    method: "tv-admm",
    params: {},
    more: {},
  },
  {
    unaddressed: ["table"],
    fromJob({ request: { cubes = [], pairs, sensor = {}, name = "", method, params, ...more } }) {
      const { name: builtIn = "", ...described } = asTyped(sensor);
      return {
        ...described,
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
  { cubes, twins, kind, sensor, table, centres, fwhm, bands, illuminant, name, method, more },
  params,
) {
  const request = { ...more, name: name.trim() || null, method, params };
  if (kind === "pairs") return { ...request, pairs: cubes.map((high) => ({ high, low: twins[high] })) };
  const described = { name: { name: sensor }, csv: { csv: table.text }, centres: { centres, fwhm }, bands: { bands } }[
    kind
  ];
  const light = kind !== "bands" && illuminant.trim();
  return {
    ...request,
    cubes: cubes.length ? cubes : null,
    sensor: { ...described, ...(light && { illuminant: light }) },
  };
}

export const libraryState = new ViewState("library", {
  list: "dictionaries", // or "cubes" or "jobs"
  search: "",
  filter: "", // a query of the list, such as "state=failed"
  count: 100, // how many rows are shown
});
