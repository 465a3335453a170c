// One stored graph in full, and what can be done with it.

import { call, get, pathOf } from "../api.js";
import { brief, counted, html, note, row, textOf } from "../dom.js";
import { graphFigure } from "../drawing/figures.js";
import { linkTo } from "../navigation.js";
import { change } from "../state.js";
import { drawingsOf } from "./cards.js";
import { confirmLoss, sheet } from "./dialogs.js";
import { actionButton, announceSuccess } from "./messages.js";

const graphPath = (collection, id) => pathOf("collections", collection, "graphs", textOf(id));

export const factsOf = ({ formula, num_nodes, num_edges, directed }) =>
  formula
    ? `${counted(num_nodes, "atom")}, ${counted(num_edges, "bond")}`
    : `${counted(num_nodes, "node")}, ${counted(num_edges, directed ? "directed edge" : "edge")}`;

/** `marked` are the numbers of nodes to pick out. */
export async function storedGraph(collection, id, signal, marked) {
  const [[drawing], { target, metadata }] = await Promise.all([
    drawingsOf([{ collection, id }], signal),
    get(graphPath(collection, id), {}, signal),
  ]);
  const values = [["target", target], ...Object.entries(metadata ?? {})]
    .filter(([, value]) => value != null)
    .map(([key, value]) => [html("dt", {}, key), html("dd", {}, brief(value, 400))]);
  return html(
    "div",
    { class: "stored-graph" },
    html("h2", {}, brief(id)),
    note(factsOf(drawing)),
    graphFigure(drawing, { marked }),
    html("dl", {}, values),
    row(searchLink(id), deleteButton(collection, id)),
  );
}

export const graphSheet = (markedIn) =>
  sheet(({ collection, open }, signal) => storedGraph(collection, open, signal, markedIn?.(open)));

export function searchLink(id) {
  const href = linkTo("search", { query_id: textOf(id), cursor: "" });
  return html("a", { class: "button", href }, "Find similar graphs");
}

export function deleteButton(collection, id) {
  async function remove() {
    const details = `It will be removed from ${collection}.`;
    if (!(await confirmLoss(`Delete ${brief(id)}?`, details, "Delete"))) return;
    await call("DELETE", graphPath(collection, id));
    change({ open: "", with: "" }, { replace: true, refresh: ["view"] });
    announceSuccess(`Deleted ${brief(id)}.`);
  }
  return actionButton(`Delete ${brief(id, 24)}…`, remove, { class: "danger" });
}
