// Starts the page, and shows the view that the address names.

import { get } from "./api.js";
import { $, onAction, reporting, showProblem } from "./dom.js";
import * as download from "./download.js";
import { admit, askForKey } from "./key.js";
import * as library from "./library.js";
import * as reconstruct from "./reconstruct.js";
import * as train from "./train.js";

const VIEWS = [reconstruct, train, library];
let started = false;

const route = reporting(async () => {
  const name = location.hash.slice(1).split(/[/?]/)[0];
  const view = VIEWS.find(({ state }) => state.name === name) ?? reconstruct;
  showProblem(null);
  for (const { state } of VIEWS) {
    state.node.hidden = state !== view.state;
    state.link.ariaCurrent = state === view.state ? "page" : null;
  }
  await view.state.open(name ? location.hash : view.state.address());
  await view.refresh();
});

async function start() {
  const [{ owner }, methods, sensors] = await Promise.all(["me", "methods", "sensors"].map((path) => get(path)));
  if (started || !admit(owner)) return;
  started = true;
  for (const part of [...VIEWS, download]) part.setUp({ methods, sensors: sensors.items });
  addEventListener("hashchange", route);
  // Another tab or a program may have added or deleted things meanwhile.
  addEventListener("focus", () =>
    VIEWS.find(({ state }) => !state.node.hidden)
      .refresh()
      .catch(() => {}),
  );
  await route();
}

$("#problem > button").onclick = () => showProblem(null);
onAction($("#change-key"), "click", async () => (await askForKey()) && (started ? route() : start()));
for (const cancel of document.querySelectorAll("dialog .cancel")) {
  cancel.onclick = () => cancel.closest("dialog").close();
}
// A file dropped beside the drop zones would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
reporting(start)();
