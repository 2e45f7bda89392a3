// The spectrum of a pixel, or the mean spectrum of a region.

import { get } from "./api.js";
import { isPixel } from "./viewport.js";

const MOST_KEPT = 200;
const kept = new Map();

/** Resolves to each band's `mean` and, for a region, its standard deviation `spread`. They are null at no-data. */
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
  const { mean, std } = (await get(`cubes/${id}/statistics`, { window: area })).regions[0];
  return { mean, spread: std };
}

export function areaText({ table, sample_names }, [top, left, height, width]) {
  if (table) return sample_names?.[top] ?? `Sample ${top}`;
  const span = (noun, first, count) => (count === 1 ? `${noun} ${first}` : `${noun}s ${first}–${first + count - 1}`);
  return `${span("row", top, height)}, ${span("column", left, width)}`;
}
