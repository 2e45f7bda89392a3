// What the pointer and the keyboard do on a picture.

import { between } from "./viewport.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
/** A press that moves by less than this many CSS pixels is a click. */
const STEADY = 4;

/** `frame()` gives the picture's present frame, and `viewer` is told what the user wants. */
export function listen(picture, frame, viewer) {
  let press = null;
  const placeOf = ({ clientY, clientX }) => {
    const { top, left } = picture.getBoundingClientRect();
    return [clientY - top, clientX - left];
  };
  const pixelAt = (place) => frame().pixel(frame().toCube(place));
  const isOnCube = (place) => frame().holds(frame().toCube(place));

  picture.onpointerdown = (event) => {
    if (event.button !== 0 || event.target.closest("button")) return;
    // With the whole picture in view there is nowhere to pan to.
    const selects = event.shiftKey || viewer.selectsRegions() || frame().zoom === 1;
    press = { place: placeOf(event), frame: frame(), selects, moved: false };
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointermove = (event) => {
    const place = placeOf(event);
    if (!press) return viewer.hover(isOnCube(place) ? pixelAt(place) : null);
    const distance = place.map((at, axis) => at - press.place[axis]);
    press.moved ||= Math.hypot(...distance) >= STEADY;
    if (!press.moved) return null;
    return press.selects
      ? viewer.sketch(between(pixelAt(press.place), pixelAt(place)))
      : viewer.move(press.frame.dragged(distance));
  };
  picture.onpointerup = (event) => {
    const ended = press;
    press = null;
    if (ended?.moved ? ended.selects : ended && isOnCube(ended.place)) {
      viewer.select(between(pixelAt(ended.place), pixelAt(ended.moved ? placeOf(event) : ended.place)));
    }
  };
  picture.onpointercancel = () => {
    press = null;
    viewer.sketch(null);
  };
  picture.onpointerleave = () => viewer.hover(null);
  picture.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      viewer.move(frame().zoomed(2 ** Math.max(-1, Math.min(1, -event.deltaY / 200)), frame().toCube(placeOf(event))));
    },
    { passive: false },
  );
  picture.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.target !== picture) return;
    if (event.key in ARROWS) {
      viewer.step(
        ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1)),
        event.altKey,
      );
    } else if (event.key in ZOOMS) viewer.zoom(ZOOMS[event.key]);
    else if (event.key === "Enter") viewer.confirm();
    else return;
    event.preventDefault();
  };
}
