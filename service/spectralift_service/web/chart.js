// Line charts in SVG. A series is {label, kind, x, y}, where a null y is a gap, and may have a CSS class as its `look`.
// Its kind is "line", "dashed", "dots" or "margin", which shades y ± its `margin`.

import { fill, make } from "./dom.js";
import { figure } from "./words.js";

const LEFT = 58;
const RIGHT = 12;
const TOP = 10;
const BOTTOM = 38;
const GAP = 6; // No line is drawn across more than this many usual steps: nothing was measured there.

const classOf = ({ kind, look }) => `${kind} ${look || ""}`.trim();

/**
 * A chart that redraws itself to its size, so that its text keeps its own. Under the pointer it shows the values.
 * `xNames` stand in place of an x that counts from 0.
 */
export function chart(series, { xLabel, xNames, yLabel, fromZero = false }) {
  const svg = make("svg", { role: "img", "aria-label": `${yLabel} by ${xLabel}` });
  const named = series.length > 1 ? series.filter(({ label }) => label) : [];
  const legend =
    named.length > 0 &&
    make(
      "div",
      { class: "legend" },
      named.map((one) => make("span", { class: classOf(one) }, one.label)),
    );
  const plot = make("div", { class: "plot" }, svg);
  const xs = series.flatMap(({ x }) => x);
  const ys = series.flatMap(({ y, margin }) =>
    y.flatMap((value, index) =>
      value === null ? [] : margin ? [value - margin[index], value + margin[index]] : [value],
    ),
  );

  new ResizeObserver(
    ([
      {
        contentRect: { width, height },
      },
    ]) => {
      if (!width) return;
      const x = scale(xs, LEFT, width - RIGHT, width / 90);
      const y = scale(fromZero ? [0, ...ys] : ys, height - BOTTOM, TOP, height / 55);
      const text = (attributes, words) => make("text", { "text-anchor": "middle", ...attributes }, words);
      const cursor = make("g", { class: "cursor" });
      fill(
        svg,
        y.ticks.flatMap((tick) => [
          make("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
          text({ x: LEFT - 7, y: y(tick) + 4, "text-anchor": "end" }, figure(tick, 6)),
        ]),
        x.ticks
          .filter(Number.isInteger)
          .map((tick) => text({ x: x(tick), y: height - BOTTOM + 17 }, xNames?.[tick]?.slice(0, 12) ?? tick)),
        text({ x: (LEFT + width) / 2, y: height - 4 }, xLabel),
        text({ transform: `translate(8 ${(height - BOTTOM + TOP) / 2}) rotate(-90)` }, yLabel),
        series.map((one) => path(one, x, y)),
        cursor,
      );
      svg.onpointerleave = () => fill(cursor);
      svg.onpointermove = ({ clientX }) => {
        const away = (value) => Math.abs(x(value) - clientX + svg.getBoundingClientRect().left);
        const at = series[0].x.reduce((best, value) => (away(value) < away(best) ? value : best));
        const values = series
          .filter((one) => one.kind !== "margin" && one.y[one.x.indexOf(at)] != null)
          .map((one) => figure(one.y[one.x.indexOf(at)], 4));
        const side =
          x(at) < width / 2 ? { x: x(at) + 6, "text-anchor": "start" } : { x: x(at) - 6, "text-anchor": "end" };
        fill(
          cursor,
          make("line", { x1: x(at), x2: x(at), y1: TOP, y2: height - BOTTOM }),
          text({ ...side, y: TOP + 10 }, `${xNames?.[at] ?? figure(at, 5)}: ${values.join(", ") || "no data"}`),
        );
      };
    },
  ).observe(plot);
  return make("div", { class: "chart" }, plot, legend);
}

/** A small curve with no axes. */
export const sparkline = (series) =>
  make(
    "svg",
    { viewBox: "0 0 80 44", role: "img", "aria-label": series.label },
    path(series, scale(series.x, 0, 80), scale([0, ...series.y], 44, 0)),
  );

function path(series, toX, toY) {
  const { kind, x, y, margin } = series;
  const point = (index, side = 0) =>
    `${toX(x[index]).toFixed(1)} ${toY(y[index] + side * (margin?.[index] ?? 0)).toFixed(1)}`;
  const outline = (run) =>
    margin
      ? `M${[...run.map((index) => point(index, 1)), ...run.toReversed().map((index) => point(index, -1))].join("L")}Z`
      : `M${run.map((index) => point(index)).join("L")}h0`;
  const runs =
    kind === "dots"
      ? joined(x, y)
          .flat()
          .map((index) => [index])
      : joined(x, y);
  return make("path", { class: classOf(series), d: runs.map(outline).join("") });
}

/** The runs of points, as indices, that a line joins. */
function joined(x, y) {
  // Bands that rise with a few steps back come from spectrometers that overlap. Each gets its own line.
  const falls = x.filter((value, index) => value < x[index - 1]).length;
  const order = falls < x.length / 20 ? [...x.keys()] : [...x.keys()].sort((a, b) => x[a] - x[b]);
  const strides = order.map((index, place) => x[index] - x[order[place - 1]]);
  const widest = x.length > 20 ? GAP * strides.slice(1).sort((a, b) => a - b)[x.length >> 1] : Infinity;
  const runs = [];
  order.forEach((index, place) => {
    if (y[index] === null) return;
    if (strides[place] >= 0 && strides[place] <= widest && y[order[place - 1]] !== null) runs.at(-1).push(index);
    else runs.push([index]);
  });
  return runs;
}

/** Maps the values' range onto from…to. Its `ticks` are about `count` round numbers within that range. */
function scale(values, from, to, count = 1) {
  const low = values.length ? values.reduce((a, b) => Math.min(a, b)) : 0;
  const span = values.reduce((a, b) => Math.max(a, b), low) - low || Math.abs(low) || 1;
  const power = 10 ** Math.floor(Math.log10(span / count));
  const step = power * [1, 2, 5, 10].find((factor) => span / (factor * power) <= count * 1.5);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor((low + span) / step) - first + 1 }, (_, n) => (first + n) * step);
  return Object.assign((value) => from + ((value - low) / span) * (to - from), { ticks });
}
