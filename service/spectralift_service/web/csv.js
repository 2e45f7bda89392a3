// CSV as the library's `csv_line` writes it: no text is a formula, whichever separator a spreadsheet splits it at.

import { figure } from "./words.js";

/** Quotes protect a cell only from the separator that the file was written with. */
const BEFORE_FORMULA = /(?<![^,;|])(?=['" ]*[-=+@－＝＋＠])/g;

/** `columns` are [heading, values], of which those with no values are left out. */
export function csvOf(columns) {
  const kept = columns.filter(([, values]) => values).map(([heading, values]) => [heading, ...values]);
  const lines = kept[0].map((_, row) => `${kept.map((column) => cell(column[row]))}\r\n`);
  return new Blob(lines, { type: "text/csv" });
}

function cell(value) {
  if (typeof value !== "string") return value == null ? "" : figure(value, 8);
  const text = value
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(BEFORE_FORMULA, "'");
  return /[,;|"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
