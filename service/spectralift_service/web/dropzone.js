// Where files are dropped or chosen, and where their progress and refusals are shown.

import { fill, hint, make, onAction, rowButton } from "./dom.js";
import { chosenFiles, droppedFiles } from "./files.js";

export class DropZone {
  #bar = make("progress", { "aria-label": "Upload" });
  #status = make("p", { class: "hint", role: "status" });
  #progress = make("div", { class: "sending", hidden: true });
  #refused = make("div", { class: "steps" });

  /**
   * `onFiles` gets the files that are chosen, or dropped anywhere while the container's view is shown.
   * A `small` zone is one line, and takes only what is dropped on it.
   */
  constructor(container, onFiles, onStop, small) {
    const repeatable = { repeatable: true };
    const picker = (words, attributes) => {
      const input = make("input", { type: "file", class: "unseen", ...attributes });
      onAction(input, "change", () => onFiles(chosenFiles(input)), repeatable);
      return make("label", {}, words, input);
    };
    const files = picker(small ? "choose its file" : "Choose files", { multiple: true });
    const folder = picker(small ? "its folder" : "a folder", { webkitdirectory: true });
    const zone = small
      ? make("div", { class: "drop small" }, make("span", {}, "Drop it here, or ", files, " or ", folder))
      : make(
          "div",
          { class: "drop" },
          make("b", {}, "Drop files or a folder here"),
          make("span", {}, files, " or ", folder),
          hint("Photos, camera raw, satellite products, cubes, tables and instruments' spectra"),
        );
    fill(this.#progress, this.#status, rowButton("Stop", "uploading", onStop), this.#bar);
    container.classList.add("steps");
    container.append(zone, this.#progress, this.#refused);

    this.view = container.closest("section");
    const target = small ? zone : document.body;
    const onDrop = async (event) => {
      event.stopPropagation();
      if (this.inUse) await onFiles(await droppedFiles(event.dataTransfer));
    };
    target.addEventListener("dragover", () => zone.classList.add("over"));
    for (const type of ["dragleave", "drop"]) addEventListener(type, () => zone.classList.remove("over"), true);
    onAction(target, "drop", onDrop, repeatable);
  }

  /** Whether the zone's view is shown, with no dialog over it. */
  get inUse() {
    return !this.view.hidden && !document.querySelector("dialog[open]");
  }

  /** Show that a `share` of a file has been sent, and that `left` more are waiting. */
  showProgress(file, share, left) {
    this.#progress.hidden = false;
    fill(this.#status, `${share < 1 ? "Sending" : "Reading"} ${file.name}`, left > 0 && `, then ${left} more`);
    if (share < 1) this.#bar.value = share;
    else this.#bar.removeAttribute("value");
  }

  hideProgress() {
    this.#progress.hidden = true;
  }

  /** List refused uploads, each with the buttons that `actions` gives for it. */
  showRefused(uploads, actions) {
    const row = (upload) => {
      const words = make("p", {}, make("b", {}, upload.file.name), ": ", upload.problem.message);
      return make("div", { class: "refused", role: "alert" }, words, make("div", {}, actions(upload)));
    };
    fill(this.#refused, uploads.map(row));
  }
}
