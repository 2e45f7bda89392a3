// The side of a view that shows one thing at a time: a job as it runs, what it made, a cube or a pair.

import { get, post, Problem } from "./api.js";
import { button, fill, make } from "./dom.js";
import { isActive, progressCard } from "./progress.js";

const POLL_SECONDS = 0.3;

export class Stage {
  #subject = null;
  #leaving = new AbortController();
  /** Whether the subject came to nothing, so that asking for it again makes sense. */
  failed = false;
  /** Whether the subject is still loading or running. */
  busy = false;

  /** `notice` holds the progress or the failure, `content` what is shown, and `welcome` stands in for both. */
  constructor({ notice, content, welcome }) {
    Object.assign(this, { notice, content, welcome });
  }

  /**
   * Show a subject, which is any text that names it, unless it is shown already.
   * `load` gets a signal that ends when the subject changes, and resolves to a function that draws the content.
   */
  async show(subject, load, { again = false } = {}) {
    if (subject === this.#subject && !again) return;
    this.#leaving.abort();
    const { signal } = (this.#leaving = new AbortController());
    if (subject !== this.#subject) {
      this.content.hidden = true;
      this.notice.parentElement.scrollTo(0, 0);
    }
    this.#subject = subject;
    this.failed = false;
    this.busy = Boolean(subject);
    this.welcome.hidden = Boolean(subject);
    fill(this.notice);
    if (!subject) return;
    try {
      const draw = await load(signal);
      if (signal.aborted) return;
      this.content.hidden = false;
      draw();
    } catch (error) {
      if (signal.aborted) return;
      this.content.hidden = true;
      this.fail(
        error.message,
        null,
        error.passing && button("Try again", () => this.show(subject, load, { again: true })),
      );
    } finally {
      if (!signal.aborted) this.busy = false;
    }
  }

  fail(title, detail, ...actions) {
    this.failed = true;
    fill(
      this.notice,
      make(
        "div",
        { class: "card failure", role: "alert" },
        make("h2", {}, title),
        detail && make("p", {}, detail),
        make("div", { class: "row" }, actions),
      ),
    );
  }

  /** Show a job's progress until it ends, and resolve to its record. If it did not succeed, say so. */
  async follow(id, signal, remedies = () => []) {
    const path = `jobs/${encodeURIComponent(id)}`;
    let job = await get(path, {}, signal);
    const card = progressCard(job, () => post(`${path}/cancel`));
    if (isActive(job)) fill(this.notice, card.node).scrollIntoView({ block: "nearest" });
    while (isActive(job)) {
      card.show(job);
      job = await get(path, { wait: POLL_SECONDS }, signal).catch(async (error) => {
        if (!error.passing) throw error;
        card.say("The service does not answer. Trying again");
        await new Promise((resolve) => setTimeout(resolve, 1000));
        return job;
      });
    }
    signal.throwIfAborted();
    fill(this.notice);
    this.failed = job.state !== "succeeded";
    if (job.state === "cancelled") {
      fill(this.notice, make("p", { class: "card", role: "status" }, `The ${job.kind} was cancelled.`));
    }
    if (job.state === "failed") {
      const problem = new Problem(job.error);
      this.fail(`The ${job.kind} failed`, problem.message, ...remedies(problem));
    }
    return job;
  }
}
