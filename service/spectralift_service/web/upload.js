// A drop zone that uploads cubes, with the options for reading them.

import { send } from "./api.js";
import { cubes } from "./catalogue.js";
import { make, onAction } from "./dom.js";
import { schemaForm } from "./forms.js";

const isHeader = (file) => /\.hdr$/i.test(file.name);
const stem = (file) => file.name.replace(/\.[^.]*$/, "");

/** Files dropped anywhere in the container's view count. `onCube` gets each new cube's record. */
export function uploader(container, readSchema, onCube) {
  const input = make("input", { type: "file", class: "unseen", multiple: true });
  const zone = make("label", { class: "drop" }, "Drop files here, or browse", input,
    make("span", { class: "hint" }, "GeoTIFF, ENVI (with its .hdr), MAT, HDF5, npy, PNG, JPEG, or a zip of bands"));
  const bar = make("progress", { hidden: true, "aria-label": "Upload" });
  const status = make("p", { class: "hint", role: "status" });
  const options = schemaForm("How to read the file", readSchema);
  const again = make("button", { type: "button", hidden: true }, "Upload again with these options");
  container.classList.add("steps");
  container.append(zone, bar, status, options.node, again);
  let waiting = [];

  async function uploadWaiting() {
    again.hidden = true;
    try {
      for (; waiting.length; waiting.shift()) onCube(await cubes.one((await uploadOne(waiting[0])).id));
    } catch (error) {
      again.hidden = false;
      throw new Error(`${waiting[0].file.name}: ${error.message}`);
    } finally {
      bar.hidden = true;
      status.textContent = "";
    }
  }

  function uploadOne({ file, header }) {
    const form = new FormData();
    form.append("file", file);
    form.append("header", header);
    Object.assign(bar, { hidden: false, value: 0 });
    status.textContent = `Sending ${file.name}`;
    return send("cubes", { ...options.values(), filename: file.name }, header ? form : file, (share) => {
      bar.value = share;
      if (share < 1) return;
      bar.removeAttribute("value");
      status.textContent = `Reading ${file.name}`;
    });
  }

  function take(files) {
    const busy = !bar.hidden;
    waiting = [...(busy ? waiting : []), ...withHeaders([...files])];
    input.value = "";
    return busy ? null : uploadWaiting();
  }

  const view = container.closest("section");
  view.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  for (const type of ["dragleave", "drop"]) view.addEventListener(type, () => zone.classList.remove("over"));
  onAction(view, "drop", (event) => take(event.dataTransfer.files), { repeatable: true });
  onAction(input, "change", () => take(input.files), { repeatable: true });
  onAction(again, "click", uploadWaiting);
}

/** Each data file with its ENVI header, which is `x.hdr` or `x.img.hdr` for `x.img`. */
function withHeaders(files) {
  const headers = files.filter(isHeader);
  const sets = files.filter((file) => !isHeader(file)).map((file) => ({
    file,
    header: headers.find((header) => [file.name, stem(file)].includes(stem(header))),
  }));
  const alone = headers.find((header) => !sets.some((set) => set.header === header));
  if (alone) throw new Error(`${alone.name} is only a header. Choose it together with its data file.`);
  return sets;
}
