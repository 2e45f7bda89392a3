// One picture of a cube: an overview, the part in view at full resolution, marks, a colour scale and a readout.

import { get, getBlob } from "./api.js";
import { button, coalesced, fill, make } from "./dom.js";
import { listen } from "./gestures.js";
import { Frame, isPixel, WHOLE } from "./viewport.js";
import { bandName, counted, figure } from "./words.js";

/** The most pixels on the longer side of a picture that is fetched. */
const SIZE = 1024;

const stepFor = ([, , height, width]) => Math.ceil(Math.max(height, width) / SIZE);

export class Pane {
  #wanted = { band: undefined, viewport: WHOLE, marks: [] };
  /** The band that the pictures show, and the values at the two ends of their scale. The caption follows this. */
  #shown = null;
  #layers = { overview: null, detail: null };
  #sheet = make("div", { class: "sheet" });
  #overlay = make("svg");
  #failure = make("div", { class: "veil", role: "alert", hidden: true });
  #note = make("span", { class: "hint" });
  #scale = make("span", { class: "scale" });
  #readout = make("output", { "aria-live": "off" });

  /** With `heat`, the cube is an error map, and is drawn in colours. */
  constructor(title, cube, viewer, { heat = false } = {}) {
    Object.assign(this, { cube, heat, viewer });
    this.picture = make(
      "div",
      {
        class: "picture",
        tabindex: 0,
        role: "application",
        "aria-label": `${title} picture`,
        "aria-describedby": "picture-help",
      },
      this.#sheet,
      this.#overlay,
      this.#failure,
    );
    this.node = make(
      "figure",
      { class: heat && "heat" },
      make("figcaption", {}, make("b", {}, title), this.#note),
      this.picture,
      make("div", { class: "under" }, this.#scale, this.#readout),
    );
    listen(this.picture, () => this.frame, viewer);
    new ResizeObserver(() => this.show({})).observe(this.picture);
  }

  get frame() {
    const { height, width } = this.picture.getBoundingClientRect();
    return new Frame([height, width], this.cube.shape, this.#wanted.viewport);
  }

  /** Change any of `band` (null for colour), `viewport` and `marks`. */
  show(wanted) {
    Object.assign(this.#wanted, wanted);
    this.#draw();
    this.#load();
  }

  say(words) {
    this.#readout.value = words;
  }

  /** A pixel that has data, as near to the given one as the overview can tell. */
  nearestWithData(pixel) {
    const { image, window } = this.#layers.overview;
    const { naturalHeight: height, naturalWidth: width } = image;
    const canvas = new OffscreenCanvas(width, height).getContext("2d");
    const step = stepFor(window);
    canvas.drawImage(image, 0, 0);
    const { data } = canvas.getImageData(0, 0, width, height);
    let nearest = pixel;
    let least = Infinity;
    for (let index = 0; index < height * width; index++) {
      const row = step * Math.floor(index / width);
      const column = step * (index % width);
      const distance = (row - pixel[0]) ** 2 + (column - pixel[1]) ** 2;
      if (data[4 * index + 3] && distance < least) [nearest, least] = [[row, column], distance];
    }
    return nearest;
  }

  #draw() {
    if (!this.picture.clientWidth) return;
    const frame = this.frame;
    this.picture.ariaBusy = this.#failure.hidden && this.#shown?.band !== this.#wanted.band ? "true" : null;
    this.picture.classList.toggle("zoomed", frame.zoom > 1);
    this.picture.classList.toggle("enlarged", frame.scale >= 2);
    for (const { image, window } of Object.values(this.#layers).filter(Boolean)) {
      const [top, left] = frame.toPane(window.slice(0, 2));
      const [height, width] = window.slice(2).map((length) => length * frame.scale);
      image.style.cssText = `top: ${top}px; left: ${left}px; height: ${height}px; width: ${width}px`;
    }
    fill(
      this.#overlay,
      this.#wanted.marks.map((mark) => outline(mark, frame)),
    );
  }

  #load = coalesced(async () => {
    const { band } = this.#wanted;
    if (!this.picture.clientWidth || band === undefined) return;
    const whole = [0, 0, ...this.cube.shape.slice(0, 2)];
    const { window, scale } = this.frame;
    const sharper = stepFor(window) < stepFor(whole) && scale * devicePixelRatio * stepFor(whole) > 1;
    try {
      if (band !== this.#shown?.band) {
        const { limits } = await get(`cubes/${this.cube.id}/preview-limits`, { band });
        this.#present({ band, limits }, { overview: await this.#fetch({ band, limits }, whole), detail: null });
        this.viewer.loaded(this);
      }
      if (sharper && String(window) !== String(this.#layers.detail?.window)) {
        this.#present(this.#shown, { ...this.#layers, detail: await this.#fetch(this.#shown, window) });
      }
    } catch (error) {
      this.#present(null, { overview: null, detail: null }, error.message);
    }
  });

  // An <img> cannot send the key, so the picture is fetched.
  async #fetch({ band, limits }, window) {
    const png = await getBlob(`cubes/${this.cube.id}/preview.png`, { band, limits, window, size: SIZE });
    const image = make("img", { alt: "", draggable: "false", src: URL.createObjectURL(png) });
    await image.decode().finally(() => URL.revokeObjectURL(image.src));
    return { image, window };
  }

  /** Change the pictures and all that describes them together. */
  #present(shown, layers, failure) {
    this.#shown = shown;
    this.#layers = layers;
    fill(this.#sheet, layers.overview?.image, layers.detail?.image);
    this.#failure.hidden = !failure;
    fill(this.#failure, make("p", {}, failure), button("Try again", this.#load));
    const grey = shown?.limits.length === 2;
    const bands = this.cube.shape[2];
    const name = shown && (shown.band === null ? counted(bands, "band") : bandName(this.cube, shown.band));
    fill(this.#note, this.heat && !this.cube.band_names && bands === 1 ? "brighter is less certain" : name);
    fill(
      this.#scale,
      grey && [figure(shown.limits[0]), make("i", { role: "img", "aria-label": "to" }), figure(shown.limits[1])],
    );
    this.#draw();
  }
}

/** A mark is an `area` or the `points` of a polygon, with a CSS class as its `look` and perhaps a `label`. */
function outline({ area, points, look, label }, frame) {
  const middle = (pixel) => frame.toPane(pixel.map((at) => at + 0.5));
  const ring = ([cy, cx], r) => make("circle", { cx, cy, r });
  const [y, x] = points || isPixel(area) ? middle(points?.[0] ?? area.slice(0, 2)) : frame.toPane(area.slice(0, 2));
  const shape = () => {
    if (points) {
      return [
        make("polygon", { points: points.map((point) => middle(point).reverse()) }),
        ...points.map((point) => ring(middle(point), 3)),
      ];
    }
    return [
      isPixel(area)
        ? ring([y, x], 6)
        : make("rect", { x, y, height: area[2] * frame.scale, width: area[3] * frame.scale }),
    ];
  };
  return make("g", { class: `mark ${look}` }, shape(), label && make("text", { x: x + 8, y: y - 7 }, label));
}
