// Building elements and showing errors. Text only ever enters the page as text nodes.

export const $ = (selector) => document.querySelector(selector);

const SVG_TAGS = new Set(["svg", "path", "line", "text"]);

/** An element. Attributes named `on…` are actions, and those that are false or null are left out. */
export function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), reporting(value));
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export function showProblem(message) {
  $("#problem").hidden = !message;
  $("#problem p").textContent = message ?? "";
}

/** Wrap an action so that its failure is shown to the user. */
export const reporting = (action) => async (...args) => {
  try {
    await action(...args);
  } catch (error) {
    if (error.name !== "AbortError") showProblem(error.message);
  }
};

/** Run an action on an element's event, ignoring repeats until it ends. The element keeps the focus. */
export function onAction(element, type, action, { repeatable = false } = {}) {
  element.addEventListener(type, async (event) => {
    event.preventDefault();
    if (element.ariaDisabled === "true") return;
    showProblem(null);
    if (!repeatable) element.ariaDisabled = "true";
    await reporting(action)(event);
    element.ariaDisabled = null;
  });
}

/** Wrap a load so that one runs at a time, and calls made meanwhile collapse into a single next one. */
export function coalesced(load) {
  let running = false, again = false;
  return reporting(async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await load();
      }
    } finally {
      running = false;
    }
  });
}

/** Replace a select's options with [value, label] entries, keeping its choice if that is still there. */
export function fillSelect(select, entries, chosen = select.value) {
  select.replaceChildren(...entries.map(([value, label]) => make("option", { value }, label)));
  if (entries.some(([value]) => value === chosen)) select.value = chosen;
}

/** The rows of a <dl>, without the facts that have no value. */
export const facts = (entries) =>
  Object.entries(entries)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);

export const table = (headings, rows) =>
  make("div", { class: "scroll" }, make("table", {},
    make("thead", {}, make("tr", {}, headings.map((heading) => make("th", { scope: "col" }, heading)))),
    make("tbody", {}, rows.map((cells) => make("tr", {}, cells.map((cell) => make("td", {}, cell))))),
  ));
