// How far each derived value can be trusted, from the `derived` of a job's report.

import { make, table } from "./dom.js";
import { capital, figure } from "./words.js";

const badge = (verdict) => verdict && make("b", { class: "verdict", "data-verdict": verdict }, capital(verdict));

/** One value's verdict and its reason. */
export const verdictLine = ({ verdict, summary }) => [badge(verdict), " ", summary];

/** A row for each value and a column for each place, which is {heading, values, errors}. */
export function valuesTable(derived, places) {
  const cell = (value, error) =>
    value === null ? "No data" : `${figure(value, 4)}${error == null ? "" : ` ± ${figure(error, 2)}`}`;
  return table(
    ["Value", ...places.map(({ heading }) => heading), "Over the scene"],
    derived.map(({ name, verdict }, band) => [
      name,
      ...places.map(({ values, errors }) => cell(values[band], errors?.[band])),
      badge(verdict),
    ]),
  );
}
