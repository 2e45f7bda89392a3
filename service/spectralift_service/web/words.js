// How records and numbers are put into words.

export const figure = (value, digits = 3) => String(Number(value.toPrecision(digits)));

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** An option's label on the page. */
export const optionName = (name) => (name === "fwhm" ? "Full widths" : capital(name.replaceAll("_", " ")));

export const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;

export const when = (time, timeStyle = "short") =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle });

export const withoutSuffix = (filename) => filename.replace(/\.[a-z0-9]{1,5}$/i, "");

export function bandsText(count, wavelengths) {
  const bands = counted(count, "band");
  if (!wavelengths) return bands;
  return `${bands}, ${Math.round(Math.min(...wavelengths))}–${Math.round(Math.max(...wavelengths))} nm`;
}

export function bandName({ wavelengths, band_names }, band) {
  const name = band_names?.[band] ?? `Band ${band}`;
  return wavelengths ? `${name}, ${figure(wavelengths[band], 4)} nm` : name;
}

export const cubeName = (cube) => cube.filename ?? `Cube of ${when(cube.created, "medium")}`;

export const cubeText = ({ shape: [rows, columns, bands], wavelengths, table }) =>
  `${table ? counted(rows, "sample") : `${rows} × ${columns} pixels`}, ${bandsText(bands, wavelengths)}`;

/** Each cube's id and label. Files of one name are told apart by when they came. */
export function cubeLabels(records) {
  const counts = new Map();
  for (const name of records.map(cubeName)) counts.set(name, (counts.get(name) ?? 0) + 1);
  return records.map((cube) => [
    cube.id,
    cubeName(cube) + (counts.get(cubeName(cube)) > 1 ? `, ${when(cube.created, "medium")}` : ""),
  ]);
}

export const pairName = ({ name, version, sensor, created }) =>
  name ? `${name}@${version}` : `Pair ${sensor ? `for ${sensor} ` : ""}of ${when(created, "medium")}`;

/** The entries of a menu of the built-in sensors. */
export const sensorEntries = (sensors) => [
  ["", "Choose a sensor"],
  ...sensors.map(({ name, description }) => [name, `${name}: ${description}`]),
];

export const pairText = ({ low, high }) => `${low.bands} → ${bandsText(high.bands, high.wavelengths)}`;

/** The first of some names, and how many follow. */
export const namesText = ([first, ...others]) => (others.length ? `${first} and ${others.length} more` : first);

export function jobName({ kind, request, names = {} }) {
  if (kind !== "training") {
    const sources = [request.dictionary, request.coarse].filter(Boolean).map((id) => names[id] ?? "an unnamed one");
    return `${names[request.cube] ?? "A cube"} with ${sources.join(" and ")}`;
  }
  const examples = (request.pairs?.map(({ high }) => high) ?? request.cubes ?? []).map((id) => names[id] ?? "a cube");
  return `${request.name ?? "An unnamed pair"} from ${examples.length ? namesText(examples) : "its sensor alone"}`;
}
