// A pair's .npz file, in and out.

import { getBlob, send } from "./api.js";
import { pairs } from "./catalogue.js";
import { reporting } from "./dom.js";
import { save } from "./download.js";
import { pairName } from "./words.js";

/** An .npz lists its arrays at its end, within this many bytes. */
const LISTING = 8192;

export const downloadPair = async (pair) =>
  save(await getBlob(`dictionaries/${pair.id}/data`), `${pairName(pair)}.npz`);

export async function importPair(file) {
  const sent = send("dictionaries", { filename: file.name }, file);
  return pairs.keep(await sent.catch(({ message }) => Promise.reject(new Error(`${file.name}: ${message}`))));
}

/** Import the pairs among some dropped files, and give the other files. `onPair` gets each new record. */
export async function withoutPairs(files, onPair) {
  const others = [];
  for (const file of files) {
    const isPair = /\.npz$/i.test(file.name) && (await file.slice(-LISTING).text()).includes("high_atoms.npy");
    if (isPair) await reporting(async () => onPair(await importPair(file)))();
    else others.push(file);
  }
  return others;
}
