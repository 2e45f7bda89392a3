// Follows one job at a time, with a progress bar, its falling objective and a way to cancel.

import { get, post } from "./api.js";
import { chart } from "./chart.js";
import { make } from "./dom.js";
import { capital } from "./words.js";

const POLL_SECONDS = 0.3;
const STAGES = {
  sampling: "Sampling the cubes",
  dictionary: "Learning the dictionaries",
  "clean networks": "Learning the correction for clean input",
  "noisy networks": "Learning the correction for noisy input",
  validation: "Scoring the methods",
  strips: "Reconstructing",
};

export const isActive = (job) => job.state === "queued" || job.state === "running";

export class Follower {
  #watching = new AbortController();

  constructor(container) {
    this.container = container;
  }

  /** Stop watching. The job goes on. */
  stop() {
    this.#watching.abort();
    this.container.replaceChildren();
  }

  /** Resolves to the job once it has succeeded. Otherwise rejects: quietly, if it was cancelled or left. */
  async follow(id) {
    this.stop();
    const { signal } = (this.#watching = new AbortController());
    const path = `jobs/${encodeURIComponent(id)}`;
    let job = await get(path, {}, signal);
    const card = progressCard(() => post(`${path}/cancel`));
    if (isActive(job)) this.container.append(card.node);
    while (isActive(job)) {
      card.show(job);
      job = await get(path, { wait: POLL_SECONDS }, signal).catch(async (error) => {
        if (!error.passing) throw error;
        card.say("The service does not answer. Trying again");
        await new Promise((resolve) => setTimeout(resolve, 1000));
        return job;
      });
    }
    this.stop();
    if (job.state === "succeeded") return job;
    if (job.state === "failed") throw new Error(`The ${job.kind} failed. ${job.error.detail}`);
    this.container.append(make("p", { class: "card", role: "status" }, `The ${job.kind} was cancelled.`));
    throw signal.reason;
  }
}

function progressCard(cancel) {
  const title = make("h2", { role: "status" });
  const bar = make("progress", { "aria-label": "Progress" });
  const curve = make("div");
  const button = make("button", { onclick: cancel }, "Cancel");
  const node = make("div", { class: "card" }, make("div", { class: "toolbar" }, title, button), bar, curve);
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
      curve.replaceChildren(chart([{ kind: "line", ...seen }], { xLabel: "Iteration", yLabel: "Objective" }));
    }
  }
  return { node, show, say };
}
