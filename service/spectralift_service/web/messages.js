// The service writes its messages for programmers. These are the same messages for someone who uses the page.

import { capital, counted, optionName } from "./words.js";

/** The validator's phrases, and advice about requests, each with what the page says in its place. */
const PHRASES = [
  [/^Input should be a valid integer.*/, "enter a whole number"],
  [/^(Input should be a (valid|finite) number|Value error, could not convert).*/, "enter a number"],
  [/^Input should be greater than or equal to (.*)/, "enter $1 or more"],
  [/^Input should be less than or equal to (.*)/, "enter $1 or less"],
  [/^Input should be greater than /, "enter more than "],
  [/^Input should be less than /, "enter less than "],
  [/^Input should be ('.*)/, (_, choices) => `choose ${choices.replaceAll("'", "")}`],
  [/^\w+ should have (at \w+) (\d+) items?.*/, (_, limit, count) => `enter ${limit} ${counted(+count, "value")}`],
  [/^\w+ should have /, "enter "],
  [/^String should match pattern.*/, "this has a character that cannot be used"],
  [/^Input should be .*/, "this is not the kind of value that it takes"],
  [/^Field required/, "fill this in"],
  [/^Value error, /, ""],
  [/ in params\b/, " under Parameters"],
  [/ The routes are listed at \/docs\./, ""],
];
const BY_CODE = { empty_file: "The file is empty." };

const plainly = (text) => PHRASES.reduce((said, phrase) => said.replace(...phrase), text);

/** A sentence of the service's, with its options named as the page's controls are. */
export function withLabels(text) {
  const quoted = (value) => (/^[a-z]/.test(value) ? `“${value}”` : value);
  return text
    .replace(/`?\b([a-z_]{4,})=([-\w]+)`?/g, (_, name, value) => `“${optionName(name)}” set to ${quoted(value)}`)
    .replace(/`([a-z_]+)`/g, (_, name) => `“${optionName(name)}”`)
    .replaceAll("`", "");
}

/** A refusal's `detail`. */
export function forPeople(detail, code) {
  if (Object.hasOwn(BY_CODE, code)) return BY_CODE[code];
  if (code !== "invalid_parameter") return withLabels(plainly(detail));
  // One wrong value fails each form that its field could take, so a field has one fault: that of a value, or its first.
  const faults = [...Map.groupBy(detail.split(/; (?=[a-z_]+(?:\.[^:;]*)?: )/).map(fault), ({ name }) => name).values()];
  return faults.map((all) => (all.find(({ index }) => index) ?? all[0]).words).join(" ");
}

/** A field's path without places and types: `sensor.centres.1` is `sensor.centres`, and `scale.float` is `scale`. */
export const optionPath = (path) => path?.match(/^[a-z_]+(?:\.(?!(?:float|int|str)\b)[a-z_]+(?![-[\w]))*/)?.[0];

/** `text` is as in `sensor.centres.1: Input should be…`. */
function fault(text) {
  const [, path = "", message] = text.match(/^(?:([a-z_]+(?:\.[^:]*)?): )?(.*)/s);
  const name = optionPath(path)?.split(".").at(-1);
  const index = path.match(/\.(\d+)$/)?.[1];
  const place = name ? `${optionName(name)}${index ? `, value ${Number(index) + 1}` : ""}: ` : "";
  return { name, index, words: capital(`${place}${withLabels(plainly(message))}`).replace(/\.?$/, ".") };
}
