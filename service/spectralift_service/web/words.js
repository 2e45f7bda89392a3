// How records and numbers are put into words.

export const figure = (value, digits = 3) => String(Number(value.toPrecision(digits)));

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function bandsText(count, wavelengths) {
  const bands = count === 1 ? "1 band" : `${count} bands`;
  if (!wavelengths) return bands;
  return `${bands}, ${Math.round(Math.min(...wavelengths))}–${Math.round(Math.max(...wavelengths))} nm`;
}

export const cubeName = (cube) => cube.filename ?? cube.id;

export const cubeText = ({ shape: [rows, columns, bands], wavelengths }) =>
  `${rows} × ${columns} pixels, ${bandsText(bands, wavelengths)}`;

export const pairName = (pair) => (pair.name ? `${pair.name}@${pair.version}` : pair.id);

export const pairText = ({ low, high }) => `${low.bands} → ${bandsText(high.bands, high.wavelengths)}`;
