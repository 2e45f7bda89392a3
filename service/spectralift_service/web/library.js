// The Library view: everything that the user has stored.

import { get, post, remove, send } from "./api.js";
import { cubes, jobs, pairs } from "./catalogue.js";
import { $, coalesced, make, onAction, table } from "./dom.js";
import { downloadPair } from "./pair.js";
import { isActive } from "./progress.js";
import { capital, cubeName, cubeText, figure, pairName, pairText, when } from "./words.js";

const link = (href, words) => make("a", { href }, words);
const action = (words, name, onclick) => make("button", { class: "quiet", "aria-label": `${words} ${name}`, onclick }, words);

export function setUp() {
  list(pairs, ["Name", "Bands", "Sensor", "Method", "Made"], (pair) => [
    link(`#train/pair/${pair.id}`, pairName(pair)),
    pairText(pair),
    pair.sensor,
    pair.method,
    when(pair.created),
    make("span", {}, action("Download", pairName(pair), () => downloadPair(pair)), deleter(pairs, pair, pairName(pair))),
  ]);
  list(cubes, ["Name", "Size", "Type", "Made"], (cube) => [
    link(`#reconstruct/cube/${cube.id}`, cubeName(cube)),
    cubeText(cube),
    cube.dtype,
    when(cube.created),
    deleter(cubes, cube, cubeName(cube)),
  ]);
  list(jobs, ["Job", "State", "Time", "Submitted"], (job) => {
    const name = `${job.kind} of ${when(job.timings.submitted)}`;
    const cancel = () => post(`jobs/${job.id}/cancel`).then(() => jobs.load());
    return [
      link(`#${job.kind === "training" ? "train" : "reconstruct"}/job/${job.id}`, `${capital(job.kind)} (${job.request.method})`),
      make("span", { class: job.state }, capital(job.state), job.error && `: ${job.error.detail}`),
      job.timings.running_seconds === null ? "" : `${figure(job.timings.running_seconds, 2)} s`,
      when(job.timings.submitted),
      isActive(job) ? action("Cancel", name, cancel) : deleter(jobs, job, name),
    ];
  });
  jobs.watch(refreshWhenOneEnds);
  onAction($("#import-pair"), "change", async ({ target }) => {
    const [file] = target.files;
    target.value = "";
    await send("dictionaries", { name: file.name.replace(/(@\d+)?\.npz$/i, "") }, file);
    await pairs.load();
  });
}

export const refresh = () => Promise.all([cubes, pairs, jobs].map((listing) => listing.load()));

const refreshWhenOneEnds = coalesced(async () => {
  const oldest = jobs.items.findLast(isActive);
  if (!oldest || $("#library-view").hidden) return;
  const now = await get(`jobs/${oldest.id}`, { wait: 5 });
  if (now.state === oldest.state) refreshWhenOneEnds();
  else await refresh();
});

function list(listing, headings, cells) {
  listing.watch(() => {
    const more = make("button", { onclick: () => listing.load(true) }, "Show older ones");
    $(`#${listing.path}-list`).replaceChildren(
      listing.items.length
        ? table([...headings, make("span", { class: "unseen" }, "Actions")], listing.items.map(cells))
        : make("p", { class: "hint" }, "None yet."),
      listing.next ? more : "",
    );
  });
}

function deleter(listing, record, name) {
  return action("Delete", name, async () => {
    if (!confirm(`Delete ${name}? This cannot be undone.`)) return;
    await remove(`${listing.path}/${record.id}`);
    await listing.load();
  });
}
