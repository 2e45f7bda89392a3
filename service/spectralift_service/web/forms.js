// Fields made from the JSON schemas of the service's parameter models. What is typed in them is kept by the caller.

import { fill, fillSelect, hint, make } from "./dom.js";
import { optionName } from "./words.js";

let fieldsMade = 0;

const variants = (schema) =>
  (schema.anyOf ? schema.anyOf.flatMap(variants) : [schema]).filter(({ type }) => type !== "null");

/** A model's fields. `typed` maps names to text, and `onEdit` gets the next such map. */
export class Fields {
  #typed = {};

  constructor(schema, onEdit) {
    this.schema = schema;
    this.controls = Object.entries(schema.properties).map(([name, property]) => control(name, property));
    this.node = make(
      "fieldset",
      {},
      this.controls.map((input) => row(input, schema.properties[input.dataset.field])),
    );
    this.node.addEventListener("input", ({ target }) => {
      const typed = Object.entries({ ...this.#typed, [target.dataset.field]: target.value });
      this.#typed = Object.fromEntries(typed.filter(([, text]) => text));
      onEdit(this.#typed);
    });
  }

  show(typed) {
    this.#typed = typed;
    for (const input of this.controls) setValue(input, typed[input.dataset.field] ?? "");
  }

  /** The values that a request takes. */
  parse(typed) {
    const given = Object.entries(this.schema.properties).filter(([name]) => String(typed[name] ?? "").trim());
    return Object.fromEntries(
      given.map(([name, schema]) => [name, parse(String(typed[name]).trim(), variants(schema))]),
    );
  }
}

/** A choice of method, above the folded-away parameters of the chosen one. They edit a view's `method` and `params`. */
export function methodForm(container, schemas, state) {
  const forms = new Map(
    Object.entries(schemas).map(([name, schema]) => [name, new Fields(schema, (params) => state.edit({ params }))]),
  );
  const select = make("select", {
    "data-field": "method",
    required: true,
    oninput: () => state.edit({ method: select.value, params: {} }),
  });
  const summary = make("summary");
  const details = make("details", {}, summary);
  details.addEventListener("invalid", () => (details.open = true), true);
  const purpose = hint();
  container.append(make("label", {}, "Method", select), purpose, details);
  return {
    show({ method, params }) {
      fillSelect(
        select,
        [...forms.keys()].map((name) => [name, name]),
        method,
      );
      const fields = forms.get(method);
      const names = Object.keys(params).map(optionName).join(", ");
      fill(purpose, schemas[method]?.description?.replaceAll("`", ""));
      summary.textContent = names ? `Parameters (set: ${names})` : "Parameters";
      if (details.lastChild !== fields?.node) fill(details, summary, fields?.node);
      fields?.show(params);
    },
    params: ({ method, params }) => forms.get(method).parse(params),
  };
}

/** Give a control a value, without moving the caret of one that has it already. */
export function setValue(input, value) {
  const property = input.type === "checkbox" ? "checked" : "value";
  if (input[property] !== value) input[property] = value;
}

/** Show only those parts of a form whose `data-kinds` list a kind. */
export function showKind(form, kind) {
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = part.disabled = !part.dataset.kinds.split(" ").includes(kind);
  }
}

function row(input, { description }) {
  const help = Object.assign(hint(description?.replaceAll("`", "")), { id: `help-${++fieldsMade}` });
  input.setAttribute("aria-describedby", help.id);
  return make("div", {}, make("label", {}, optionName(input.dataset.field), input), help);
}

function control(name, schema) {
  const forms = variants(schema);
  const only = forms.length === 1 ? forms[0] : {};
  const choices = only.type === "boolean" ? [true, false] : only.enum;
  if (choices) {
    const options = choices.map((choice) => make("option", {}, String(choice)));
    return make("select", { "data-field": name }, make("option", { value: "" }, "default"), options);
  }
  const numeric = { integer: 1, number: "any" }[only.type];
  const limits = numeric && { type: "number", step: numeric, min: only.minimum, max: only.maximum };
  return make("input", {
    "data-field": name,
    placeholder: schema.default ?? "default",
    autocomplete: "off",
    ...limits,
  });
}

/** Anything that is not plainly a number stays text, for the service to accept or explain. */
function parse(text, forms) {
  const takes = (...types) => forms.some(({ type }) => types.includes(type));
  const number = (word) => (word && Number.isFinite(Number(word)) ? Number(word) : word);
  if (takes("array") && takes("number") && text.includes(",")) return text.split(",").map((w) => number(w.trim()));
  if (takes("boolean") && ["true", "false"].includes(text)) return text === "true";
  return takes("number", "integer") ? number(text) : text;
}
