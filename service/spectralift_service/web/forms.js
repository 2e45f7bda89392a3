// Forms made from the JSON schemas of the service's parameter models.

import { make } from "./dom.js";
import { capital } from "./words.js";

let fieldsMade = 0;

const variants = (schema) => (schema.anyOf ? schema.anyOf.flatMap(variants) : [schema]);

/** Folded-away fields for a model. `values()` gives those that the user filled in. */
export function schemaForm(title, schema) {
  const fields = Object.entries(schema.properties).map(([name, property]) => field(name, property));
  const summary = make("summary", {}, title);
  const node = make("details", {}, summary, make("fieldset", {}, fields.map(({ row }) => row)));
  node.addEventListener("invalid", () => (node.open = true), true);
  const values = () => Object.fromEntries(fields.filter(({ input }) => input.value.trim()).map(({ entry }) => entry()));
  // What was set for one file must not apply to the next unseen.
  node.addEventListener("input", () => {
    const names = Object.keys(values()).join(", ").replaceAll("_", " ");
    summary.textContent = names ? `${title} (set: ${names})` : title;
  });
  return { node, values };
}

/** A choice of method, above the fields of the chosen one. `values()` gives `{method, params}`. */
export function methodForm(container, schemas) {
  const select = make("select", {}, Object.keys(schemas).map((name) => make("option", {}, name)));
  const forms = Object.fromEntries(Object.entries(schemas).map(([name, s]) => [name, schemaForm("Parameters", s)]));
  const slot = make("div");
  select.onchange = () => slot.replaceChildren(forms[select.value].node);
  select.onchange();
  container.append(make("label", {}, "Method", select), slot);
  return { values: () => ({ method: select.value, params: forms[select.value].values() }) };
}

function field(name, schema) {
  const forms = variants(schema).filter(({ type }) => type !== "null");
  const helpId = `help-${++fieldsMade}`;
  const input = control(forms, schema.default);
  input.setAttribute("aria-describedby", helpId);
  const row = make("div", {},
    make("label", {}, capital(name.replaceAll("_", " ")), input),
    make("p", { class: "hint", id: helpId }, schema.description?.replaceAll("`", "")),
  );
  return { row, input, entry: () => [name, parse(input.value.trim(), forms)] };
}

function control(forms, fallback) {
  const only = forms.length === 1 ? forms[0] : {};
  const choices = only.type === "boolean" ? [true, false] : only.enum;
  if (choices) {
    return make("select", {}, make("option", { value: "" }, "default"), choices.map((c) => make("option", {}, c)));
  }
  const numeric = { integer: 1, number: "any" }[only.type];
  const limits = numeric && { type: "number", step: numeric, min: only.minimum, max: only.maximum };
  return make("input", { placeholder: fallback ?? "default", autocomplete: "off", ...limits });
}

/** Anything that is not plainly a number stays text, for the service to accept or explain. */
function parse(text, forms) {
  const takes = (...types) => forms.some(({ type }) => types.includes(type));
  const number = (word) => (word && Number.isFinite(Number(word)) ? Number(word) : word);
  if (takes("array") && takes("number") && text.includes(",")) return text.split(",").map((w) => number(w.trim()));
  if (takes("boolean")) return text === "true";
  return takes("number", "integer") ? number(text) : text;
}
