// What a pair is, what it was trained on and how well it did.

import { get } from "./api.js";
import { chart, sparkline } from "./chart.js";
import { button, facts, hint, make, sentences, table } from "./dom.js";
import { withLabels } from "./messages.js";
import { downloadPair } from "./pairfiles.js";
import { bandsText, capital, counted, figure, pairName, when } from "./words.js";

const ATOMS_SHOWN = 24;

/** The cards that show a pair. */
export async function pairCards(pair) {
  const atoms = await get(`dictionaries/${pair.id}/atoms`, { count: ATOMS_SHOWN });
  const card = (title, ...content) => make("div", { class: "card" }, make("h2", {}, title), ...content);
  const curves = Object.entries(pair.history)
    .filter(([, y]) => y.length)
    .map(([stage, y]) =>
      chart([{ kind: "line", x: y.map((_, step) => step + 1), y }], {
        xLabel: `${capital(stage)}: step`,
        yLabel: "Objective",
      }),
    );
  const curveOf = (y, n) =>
    sparkline({ kind: "line", label: `Atom ${n}`, x: pair.high.wavelengths ?? [...y.keys()], y });
  return [
    summary(pair),
    pair.validation.length > 0 &&
      card(
        "Validation scores",
        scores(pair.validation),
        hint("PSNR in dB (higher is better) and mean spectral angle (lower is better), on data held out of training."),
      ),
    pair.decisions.length > 0 &&
      card("What the training decided", make("div", { class: "long" }, sentences(pair.decisions.map(withLabels)))),
    curves.length > 0 && card("Training curves", make("div", { class: "curves" }, curves)),
    card(
      "Atoms",
      make("div", { class: "atoms" }, atoms.high.map(curveOf)),
      hint(`The many-band side of the first ${atoms.high.length} of ${pair.atoms} atoms.`),
    ),
  ].filter(Boolean);
}

function summary(pair) {
  const { low, high, coherence, cubes, names } = pair;
  const examples = cubes.map((id) => names[id] ?? "a cube with no name").join(", ");
  return make(
    "div",
    { class: "card" },
    make(
      "div",
      { class: "toolbar" },
      make("h2", {}, pairName(pair)),
      make(
        "div",
        { class: "row" },
        button("Download", () => downloadPair(pair)),
        make("a", { class: "button primary", href: `#reconstruct/pair/${pair.id}` }, "Use this pair"),
      ),
    ),
    make(
      "dl",
      {},
      facts({
        Takes: bandsText(low.bands, low.wavelengths) + (low.band_names ? ` (${low.band_names.join(", ")})` : ""),
        Gives: bandsText(high.bands, high.wavelengths),
        Sensor: pair.sensor,
        Light: pair.light,
        "Trained on": examples && make("div", { class: "long" }, `${counted(cubes.length, "cube")}: ${examples}`),
        Prior: pair.prior && `Built-in ${pair.prior} spectra serve pixels that are unlike any example`,
        "Dropped bands": low.dropped.map(({ index, name, reason }) => `${name ?? index}: ${reason}`).join("; "),
        "Bands with no data": high.missing.join(", "),
        Method: `${pair.method}, ${pair.atoms} atoms`,
        Coherence: `mean ${figure(coherence.mean)}, largest ${figure(coherence.largest)}`,
        Made: when(pair.created),
      }),
    ),
  );
}

function scores(validation) {
  const distinct = (name) => [...new Set(validation.map((score) => score[name]))];
  const cell = (method, snr) => {
    const score = validation.find((one) => one.method === method && one.snr === snr);
    return score ? `${score.psnr.toFixed(1)} dB, ${score.sam.toFixed(1)}°` : "";
  };
  return table(
    ["Method", ...distinct("snr").map((snr) => (snr === null ? "Clean input" : `Input at ${snr} dB SNR`))],
    distinct("method").map((method) => [method, ...distinct("snr").map((snr) => cell(method, snr))]),
  );
}
