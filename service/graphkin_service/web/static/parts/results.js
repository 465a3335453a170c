// The pieces that results are made of: headings, pages, tables and bars.

import { saveCsv } from "../csv.js";
import { brief, button, html, note, row } from "../dom.js";
import { change, state } from "../state.js";
import { actionButton } from "./messages.js";
import { panel } from "./panel.js";

export const PAGE_SIZE = 24;

export const heading = (title, remark, ...buttons) =>
  html(
    "div",
    { class: "result-heading" },
    html("div", { role: "status" }, html("h2", {}, title), remark && note(remark)),
    row(buttons),
  );

export const emptyResult = (...children) => html("div", { class: "empty" }, children);

/** `records()` gives all of the result, not only the page that is shown. */
export const downloadButton = (name, records) =>
  actionButton("Download CSV", async () => saveCsv(name, await records()));

/** `next` is the value that `key` has on the next page, if there is one. */
export function pager(next, key = "cursor") {
  const turn = (text, value) => button(text, () => change({ [key]: value }));
  const buttons = [state()[key] && turn("First page", ""), next && turn("Next page", next)];
  return buttons.some(Boolean) && html("div", { class: "row pager" }, buttons);
}

/** Shows `items` a page at a time, through `show(someItems, signal)`. */
export const paged = (items, show, key = "cursor") =>
  panel(
    [key],
    async (now, signal) => {
      const start = Number(now[key]) || 0;
      const end = start + PAGE_SIZE;
      return [
        await show(items.slice(start, end), signal),
        pager(end < items.length && String(end), key),
      ];
    },
    { reveals: true },
  );

export function table(columns, rows) {
  const cell = (value) => html("td", {}, brief(value));
  return html(
    "div",
    { class: "table", tabindex: 0 },
    html(
      "table",
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          columns.map((name) => html("th", { scope: "col" }, name)),
        ),
      ),
      html(
        "tbody",
        {},
        rows.map((values) => html("tr", {}, values.map(cell))),
      ),
    ),
  );
}

/** A row with a name, a bar and a number; a button if `attributes` listens for clicks. */
export function bar({ name, remark, fraction, value }, attributes = {}) {
  return html(
    attributes.click ? "button" : "div",
    { class: "bar", ...attributes },
    html("span", {}, name, " ", remark && html("small", {}, remark)),
    html(
      "span",
      fraction == null ? {} : { class: "track", "--filled": `${100 * Math.max(0, fraction)}%` },
    ),
    html("span", { class: "value" }, value?.toFixed(3)),
  );
}
