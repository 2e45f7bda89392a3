// A running job's card: a progress bar, its falling objective and a way to cancel.

import { chart } from "./chart.js";
import { button, fill, hint, make } from "./dom.js";
import { capital, jobName } from "./words.js";

const STAGES = {
  aligning: "Aligning the pairs",
  sampling: "Sampling the cubes",
  dictionary: "Learning the dictionaries",
  "clean networks": "Learning the correction for clean input",
  "noisy networks": "Learning the correction for noisy input",
  validation: "Scoring the methods",
  strips: "Reconstructing",
};

export const isActive = (job) => job.state === "queued" || job.state === "running";

export function progressCard(job, cancel) {
  const title = make("h2", { role: "status" });
  const bar = make("progress", { "aria-label": "Progress" });
  const curve = make("div");
  const heading = make(
    "div",
    { class: "toolbar" },
    make("div", {}, title, hint(jobName(job))),
    button("Cancel", cancel),
  );
  const node = make("div", { class: "card" }, heading, bar, curve);
  const say = (words) => title.textContent !== words && (title.textContent = words);
  let seen = { stage: null, x: [], y: [] };

  function show({ state, progress }) {
    const { stage, done, total, objective } = (state === "running" && progress) || {};
    say(state === "queued" ? "Waiting for a worker" : (STAGES[stage] ?? capital(stage ?? "starting")));
    if (done) bar.value = done / total;
    else bar.removeAttribute("value");
    if (seen.stage !== stage) seen = { stage, x: [], y: [] };
    if (objective == null || seen.x.at(-1) === done) return;
    seen.x.push(done);
    seen.y.push(objective);
    if (seen.x.length > 1) {
      fill(curve, chart([{ kind: "line", ...seen }], { xLabel: "Iteration", yLabel: "Objective" }));
    }
  }
  return { node, show, say };
}
