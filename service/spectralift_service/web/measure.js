// The spectrum of a pixel, or the mean spectrum of a region.

import { get } from "./api.js";
import { isPixel } from "./viewport.js";

const MOST_KEPT = 200;
const kept = new Map();

/**
 * Resolves to each band's `mean`, which is null at no-data. A region also has their standard deviations as `spread`,
 * the number of `pixels` that counted, and the number that were `masked`.
 */
export function measure(cube, area) {
  const key = `${cube.id} ${area}`;
  if (!kept.has(key)) {
    if (kept.size === MOST_KEPT) kept.delete(kept.keys().next().value);
    kept.set(key, ask(cube, area));
    kept.get(key).catch(() => kept.delete(key));
  }
  return kept.get(key);
}

async function ask({ id }, area) {
  if (isPixel(area)) return { mean: (await get(`cubes/${id}/spectrum`, { row: area[0], column: area[1] })).values };
  const { mean, std, pixels, masked } = (await get(`cubes/${id}/statistics`, { window: area })).regions[0];
  return { mean, spread: std, pixels, masked };
}

const uses = new WeakMap();

/** Samples count from 1, as in the files that the service writes. A name that two share gets its number. */
function sampleName({ sample_names: names }, row) {
  if (!names?.[row]) return `Sample ${row + 1}`;
  if (!uses.has(names)) uses.set(names, Map.groupBy(names, String));
  return uses.get(names).get(names[row]).length > 1 ? `${names[row]} (sample ${row + 1})` : names[row];
}

export function areaText(cube, [top, left, height, width]) {
  if (cube.table) return sampleName(cube, top);
  const span = (noun, first, count) => (count === 1 ? `${noun} ${first}` : `${noun}s ${first}–${first + count - 1}`);
  return `${span("row", top, height)}, ${span("column", left, width)}`;
}
