// Starts the page, and shows the view that the address names: #view, or #view/kind/id.

import { askForKey, get } from "./api.js";
import { $, reporting, showProblem } from "./dom.js";
import * as download from "./download.js";
import * as library from "./library.js";
import * as reconstruct from "./reconstruct.js";
import * as train from "./train.js";

const VIEWS = { reconstruct, train, library };

const route = reporting(async () => {
  const [asked, kind, id] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "reconstruct";
  showProblem(null);
  for (const view of Object.keys(VIEWS)) {
    $(`#${view}-view`).hidden = view !== name;
    $(`nav [href="#${view}"]`).ariaCurrent = view === name ? "page" : null;
  }
  await (id ? VIEWS[name].open?.(kind, id) : library.refresh());
});

$("#problem button").onclick = () => showProblem(null);
$("#change-key").onclick = () => askForKey().then(() => location.reload());
// A file dropped beside the drop zones would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

reporting(async () => {
  const [methods, sensors] = await Promise.all([get("methods"), get("sensors")]);
  for (const part of [train, reconstruct, library, download]) part.setUp({ methods, sensors: sensors.items });
  await library.refresh();
  addEventListener("hashchange", route);
  await route();
})();
