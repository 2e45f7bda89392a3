// Line charts in SVG. A series is {label, kind: "line" | "dashed" | "dots", x, y}; a null y is a gap.

import { make } from "./dom.js";
import { figure } from "./words.js";

const HEIGHT = 240, LEFT = 58, RIGHT = 12, TOP = 10, BOTTOM = 42;
const GAP = 6; // No line is drawn across more than this many usual steps: nothing was measured there.

/** A chart that redraws itself to its width, so that its text keeps its size. */
export function chart(series, { xLabel, yLabel, fromZero = false }) {
  const label = `${yLabel} by ${xLabel}`;
  const svg = make("svg", { height: HEIGHT, role: "img", "aria-label": label });
  const legend = series.length > 1 && series.map(({ kind, label }) => make("span", { class: kind }, label));
  const node = make("div", { class: "chart" }, svg, legend && make("div", { class: "legend" }, legend));
  const xs = series.flatMap(({ x }) => x);
  const ys = series.flatMap(({ y }) => y).filter((value) => value !== null);

  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (!width) return;
    const x = scale(xs, LEFT, width - RIGHT, width / 90);
    const y = scale(fromZero ? [0, ...ys] : ys, HEIGHT - BOTTOM, TOP, 4);
    const text = (attributes, words) => make("text", { "text-anchor": "middle", ...attributes }, words);
    svg.replaceChildren(
      ...y.ticks.flatMap((tick) => [
        make("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
        text({ x: LEFT - 7, y: y(tick) + 4, "text-anchor": "end" }, figure(tick, 6)),
      ]),
      ...x.ticks.filter(Number.isInteger).map((tick) => text({ x: x(tick), y: HEIGHT - BOTTOM + 18 }, tick)),
      text({ x: (LEFT + width) / 2, y: HEIGHT - 6 }, xLabel),
      text({ transform: `translate(8 ${(HEIGHT - BOTTOM + TOP) / 2}) rotate(-90)` }, yLabel),
      ...series.map((one) => path(one, x, y)),
    );
  }).observe(node);
  return node;
}

/** A small curve with no axes. */
export const sparkline = (series) =>
  make("svg", { viewBox: "0 0 80 44", role: "img", "aria-label": series.label },
    path(series, scale(series.x, 0, 80), scale([0, ...series.y], 44, 0)));

function path({ kind, x, y }, toX, toY) {
  // Bands that rise with a few steps back come from spectrometers that overlap. Each gets its own line.
  const falls = x.filter((value, index) => value < x[index - 1]).length;
  const order = falls < x.length / 20 ? [...x.keys()] : [...x.keys()].sort((a, b) => x[a] - x[b]);
  const strides = order.map((index, place) => x[index] - x[order[place - 1]]);
  const widest = x.length > 20 ? GAP * strides.slice(1).sort((a, b) => a - b)[x.length >> 1] : Infinity;
  const steps = order.map((index, place) => {
    if (y[index] === null) return "";
    const joined = kind !== "dots" && strides[place] >= 0 && strides[place] <= widest && y[order[place - 1]] !== null;
    const point = `${toX(x[index]).toFixed(1)} ${toY(y[index]).toFixed(1)}`;
    return joined ? `L${point}` : `M${point}h0`;
  });
  return make("path", { class: kind, d: steps.join("") });
}

/** Maps the values' range onto from…to. Its `ticks` are about `count` round numbers within that range. */
function scale(values, from, to, count = 1) {
  const low = values.length ? Math.min(...values) : 0;
  const span = Math.max(low, ...values) - low || Math.abs(low) || 1;
  const power = 10 ** Math.floor(Math.log10(span / count));
  const step = power * [1, 2, 5, 10].find((factor) => span / (factor * power) <= count * 1.5);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor((low + span) / step) - first + 1 }, (_, n) => (first + n) * step);
  return Object.assign((value) => from + ((value - low) / span) * (to - from), { ticks });
}
