// The one state of each view. Controls only change it; the form, the address and the request follow from it.

import { get } from "./api.js";
import { $, reporting } from "./dom.js";

const kindOf = (value) => Object.prototype.toString.call(value);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * The address is `#view?field=value&…`, and `#view/field/value` gives one field too.
 * While a form is as it was submitted, its address is just `#view/job/ID`, since the job holds the rest.
 */
export class ViewState {
  #draw = () => {};
  #turn = 0;

  /**
   * `fromJob` gives the fields that a job's record stands for. `kept` gives those that stay as they are when a link
   * opens some field, such as "pair". Those in `unaddressed` are too long for an address, so the browser's history holds them.
   */
  constructor(name, defaults, { fromJob, kept = () => ({}), unaddressed = [] } = {}) {
    Object.assign(this, { name, defaults, fromJob, kept, unaddressed });
    this.node = $(`#${name}-view`);
    this.link = $(`nav [href="#${name}"]`);
    this.value = { ...defaults, ...JSON.parse(sessionStorage.getItem(name)) };
    this.link.href = this.address();
  }

  /** Name the function that shows the state. */
  onChange(draw) {
    this.#draw = reporting(draw);
  }

  /** The address of this state, or of the state with some changes. */
  address(changes = {}) {
    const { job, ...fields } = { ...this.value, ...changes };
    const given =
      job && !fields.edited
        ? []
        : Object.entries(fields)
            .map(([name, value]) => [name, asText(value)])
            .filter(([name, text]) => text !== asText(this.defaults[name]) && !this.unaddressed.includes(name));
    return `#${this.name}${job ? `/job/${job}` : ""}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
  }

  /** Change some fields. With `step`, the browser's Back button undoes the change. */
  update(changes = {}, { step = false } = {}) {
    this.value = { ...this.value, ...changes };
    const address = (this.link.href = this.address());
    const moved = address !== location.hash;
    if (!this.node.hidden && (moved || !history.state || this.unaddressed.some((name) => name in changes))) {
      const entry = { owner: sessionStorage.getItem("owner"), fields: this.#unaddressedFields() };
      history[step && moved ? "pushState" : "replaceState"](entry, "", address);
    }
    sessionStorage.setItem(this.name, JSON.stringify(this.value));
    this.#draw(this.value);
  }

  /** A change that the user made to the form, which then no longer stands for its job. */
  edit(changes, options) {
    this.update({ ...changes, edited: Boolean(changes.job ?? this.value.job) }, options);
  }

  /** Make the named controls of a form change the fields of those names. */
  bind(form, names, change = (changes) => this.edit(changes)) {
    for (const name of names) {
      const control = form.elements[name];
      control.addEventListener("input", () =>
        change({ [name]: control.type === "checkbox" ? control.checked : control.value }),
      );
    }
  }

  /** Take the state that an address names. */
  async open(address) {
    const turn = ++this.#turn;
    // Only a place that the user comes back to has an entry. Another owner's is not shown.
    const remembered = history.state?.owner === sessionStorage.getItem("owner") ? history.state.fields : null;
    if (address === this.address()) return this.update({ ...remembered });
    const [path, query] = address.split("?");
    const [, field, id] = path.split("/");
    const given = {
      ...(!remembered && !query && this.kept(this.value, field)),
      ...this.#parse([...new URLSearchParams(query), ...(id ? [[field, id]] : [])]),
    };
    let fields = { ...given, job: "" };
    this.node.inert = true;
    try {
      const submitted = given.job && !given.edited && this.fromJob(await get(`jobs/${encodeURIComponent(given.job)}`));
      fields = { ...submitted, ...given };
    } finally {
      if (turn === this.#turn) {
        this.node.inert = false;
        this.update({ ...this.defaults, ...this.#unaddressedFields(), ...fields, ...remembered });
      }
    }
  }

  #unaddressedFields() {
    return Object.fromEntries(this.unaddressed.map((name) => [name, this.value[name]]));
  }

  #parse(entries) {
    return Object.fromEntries(
      entries
        .filter(([name]) => Object.hasOwn(this.defaults, name))
        .map(([name, text]) => {
          const fallback = this.defaults[name];
          try {
            const parsed = typeof fallback === "string" ? text : JSON.parse(text);
            return [name, kindOf(parsed) === kindOf(fallback) ? parsed : fallback];
          } catch {
            return [name, fallback];
          }
        }),
    );
  }
}
