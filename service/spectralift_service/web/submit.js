// A form's footer, and turning the form's state into a job, once.

import { post } from "./api.js";
import { complain, withdrawComplaint } from "./complaints.js";
import { fill, onAction } from "./dom.js";

const statusOf = (form) => form.querySelector("footer [role=status]");

/** The state that each form was last refused in. */
const refused = new WeakMap();

/** Show what pressing the button would do, and any fields of a program's request that the form has no control for. */
export function drawFooter(form, value, uploading, plan) {
  if (refused.get(form) !== JSON.stringify(value)) withdrawComplaint(form);
  const others = Object.entries(value.more)
    .map(([name, given]) => `${name} ${JSON.stringify(given)}`)
    .join(", ");
  fill(form.querySelector(".more span"), others && `Also asked: ${others}.`);
  form.querySelector(".primary").disabled = uploading;
  fill(statusOf(form), uploading ? "Waiting for the uploads." : plan);
}

/**
 * Post `request(state)` to `path` when a view's form is submitted, and make the job the view's.
 * Gives the function that does so. `refresh` reloads the view's records, since a refusal may show that one has gone.
 * `remedy` may give a button for a refusal, and `started` holds what else changes in the state when a job starts.
 */
export function submitter({ form, state, stage, path, request, refresh, remedy, started }) {
  async function submit() {
    const sent = state.value;
    if (sent.job && !sent.edited && !stage.failed) {
      return fill(statusOf(form), "The job on view has these settings. Change one to start another.");
    }
    withdrawComplaint(form);
    try {
      const body = request(sent);
      fill(statusOf(form), "Starting the job…");
      const job = await post(path, body);
      const edited = JSON.stringify(state.value) !== JSON.stringify(sent);
      state.update({ ...started, job: job.id, edited }, { step: true });
    } catch (problem) {
      if (problem.status === 404) await refresh({ fresh: true });
      state.update();
      refused.set(form, JSON.stringify(state.value));
      complain(form, problem, remedy(problem));
    }
  }
  onAction(form, "submit", submit);
  onAction(form.querySelector(".more button"), "click", () => state.edit({ more: {} }));
  return submit;
}
