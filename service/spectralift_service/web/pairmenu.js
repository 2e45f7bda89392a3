// The Reconstruct view's choice of pair: the user's own, the built-in ones, and the one that fits the input.

import { get } from "./api.js";
import { cubes, pairs } from "./catalogue.js";
import { $, fill, fillSelect, onAction, reporting } from "./dom.js";
import { findPair } from "./finder.js";
import { reconstructState as state } from "./views.js";
import { pairName, pairText } from "./words.js";

const form = $("#reconstruct-form");
/** Each built-in pair's name and description. */
let builtIn = new Map();
/** The newest stored pairs, which the menu offers. Find reaches all the others. */
let recent = [];
/** The pairs that fit a cube, best first. */
let fitting = { cube: "", pairs: [] };

export function setUpPairMenu(sensors) {
  builtIn = new Map([["starter", "an ordinary photo"], ...sensors.map(({ name, description }) => [name, description])]);
  state.bind(form, ["pair"], ({ pair }) => choosePair(pair));
  onAction($("#find-pair"), "click", async () => (await findPair()).forEach(({ id }) => choosePair(id)));
  onAction($("#use-suggested"), "click", () => state.edit({ pair: fitting.pairs[0], suggested: true }));
}

export const choosePair = (pair) => state.edit({ pair, suggested: false });

export async function loadPairs() {
  const { pair } = state.value;
  [{ items: recent }] = await Promise.all([pairs.list(), !builtIn.has(pair) && pairs.one(pair, { fresh: true })]);
}

/** The service stores a built-in pair on its first use. In the menu, that copy goes by the built-in name. */
const isCopy = (record) => record?.method === "prior" && !record.job && builtIn.has(record.name);

const inMenu = (pair) => (isCopy(pairs.peek(pair)) ? pairs.peek(pair).name : pair);

export const nameOfPair = (pair) =>
  builtIn.has(inMenu(pair)) ? inMenu(pair) : pairs.peek(pair) && pairName(pairs.peek(pair));

/** `starter` is another name for the pair of the sensor `srgb`. */
const same = (a, b) => new Set([a, b].map((pair) => inMenu(pair).replace(/^starter$/, "srgb"))).size === 1;

const fits = (pair) => fitting.pairs.some((other) => same(pair, other));

/** Choose the pair that fits the input best, if there is none. With `replace`, also for one that does not fit. */
export const suggestPair = reporting(async ({ replace }) => {
  const { cube, pair } = state.value;
  if (!cube) return;
  const found = (await get(`cubes/${encodeURIComponent(cube)}/dictionaries`)).items.map(({ dictionary }) => dictionary);
  if (!builtIn.has(found[0])) await pairs.one(found[0]);
  if (cube !== state.value.cube) return;
  fitting = { cube, pairs: found };
  // Of the built-in pairs only the likely ones are listed. Another may well be borrowed, unless the sensor is known.
  const misfit = !fits(pair) && (!builtIn.has(inMenu(pair)) || cubes.peek(cube)?.sensor);
  const untouched = !state.value.job && pair === state.value.pair;
  // Beside a coarse cube, no pair is a choice too.
  const open = untouched && (pair ? replace && misfit : replace || !state.value.coarse);
  if (open && found.length) state.edit({ pair: found[0], suggested: true });
  else state.update();
});

export function drawPairMenu({ cube, pair, suggested, coarse }) {
  const record = pairs.peek(pair);
  const known = Boolean(cube) && fitting.cube === cube;
  const [best] = known ? fitting.pairs : [];
  const own = [
    ...new Map([record, ...recent].filter((one) => one && !isCopy(one)).map((one) => [one.id, one])).values(),
  ];
  // The service takes a name for the user's own pair of that name, if they have one.
  const meaning = (name, description) =>
    own.some((one) => one.name === name) ? "your newest pair of this name" : description;
  fillSelect(
    form.elements.pair,
    [
      ["", coarse ? "None: the coarse cube is enough" : "Choose a pair"],
      ["Your pairs", own.sort((a, b) => b.id.localeCompare(a.id)).map((one) => [one.id, pairName(one)])],
      [
        "Built in: no training needed",
        [...builtIn].map(([name, description]) => [name, `${name}: ${meaning(name, description)}`]),
      ],
    ],
    inMenu(pair),
  );
  form.elements.pair.required = !coarse;
  const advice = pair ? "Check that this one is for its sensor." : "Choose its sensor's, or train one.";
  fill(
    $("#pair-facts"),
    suggested && best && same(pair, best) && "Suggested for this file. ",
    record && `${pairText(record)}. `,
    builtIn.has(inMenu(pair)) && "Built in, from measured spectra. ",
    known && !best && !coarse && `No pair is known to fit this file. ${advice}`,
  );
  fill($("#use-suggested"), best && `Use ${nameOfPair(best)}, which fits this file`).hidden = !best || fits(pair);
}
