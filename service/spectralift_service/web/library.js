// The Library view: everything that the user has stored, with a search.

import { get, post, remove } from "./api.js";
import { cubes, jobs, PAGE, pairs } from "./catalogue.js";
import { $, button, coalesced, fill, fillFrom, fillSelect, hint, make, onAction, rowButton, table } from "./dom.js";
import { chosenFiles } from "./files.js";
import { setValue } from "./forms.js";
import { downloadPair, importPair } from "./pairfiles.js";
import { isActive } from "./progress.js";
import { libraryState as state } from "./views.js";
import { capital, cubeName, cubeText, figure, jobName, pairName, pairText, when } from "./words.js";

export { state };

const form = $("#library-form");
const link = (href, words) => make("a", { href, title: words, class: "name" }, words);
let awaited = null;

/** What tells a result from the others of its input. The pair's own entry ends in brackets, with its checksum. */
function sourceText({ job, provenance, wavelengths, band_names }) {
  const { pair, coarse, method } = provenance ?? {};
  const sources = [
    pair !== "none" && pair?.replace(/ \([^(]*$/, ""),
    coarse,
    method,
    !wavelengths && band_names?.join(" "),
  ].filter(Boolean);
  return [`Job …${job.slice(-4)}`, sources.join(", ")].filter(Boolean).join(": ");
}

const LISTS = {
  dictionaries: {
    catalogue: pairs,
    filters: [
      ["", "All pairs"],
      ["origin=made", "Trained here"],
      ["origin=uploaded", "Imported"],
    ],
    headings: ["Name", "Bands", "Sensor", "Method", "Made"],
    cells: (pair) => [
      link(`#train/pair/${pair.id}`, pairName(pair)),
      pairText(pair),
      [pair.sensor, pair.light && ` under ${pair.light}`],
      pair.method,
      when(pair.created),
      [rowButton("Download", pairName(pair), () => downloadPair(pair)), deleter(pairs, pair, pairName(pair))],
    ],
  },
  cubes: {
    catalogue: cubes,
    filters: [
      ["", "All cubes"],
      ["origin=uploaded", "Uploads"],
      ["origin=made", "Results"],
    ],
    headings: ["Name", "Size", "Type", "Made by", "Made"],
    cells: (cube) => [
      link(`#reconstruct/cube/${cube.id}`, cubeName(cube)),
      cubeText(cube),
      cube.dtype,
      cube.job && link(`#reconstruct/job/${cube.job}`, sourceText(cube)),
      when(cube.created, "medium"),
      deleter(cubes, cube, cubeName(cube)),
    ],
  },
  jobs: {
    catalogue: jobs,
    filters: [
      ["", "All jobs"],
      ["kind=reconstruction", "Reconstructions"],
      ["kind=training", "Trainings"],
      ...["queued", "running", "succeeded", "failed", "cancelled"].map((name) => [`state=${name}`, capital(name)]),
    ],
    headings: ["Name", "Kind", "State", "Time", "Submitted"],
    cells: (job) => [
      link(`#${job.kind === "training" ? "train" : "reconstruct"}/job/${job.id}`, jobName(job)),
      `${capital(job.kind)} (${job.request.method})`,
      make("span", { class: job.state, title: job.error?.detail }, capital(job.state)),
      job.timings.running_seconds === null ? "" : `${figure(job.timings.running_seconds, 2)} s`,
      when(job.timings.submitted, "medium"),
      isActive(job)
        ? rowButton("Cancel", jobName(job), () => post(`jobs/${job.id}/cancel`).then(refresh))
        : deleter(jobs, job, jobName(job), "What it made stays."),
    ],
  },
};

export function setUp() {
  state.onChange(draw);
  state.bind(form, ["search", "filter"], (changes) => state.update({ ...changes, count: PAGE }));
  for (const tab of form.elements.list) {
    tab.oninput = () => state.update({ list: tab.value, filter: "", count: PAGE }, { step: true });
  }
  onAction(form, "submit", refresh);
  onAction($("#import-pair"), "change", ({ target }) => importPairs(chosenFiles(target)));
  onAction(state.node, "drop", ({ dataTransfer }) => importPairs([...dataTransfer.files]));
}

function draw({ list, search, filter }) {
  if (!Object.hasOwn(LISTS, list)) return state.update({ list: state.defaults.list });
  form.elements.list.value = list;
  setValue(form.elements.search, search);
  fillSelect(form.elements.filter, LISTS[list].filters, filter);
  fill($("#library-status"));
  $("#records").ariaBusy = "true";
  return refresh();
}

export const refresh = coalesced(async () => {
  const asked = state.value;
  const { catalogue, headings, cells } = LISTS[asked.list];
  const query = { search: asked.search.trim(), ...Object.fromEntries(new URLSearchParams(asked.filter)) };
  const { items, damaged, more } = await catalogue.list(query, asked.count);
  if (asked !== state.value) return;
  $("#records").ariaBusy = null;
  fillFrom($("#records"), [asked, more, damaged, items.map((item) => [item.id, item.state])], () => [
    ...damaged.map((id) =>
      make("p", { class: "wrong" }, `The record ${id} is damaged.`, deleter(catalogue, { id }, id)),
    ),
    items.length
      ? table([...headings, make("span", { class: "unseen" }, "Actions")], items.map(cells))
      : hint(query.search || asked.filter ? "Nothing matches." : "None yet."),
    more && button("Show older ones", () => state.update({ count: asked.count + PAGE })),
  ]);
  awaited = items.findLast(isActive);
  refreshWhenOneEnds();
});

const refreshWhenOneEnds = coalesced(async () => {
  if (!awaited || state.node.hidden) return;
  await get(`jobs/${awaited.id}`, { wait: 5 });
  awaited = null;
  await refresh();
});

function deleter(catalogue, record, name, warning = "This cannot be undone.") {
  return rowButton("Delete", name, async () => {
    if (!confirm(`Delete ${name}? ${warning}`)) return;
    await remove(`${catalogue.path}/${record.id}`);
    catalogue.forget(record.id);
    fill($("#library-status"), `Deleted ${name}.`);
    await refresh();
  });
}

async function importPairs(files) {
  const imported = [];
  const refused = [];
  for (const file of files) {
    fill($("#library-status"), `Importing ${file.name}…`);
    await importPair(file).then(
      (pair) => imported.push(`Imported ${file.name} as ${pairName(pair)}.`),
      ({ message }) => refused.push(message),
    );
  }
  state.update(state.defaults);
  fill($("#library-status"), imported.join(" "));
  if (refused.length) throw new Error(refused.join(" "));
}
