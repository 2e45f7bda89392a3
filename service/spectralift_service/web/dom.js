// Building elements and running the user's actions. Text only ever enters the page as text nodes.

export const $ = (selector) => document.querySelector(selector);

const SVG_TAGS = new Set(["svg", "g", "path", "line", "rect", "circle", "polygon", "text"]);

const present = (children) => children.flat().filter((child) => child !== false && child !== "" && child != null);

/** An element. Attributes named `on…` are listeners, and those that are false or null are left out. */
export function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), reporting(value));
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

/** Replace an element's children, leaving out those that are false, null or empty. */
export function fill(node, ...children) {
  node.replaceChildren(...present(children));
  return node;
}

const drawnFrom = new WeakMap();

/** Fill an element only if `facts` differ from last time, so that redrawing a view keeps the focus and open menus. */
export function fillFrom(node, facts, children) {
  const text = JSON.stringify(facts);
  if (drawnFrom.get(node) !== text) fill(node, children());
  drawnFrom.set(node, text);
}

export function showProblem(message) {
  $("#problem").hidden = !message;
  $("#problem p").textContent = message ?? "";
}

/** Wrap an action so that its failure is shown to the user. */
export const reporting =
  (action) =>
  async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      if (error.name !== "AbortError") showProblem(error.message);
    }
  };

/** Run an action on an element's event. It clears the last problem, and ignores repeats until it ends. */
export function onAction(element, type, action, { repeatable = false } = {}) {
  element.addEventListener(type, async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    showProblem(null);
    if (!repeatable) element.ariaBusy = "true";
    await reporting(action)(event);
    element.ariaBusy = null;
  });
  return element;
}

export const button = (words, action, attributes = {}) =>
  onAction(make("button", { type: "button", ...attributes }, words), "click", action);

/** A small button in a row of a list. Screen readers also hear the row's name. */
export const rowButton = (words, name, action) =>
  button(words, action, { class: "quiet", "aria-label": `${words} ${name}` });

export const hint = (...words) => make("p", { class: "hint" }, ...words);

/** Wrap a load so that one runs at a time, and calls made meanwhile collapse into a single next one. */
export function coalesced(load) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await reporting(load)();
    }
    running = false;
  };
}

/** Give a select its [value, label] entries and its choice. An entry [label, entries] is a group. */
export function fillSelect(select, entries, chosen) {
  const option = ([first, second]) =>
    Array.isArray(second)
      ? second.length > 0 && make("optgroup", { label: first }, second.map(option))
      : make("option", { value: first }, second);
  fillFrom(select, entries, () => entries.map(option));
  select.value = chosen;
}

/** The rows of a <dl>, without the facts that have no value. */
export const facts = (entries) =>
  Object.entries(entries)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);

export const sentences = (all) =>
  all?.length > 0 &&
  make(
    "ul",
    {},
    all.map((one) => make("li", {}, one)),
  );

export const table = (headings, rows) =>
  make(
    "div",
    { class: "scroll" },
    make(
      "table",
      {},
      make(
        "thead",
        {},
        make(
          "tr",
          {},
          headings.map((heading) => make("th", { scope: "col" }, heading)),
        ),
      ),
      make(
        "tbody",
        {},
        rows.map((cells) =>
          make(
            "tr",
            {},
            cells.map((cell) => make("td", {}, cell)),
          ),
        ),
      ),
    ),
  );
