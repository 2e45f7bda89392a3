// The key of this tab. A new one is tried before it replaces the old, and a new owner gets a fresh page.

import { $, onAction } from "./dom.js";

const dialog = $("#key-dialog");
const form = dialog.querySelector("form");
let answer = null;

const header = (key) => (key ? { Authorization: `Bearer ${key}` } : {});

export const authorization = () => header(sessionStorage.getItem("key"));

function complain(words) {
  Object.assign($("#key-refused"), { hidden: !words, textContent: words });
}

/** Resolves to whether the user gave a key that works. Calls that fail together share one question. */
export function askForKey(complaint = "") {
  answer ??= new Promise((resolve) => {
    complain(complaint);
    $("#change-key").hidden = false;
    dialog.returnValue = "";
    dialog.showModal();
    dialog.onclose = () => {
      form.reset();
      answer = null;
      resolve(dialog.returnValue === "accepted");
    };
  });
  return answer;
}

/** Note whose things this tab shows. If it has shown another owner's, drop them all, and give false. */
export function admit(owner) {
  const before = sessionStorage.getItem("owner") ?? owner;
  const key = sessionStorage.getItem("key");
  if (before !== owner) sessionStorage.clear();
  sessionStorage.setItem("owner", owner);
  if (key) sessionStorage.setItem("key", key);
  $("#change-key").hidden = !key;
  $("#owner").textContent = key ? owner : "";
  if (before === owner) return true;
  document.body.hidden = true;
  history.replaceState(null, "", location.hash.split(/[/?]/)[0]);
  location.reload();
  return false;
}

onAction(form, "submit", async () => {
  const key = form.elements.key.value.trim();
  const response = await fetch("v1/me", { headers: header(key) }).catch(() => null);
  const identity = response?.ok && (await response.json());
  if (!dialog.open) return;
  if (!identity) {
    complain(
      response?.status === 401 ? "The service did not accept that key." : "The service does not answer. Try again.",
    );
    return form.elements.key.select();
  }
  sessionStorage.setItem("key", key);
  // For a new owner the question stays open, so that no waiting call is repeated in their name.
  if (admit(identity.owner)) dialog.close("accepted");
});
