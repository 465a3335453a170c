// Saving a result as CSV.

import { html, textOf } from "./dom.js";

// A spreadsheet would run such text as a formula, unless an apostrophe comes first.
const FORMULA = /^([\t\r]|\s*[=+\-@])/;
const BYTE_ORDER_MARK = "\ufeff"; // without which Excel misreads UTF-8

function cell(value) {
  if (value == null || typeof value === "number") return value;
  const text = textOf(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** A record's `metadata` gives further columns, which never hide its own. */
export function saveCsv(name, records) {
  const keysIn = (objects) => [...new Set(objects.flatMap(Object.keys))];
  const own = keysIn(records).filter((key) => key !== "metadata");
  const metadata = records.map((record) => record.metadata ?? {});
  const extra = keysIn(metadata);
  const lines = [
    [...own, ...extra.map((key) => (own.includes(key) ? `metadata.${key}` : key))],
    ...records.map((record, at) => [
      ...own.map((key) => record[key]),
      ...extra.map((key) => (Object.hasOwn(metadata[at], key) ? metadata[at][key] : null)),
    ]),
  ].map((values) => `${values.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
  html("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
