// The part of a picture that is in view. Linked panes share one viewport.

const LARGEST_PIXEL = 48;

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * A viewport is {zoom, centre: [row, column]}, where a zoom of 1 shows the whole picture.
 * A frame is a viewport in a pane of a given size. Places in the pane are [y, x], in CSS pixels.
 */
export const WHOLE = { zoom: 1, centre: [0, 0] };

export class Frame {
  constructor(size, shape, { zoom, centre }) {
    Object.assign(this, { size, shape: shape.slice(0, 2) });
    this.fit = Math.min(...size.map((length, axis) => length / shape[axis]));
    this.zoom = this.#allowed(zoom);
    /** CSS pixels for one pixel of the cube. */
    this.scale = this.fit * this.zoom;
    this.centre = this.shape.map((length, axis) => {
      const half = Math.min(length, size[axis] / this.scale) / 2;
      return clamp(centre[axis], half, length - half);
    });
  }

  #allowed(zoom) {
    return clamp(zoom, 1, Math.max(1, LARGEST_PIXEL / this.fit));
  }

  toPane(point) {
    return point.map((at, axis) => this.size[axis] / 2 + (at - this.centre[axis]) * this.scale);
  }

  toCube(place) {
    return place.map((at, axis) => this.centre[axis] + (at - this.size[axis] / 2) / this.scale);
  }

  /** The cube's pixel that is nearest to a point. */
  pixel(point) {
    return point.map((at, axis) => clamp(Math.floor(at), 0, this.shape[axis] - 1));
  }

  holds(point) {
    return point.every((at, axis) => at >= 0 && at < this.shape[axis]);
  }

  /** The pixels in view, as top, left, height and width. */
  get window() {
    return between(this.pixel(this.toCube([0, 0])), this.pixel(this.toCube(this.size)));
  }

  /** The viewport after a zoom that keeps one point of the cube where it is. */
  zoomed(factor, fixed = this.centre) {
    const zoom = this.#allowed(this.zoom * factor);
    return { zoom, centre: fixed.map((at, axis) => at + ((this.centre[axis] - at) * this.zoom) / zoom) };
  }

  /** The viewport after the picture has been dragged by [y, x]. */
  dragged(distance) {
    return { zoom: this.zoom, centre: this.centre.map((at, axis) => at - distance[axis] / this.scale) };
  }
}

/** The area, as top, left, height and width, that has two pixels at its corners. */
export const between = (a, b) => [
  ...a.map((at, axis) => Math.min(at, b[axis])),
  ...a.map((at, axis) => Math.abs(at - b[axis]) + 1),
];

export const isPixel = ([, , height, width]) => height === 1 && width === 1;

export const sameSize = (a, b) => a.shape[0] === b.shape[0] && a.shape[1] === b.shape[1];
