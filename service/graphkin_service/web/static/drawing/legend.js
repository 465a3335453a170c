// A legend is a `title` and `entries`, each a text and a colour.

import { html, svg } from "../dom.js";
import { FONT, INK } from "./colours.js";

const ROWS_IN_HEIGHT = 22;

export function legendList({ title, entries }) {
  const items = entries.map(([text, colour]) => html("li", { "--colour": colour }, text));
  return html(
    "div",
    { class: "legend" },
    title && html("strong", {}, title),
    html("ul", {}, items),
  );
}

/** Download the picture, with its legend to the right, as a file that needs no style sheet. */
export function saveWithLegend(picture, legend, name) {
  const { x, y, width, height } = picture.viewBox.baseVal;
  const rows = legend ? [...(legend.title ? [[legend.title]] : []), ...legend.entries] : [];
  const line = height / Math.max(ROWS_IN_HEIGHT, rows.length + 1);
  const legendWidth = Math.max(0, ...rows.map(([text]) => (2 + 0.45 * text.length) * line));
  const copy = picture.cloneNode(true);
  copy.setAttribute("viewBox", [x, y, width + legendWidth, height].join(" "));
  const drawnRows = rows.map(([text, colour], at) =>
    svg(
      "g",
      { transform: `translate(${x + width} ${y + (at + 1) * line})` },
      colour && svg("circle", { cx: line / 2, r: line / 3, fill: colour }),
      svg("text", { x: colour ? 1.1 * line : 0, dy: "0.35em" }, text),
    ),
  );
  const look = { "font-family": FONT, "font-size": 0.7 * line, "text-anchor": "start", fill: INK };
  copy.append(svg("g", look, drawnRows));
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  const href = URL.createObjectURL(file);
  html("a", { href, download: `${name}.svg` }).click();
  URL.revokeObjectURL(href);
}
