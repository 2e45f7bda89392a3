// One picture of a cube, with a marker on the chosen pixel.

import { getBlob } from "./api.js";
import { coalesced, make } from "./dom.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const SIZE = 768;

export class Pane {
  #band = undefined;
  #pixel = [0, 0];

  /** `onPick` gets the [row, column] that the user chose. */
  constructor(title, cube, onPick) {
    this.cube = cube;
    const [rows, columns] = cube.shape;
    const pick = (row, column) =>
      onPick([row, column].map((at, axis) => Math.max(0, Math.min(cube.shape[axis] - 1, Math.floor(at)))));
    this.image = make("img", { alt: "" });
    this.note = make("span", { class: "hint" });
    this.picture = make("div", {
      class: columns < SIZE / 2 ? "picture small" : "picture",
      tabindex: 0,
      role: "application",
      "aria-label": `${title} picture`,
      "aria-describedby": "pixel-hint",
      onclick: ({ clientX, clientY }) => {
        const box = this.picture.getBoundingClientRect();
        return pick(((clientY - box.top) / box.height) * rows, ((clientX - box.left) / box.width) * columns);
      },
      onkeydown: (event) => {
        if (!(event.key in ARROWS)) return null;
        event.preventDefault();
        return pick(...ARROWS[event.key].map((step, axis) => this.#pixel[axis] + step * (event.shiftKey ? 10 : 1)));
      },
    }, this.image, make("i"));
    this.picture.style.setProperty("--ratio", columns / rows);
    this.node = make("figure", {}, make("figcaption", {}, make("b", {}, title), this.note), this.picture);
  }

  /** Show one band, or with null, true colour. */
  show(band) {
    if (band === this.#band) return;
    this.#band = band;
    this.#load();
  }

  mark(pixel) {
    this.#pixel = pixel;
    this.picture.style.setProperty("--y", `${(100 * (pixel[0] + 0.5)) / this.cube.shape[0]}%`);
    this.picture.style.setProperty("--x", `${(100 * (pixel[1] + 0.5)) / this.cube.shape[1]}%`);
  }

  // An <img> cannot send the key, so the picture is fetched.
  #load = coalesced(async () => {
    const png = await getBlob(`cubes/${this.cube.id}/preview.png`, { band: this.#band, size: SIZE });
    URL.revokeObjectURL(this.image.src);
    this.image.src = URL.createObjectURL(png);
  });
}
