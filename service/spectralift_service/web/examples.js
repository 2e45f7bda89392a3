// The Train view's list of cubes: which are hyperspectral examples, and which are the sensor's own images of them.

import { cubes, MOST_SENSOR_BANDS } from "./catalogue.js";
import { $, fillFrom, fillSelect, hint, make, rowButton, showProblem } from "./dom.js";
import { trainState as state } from "./views.js";
import { counted, cubeLabels, cubeName, cubeText } from "./words.js";

export const listed = ({ cubes: high, images }) => [...high, ...images];

/** Load the listed cubes' records. Those that have been deleted leave the list. */
export async function loadListed(options) {
  await cubes.all(listed(state.value), options);
  const { cubes: high, images, twins, job, pair, spent } = state.value;
  const here = (id) => cubes.peek(id) !== null;
  const gone = listed(state.value).filter((id) => !here(id)).length;
  if (!gone) return state.update();
  if (!spent) showProblem(`${counted(gone, "cube is", "cubes are")} no longer stored, and left the list.`);
  change(high.filter(here), images.filter(here), twins, { job, pair, spent });
}

/** Add cubes to the list, in place of any whose ids are in `replaced`. Their order does not affect their roles. */
export async function addCubes(added, replaced = []) {
  await cubes.all(listed(state.value));
  const before = state.value;
  const ids = new Set([...listed(before), ...added.map(({ id }) => id)]);
  const all = [...ids]
    .filter((id) => !replaced.includes(id))
    .map((id) => cubes.peek(id))
    .filter(Boolean);
  const most = Math.max(...all.map(({ shape }) => shape[2]));
  // A few-band cube is an image of the sensor's only beside a cube that plainly has more.
  const isImage = ({ id, shape: [, , bands] }) =>
    Object.values(before.twins).includes(id) || (bands <= MOST_SENSOR_BANDS && bands < 0.75 * most);
  const images = all.filter(isImage);
  const high = all.filter((cube) => !isImage(cube));
  const firstImage = images.length > 0 && !before.images.length;
  change(
    high.map(({ id }) => id),
    images.map(({ id }) => id),
    before.twins,
    firstImage && { kind: "pairs" },
  );
}

export function removeCubes(ids) {
  const kept = (id) => !ids.includes(id);
  const { cubes: high, images, twins, kind } = state.value;
  const noPairsLeft = kind === "pairs" && !listed(state.value).some(kept);
  change(high.filter(kept), images.filter(kept), twins, noPairsLeft && { kind: "name" });
}

function change(high, images, twins, more) {
  const still = Object.entries(twins).filter(([cube, image]) => high.includes(cube) && images.includes(image));
  state.edit(
    { cubes: high, images, twins: Object.fromEntries(still), job: "", pair: "", spent: false, ...more },
    { step: Boolean(state.value.spent || state.value.job || state.value.pair) },
  );
}

/** Give each example that has no image yet the free one whose name is most like its own. */
export function matchTwins() {
  const { cubes: high, images, twins } = state.value;
  const matched = { ...twins };
  const name = (id) =>
    cubeName(cubes.peek(id))
      .toLowerCase()
      .match(/\p{L}+|\d+/gu) ?? [];
  const shared = (a, b) => name(a).filter((word) => name(b).includes(word)).length;
  const free = images.filter((id) => !Object.values(twins).includes(id));
  const single = high.filter((id) => !twins[id]);
  // Where two names are equally alike, the choice is left to the user.
  const best = (id, others) => {
    const [first, second] = others.map((other) => [shared(id, other), other]).sort(([a], [b]) => b - a);
    return first && first[0] !== second?.[0] ? first[1] : null;
  };
  for (const id of single) {
    const image = best(id, free);
    if (image && best(image, single) === id) matched[id] = image;
  }
  if (Object.keys(matched).length > Object.keys(twins).length) state.edit({ twins: matched });
}

/** `actions(cube)` gives further buttons for a cube's row. */
export function drawExamples({ cubes: high, images, twins, kind }, actions) {
  const records = [...high, ...images].map((id) => cubes.peek(id)).filter(Boolean);
  const labels = new Map(cubeLabels(records));
  const paired = kind === "pairs";
  const used = Object.values(twins);
  const row = (cube, ...more) => {
    const name = make("b", { title: cubeName(cube) }, labels.get(cube.id));
    const remover = rowButton("×", `remove ${cubeName(cube)}`, () => removeCubes([cube.id]));
    return make("li", {}, name, remover, hint(cubeText(cube)), make("p", {}, actions(cube)), more);
  };
  const twinOf = (cube) => {
    const choose = (image) =>
      change(
        high.filter((id) => id !== image),
        [...new Set([...images, image])].filter(Boolean),
        { ...twins, [cube.id]: image },
      );
    const select = make("select", { required: true, oninput: () => choose(select.value) });
    const offered = records.filter(({ shape }) => shape[2] < cube.shape[2]).map(({ id }) => [id, labels.get(id)]);
    fillSelect(select, [["", "Choose a cube"], ...offered], twins[cube.id] ?? "");
    return make(
      "label",
      {},
      make("span", {}, "The sensor's image", make("span", { class: "unseen" }, ` of ${cubeName(cube)}`)),
      select,
    );
  };
  const unused = records.filter(({ id }) => images.includes(id) && !(paired && used.includes(id)));
  fillFrom($("#train-cubes"), [[...labels], high, twins, paired], () =>
    records.filter(({ id }) => high.includes(id)).map((cube) => row(cube, paired && twinOf(cube))),
  );
  fillFrom($("#unused-cubes"), [[...labels], unused.map(({ id }) => id)], () => unused.map((cube) => row(cube)));
  $("#unused").hidden = !unused.length;
  $("#unused p").textContent = `Not used: ${counted(unused.length, "few-band image")}, which only real pairs take.`;
  $("#clear-cubes").hidden = !records.length;
}
