// A dialog that searches all stored cubes or pairs, however many there are.

import { cubes, PAGE, pairs, UPLOADS } from "./catalogue.js";
import { $, button, coalesced, fill, hint, make, onAction } from "./dom.js";
import { counted, cubeName, cubeText, pairName, pairText, when } from "./words.js";

const dialog = $("#finder");
const form = dialog.querySelector("form");
let search = null;

export const findCubes = (title, several = false) =>
  find({ title, several, catalogue: cubes, name: cubeName, text: cubeText });

export const findPair = () => find({ title: "Find a pair", catalogue: pairs, name: pairName, text: pairText });

/** Resolves to the chosen records, oldest first. If the user cancels, there are none. */
function find(options) {
  const chosen = new Map();
  search = { ...options, count: PAGE, chosen };
  form.reset();
  $("#finder-title").textContent = options.title;
  $("#finder-all").hidden = $("#finder-done").hidden = !options.several;
  fill($("#found"));
  dialog.returnValue = "";
  dialog.showModal();
  load();
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(dialog.returnValue ? [...chosen.values()].sort((a, b) => a.id.localeCompare(b.id)) : []);
  });
}

/** Cubes that the service made are listed only in a search for one, so that no result is ticked by accident. */
function matches(count) {
  const words = form.elements.search.value.trim();
  const onlyUploads = search.catalogue === cubes && (search.several || !words);
  return search.catalogue.list({ ...(onlyUploads && UPLOADS), search: words }, count);
}

const load = coalesced(async () => {
  const asked = search;
  showCount();
  const { items, more } = await matches(asked.count);
  if (asked !== search) return;
  fill(
    $("#found"),
    items.map(row),
    !items.length && hint("Nothing matches."),
    more &&
      button("Show older ones", () => {
        search.count += PAGE;
        return load();
      }),
  );
});

function row(record) {
  const { several, chosen, name, text } = search;
  const words = [
    make("b", {}, name(record)),
    make("span", { class: "hint" }, `${text(record)} · ${when(record.created)}`),
  ];
  const choose = (wanted) => (wanted ? chosen.set(record.id, record) : chosen.delete(record.id));
  if (!several) return button(words, () => choose(true) && dialog.close("chosen"), { class: "found" });
  const onchange = ({ target }) => {
    choose(target.checked);
    showCount();
  };
  return make(
    "label",
    { class: "found" },
    make("input", { type: "checkbox", checked: chosen.has(record.id), onchange }),
    words,
  );
}

function showCount() {
  Object.assign($("#finder-done"), {
    textContent: `Add ${counted(search.chosen.size, "cube")}`,
    disabled: !search.chosen.size,
  });
}

form.elements.search.addEventListener("input", load);
onAction(form, "submit", load);
onAction($("#finder-done"), "click", () => dialog.close("chosen"));
onAction($("#finder-all"), "click", async () => {
  const { chosen } = search;
  for (const record of (await matches(Infinity)).items) chosen.set(record.id, record);
  await load();
});
