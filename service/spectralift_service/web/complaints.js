// A form's refusal, shown beside the control that mends it.

import { button, make } from "./dom.js";

let complaintsMade = 0;

/** The control that mends a problem, if the form has one. */
function controlFor(form, { field, code }) {
  // These are a cube's wavelengths, and not the training's parameter of that name.
  if (code === "wavelengths_needed" && !form.closest("dialog")) return null;
  const shown = [...form.elements].filter((input) => !input.closest("[hidden]"));
  const named = (name) => shown.findLast((input) => (input.dataset.field ?? input.name) === name);
  return field?.split(".").reverse().map(named).find(Boolean);
}

/** A button that leads from a failed job to that control. */
export const pointer = (form, problem) =>
  controlFor(form, problem) && button("Show the setting", () => complain(form, problem));

/** Show a problem under its control, or else above the form's button. `remedy` is a button that goes with it. */
export function complain(form, problem, remedy) {
  withdrawComplaint(form);
  const input = controlFor(form, problem);
  const id = `complaint-${++complaintsMade}`;
  const note = make("div", { class: "complaint", role: "alert", id }, make("p", {}, problem.message), remedy);
  if (input) {
    for (let details = input; (details = details.parentElement.closest("details"));) details.open = true;
    (input.closest(".findable") ?? input.closest("label") ?? input).after(note);
    input.ariaInvalid = "true";
    input.setAttribute("aria-errormessage", id);
    input.focus({ preventScroll: true });
  } else form.querySelector("footer").before(note);
  note.scrollIntoView({ block: input ? "center" : "nearest" });
}

export function withdrawComplaint(form) {
  form.querySelector(".complaint")?.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}
