// The Reconstruct view's choice of what to make: spectra, or indices, a colour or a sensor's bands from them.

import { $, fillSelect } from "./dom.js";
import { setValue, showKind } from "./forms.js";
import { reconstructState as state } from "./views.js";
import { sensorEntries } from "./words.js";

const TYPED = ["derive", "indices", "colour", "target", "illuminant"];
const form = $("#reconstruct-form");
let sensorMenu = [];

/** `indices` gives the formula of each index that has a name. */
export function setUpDerive(sensors, indices) {
  const menu = $("#add-index");
  const named = Object.entries(indices).map(([name, formula]) => [name, `${name} = ${formula}`]);
  fillSelect(menu, [["", "Add an index by name"], ...named], "");
  menu.oninput = () => {
    state.edit({ indices: [state.value.indices.replace(/[,\s]+$/, ""), menu.value].filter(Boolean).join(", ") });
    menu.value = "";
  };
  sensorMenu = sensorEntries(sensors);
  state.bind(form, TYPED);
}

export function drawDerive(value) {
  fillSelect(form.elements.target, sensorMenu, value.target);
  for (const name of TYPED) setValue(form.elements[name], value[name]);
  showKind(form, value.derive || "spectra");
}
