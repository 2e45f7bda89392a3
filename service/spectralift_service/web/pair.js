// What a pair is, how it trained and how well it did.

import { get, getBlob, saveAs } from "./api.js";
import { chart, sparkline } from "./chart.js";
import { facts, make, table } from "./dom.js";
import { bandsText, capital, figure, pairName, when } from "./words.js";

const ATOMS_SHOWN = 24;

export const isStarter = (pair) => pair.name === "starter" && pair.sensor === "srgb";

export const STARTER_NOTE =
  "A starter, learned from synthetic scenes: 31 dB PSNR on real ones (CAVE). For real work, train your own pair.";

export async function downloadPair(pair) {
  const url = URL.createObjectURL(await getBlob(`dictionaries/${pair.id}/data`));
  saveAs(url, `${pairName(pair)}.npz`);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** The cards that show a pair. */
export async function pairCards(pair) {
  const atoms = await get(`dictionaries/${pair.id}/atoms`, { count: ATOMS_SHOWN });
  const card = (title, ...content) => make("div", { class: "card" }, make("h2", {}, title), ...content);
  const hint = (words) => make("p", { class: "hint" }, words);
  const curves = Object.entries(pair.history).filter(([, y]) => y.length).map(([stage, y]) =>
    chart([{ kind: "line", x: y.map((_, step) => step + 1), y }], { xLabel: `${capital(stage)}: step`, yLabel: "Objective" }));
  const curveOf = (y, n) => sparkline({ kind: "line", label: `Atom ${n}`, x: pair.high.wavelengths ?? [...y.keys()], y });
  return [
    summary(pair),
    pair.validation.length > 0 && card("Validation scores", scores(pair.validation),
      hint("PSNR in dB (higher is better) and mean spectral angle (lower is better), on data held out of training.")),
    curves.length > 0 && card("Training curves", make("div", { class: "curves" }, curves)),
    card("Atoms", make("div", { class: "atoms chart" }, atoms.high.map(curveOf)),
      hint(`The many-band side of the first ${atoms.high.length} of ${pair.atoms} atoms.`)),
  ].filter(Boolean);
}

function summary(pair) {
  const { low, high, coherence } = pair;
  return make("div", { class: "card" },
    make("div", { class: "toolbar" },
      make("h2", {}, pairName(pair)),
      make("div", { class: "row" },
        make("button", { onclick: () => downloadPair(pair) }, "Download"),
        make("a", { class: "button", href: `#reconstruct/pair/${pair.id}` }, "Use this pair"))),
    isStarter(pair) && make("p", { class: "hint" }, STARTER_NOTE),
    make("dl", {}, facts({
      Takes: bandsText(low.bands, low.wavelengths) + (low.band_names ? ` (${low.band_names.join(", ")})` : ""),
      Gives: bandsText(high.bands, high.wavelengths),
      Sensor: pair.sensor,
      "Dropped bands": low.dropped.map(({ index, name, reason }) => `${name ?? index}: ${reason}`).join("; "),
      "Bands with no data": high.missing.join(", "),
      Method: `${pair.method}, ${pair.atoms} atoms`,
      Coherence: `mean ${figure(coherence.mean)}, largest ${figure(coherence.largest)}`,
      Made: when(pair.created),
    })),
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
