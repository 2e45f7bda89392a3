// Uploads cubes one after another. A file that is refused waits in a list, and holds up no other.

import { Problem, remove, send } from "./api.js";
import { cubes } from "./catalogue.js";
import { button, coalesced, reporting, rowButton } from "./dom.js";
import { DropZone } from "./dropzone.js";
import { isHeader, isHeaderOf, packed, scenesOf } from "./files.js";
import { askHowToRead } from "./reading.js";
import { withoutSuffix } from "./words.js";

const ONLY_A_HEADER = new Problem({ detail: "This is only a header. Drop its data file too." });
const NO_SPECTRA = new Problem({ detail: "These files give no wavelengths, so they were not used as spectra." });

/**
 * An upload is {file, header, mask, typed, batch}, and then has a `problem` or a `cube`.
 * `typed` holds its read options, and `batch` is shared by the files of one drop or folder.
 */
function uploadsOf(files, batch = {}) {
  const headers = files.filter(isHeader);
  return files
    .filter((file) => !isHeader(file) || !files.some((other) => isHeaderOf(file, other)))
    .map((file) => ({
      file,
      batch,
      typed: {},
      header: headers.find((header) => isHeaderOf(header, file)),
      problem: isHeader(file) ? ONLY_A_HEADER : null,
    }));
}

export class Uploader {
  #uploads = [];
  #sending = null;
  #zone;

  /**
   * `sift` may take some of the dropped files for another use, and gives the rest. `onStart` is told that files are on
   * their way and whether they are new, `onCube` gets each cube and the id of any that it replaces, and `onEnd` is told
   * that none is left. `spectraAmong` picks the spectra from those files of a folder that lay beside its cubes.
   * With `latestOnly`, a new drop dismisses earlier refusals.
   */
  constructor(container, readSchema, { sift = (files) => files, small = false, ...hooks }) {
    Object.assign(this, { readSchema, spectraAmong: () => [], latestOnly: false, ...hooks });
    const onFiles = async (files) => this.take(await sift(files));
    this.#zone = new DropZone(container, onFiles, () => this.#stop(), small);
  }

  get busy() {
    return this.#waiting.length > 0;
  }

  get #waiting() {
    return this.#uploads.filter(({ problem, cube }) => !problem && !cube);
  }

  take(files) {
    if (!files.length) return;
    // A header and its data belong together even if they come in two drops.
    const refused = this.#uploads.filter(({ problem }) => problem).map(({ file }) => file);
    const partners = refused.filter((old) => files.some((file) => isHeaderOf(old, file) || isHeaderOf(file, old)));
    const all = [...files, ...partners.filter((old) => !files.some(({ name }) => name === old.name))];
    const superseded = ({ file, problem }) =>
      problem && (this.latestOnly || all.some(({ name }) => name === file.name));
    this.#uploads = [...this.#uploads.filter((upload) => !superseded(upload)), ...uploadsOf(all)];
    this.#start(true);
  }

  /** The file that a cube was read from, if this tab sent it. */
  fileOf(id) {
    return this.#sourceOf(id)?.file;
  }

  #sourceOf(id) {
    return this.#uploads.find(({ cube }) => cube === id);
  }

  /** Ask for other options for a cube that this tab sent, and send its file again. */
  readAgain(id, problem) {
    return this.#ask(this.#sourceOf(id), problem);
  }

  /** A button for a problem that other read options would mend, if this tab has the cube's file. */
  remedy(id, problem) {
    const field = problem.options?.find((option) => this.#takes(option));
    const file = field && this.fileOf(id);
    const open = () => this.readAgain(id, { field, message: problem.message });
    return file && button(`Set how to read ${file.name}`, open, { class: "wide" });
  }

  #takes(option) {
    return option === "header" || Object.hasOwn(this.readSchema.properties, option);
  }

  async #ask(upload, problem = upload.problem) {
    // Files are alike if they came together, and were refused for one cause or have as many bands.
    const fate = ({ problem, cube }) => problem?.code ?? cubes.peek(cube)?.shape[2];
    const others = this.#uploads.filter(
      (other) => other !== upload && other.batch === upload.batch && fate(other) && fate(other) === fate(upload),
    );
    const answer = await askHowToRead(this.readSchema, { ...upload, problem }, others.length);
    if (!answer) return;
    const { forAll, typed, ...files } = answer;
    Object.assign(upload, files);
    for (const one of [upload, ...(forAll ? others : [])]) {
      Object.assign(one, { typed, replaces: one.cube ?? one.replaces, cube: null, problem: null });
    }
    this.#start(false);
  }

  /** A folder of whole cubes is many uploads. Gives the files that are left over. */
  #separate(upload) {
    const { scenes, others } = scenesOf(upload.file, upload.problem.choices);
    this.#uploads.splice(this.#uploads.indexOf(upload), 1, ...uploadsOf(scenes));
    return others;
  }

  /** The service takes text beside cubes for notes. Sent by itself, it shows whether it is spectra. */
  async #addSpectra(folder, files) {
    const spectra = await this.spectraAmong(files);
    if (!spectra.length) return;
    const [upload] = uploadsOf([packed(spectra, `${withoutSuffix(folder.name)}-spectra`)]);
    this.#uploads.push({ ...upload, beside: true });
  }

  /** Send an upload, and act on the answer. */
  async #settle(upload) {
    const { file, beside } = upload;
    const cube = await this.#send(upload).catch((problem) => void (upload.problem = problem));
    if (beside && cube && !cube.wavelengths) {
      upload.problem = NO_SPECTRA;
      await remove(`cubes/${cube.id}`);
    } else if (cube) {
      // A product's texts are its metadata.
      if (file.members && !cube.table && !cube.sensor && !upload.replaces) await this.#addSpectra(file, file.members);
      upload.cube = cubes.keep(cube).id;
      reporting(this.onCube)(cube, upload.replaces);
    } else if (file.members && upload.problem.field === "variable") {
      await this.#addSpectra(file, this.#separate(upload));
    } else if (beside && upload.problem.code === "no_cube") this.#dismiss(upload);
  }

  #dismiss(upload) {
    this.#uploads = this.#uploads.filter((other) => other !== upload);
    this.#listRefused();
  }

  #start(anew) {
    this.#listRefused();
    if (!this.busy) return;
    this.onStart(anew);
    this.#work();
  }

  #stop() {
    const waiting = this.#waiting;
    this.#uploads = this.#uploads.filter((upload) => !waiting.includes(upload));
    this.#sending.abort();
  }

  #work = coalesced(async () => {
    const tried = [];
    for (let upload; (upload = this.#waiting[0]); this.#listRefused()) {
      tried.push(upload);
      await reporting(() => this.#settle(upload))();
    }
    this.#zone.hideProgress();
    this.onEnd();
    const mendable = tried.length === 1 && this.#takes(tried[0].problem?.field);
    if (mendable && this.#zone.inUse) this.#ask(tried[0]);
  });

  #send({ file, header, mask, typed }) {
    const form = new FormData();
    const left = this.#waiting.length - 1;
    for (const [name, part] of Object.entries({ file, header, mask })) if (part) form.append(name, part);
    const onProgress = (share) => this.#zone.showProgress(file, share, left);
    onProgress(0);
    const { signal } = (this.#sending = new AbortController());
    return send("cubes", { ...typed, filename: file.name }, header || mask ? form : file, { onProgress, signal });
  }

  #listRefused() {
    const refused = this.#uploads.filter(({ problem }) => problem);
    this.#zone.showRefused(refused, (upload) => this.#actionsFor(upload));
  }

  #actionsFor(upload) {
    const { file, problem } = upload;
    const tooLarge = problem.status === 413 || !problem.status;
    const separate = () => {
      this.#separate(upload);
      this.#start(false);
    };
    return [
      !isHeader(file) && rowButton("How to read", file.name, () => this.#ask(upload)),
      file.members && tooLarge && button("Send each file by itself", separate, { class: "quiet" }),
      rowButton("Dismiss", file.name, () => this.#dismiss(upload)),
    ];
  }
}
