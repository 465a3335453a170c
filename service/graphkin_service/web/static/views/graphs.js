// What a collection holds, and deleting it or a part of it.

import { call, get, listAll, pathOf, withQuery } from "../api.js";
import { counted, html, row } from "../dom.js";
import { cards, stored } from "../parts/cards.js";
import { confirmLoss } from "../parts/dialogs.js";
import { filterField } from "../parts/filter-editor.js";
import { form } from "../parts/form.js";
import { actionButton, announceSuccess } from "../parts/messages.js";
import { panel } from "../parts/panel.js";
import { downloadButton, heading, PAGE_SIZE, pager } from "../parts/results.js";
import { graphSheet } from "../parts/stored-graph.js";
import { change, go } from "../state.js";

export function graphsView({ collection }) {
  return [
    form({ class: "only-filter" }, row(filterField(collection.name), html("button", {}, "Apply"))),
    panel(["filter", "cursor"], result, { class: "result", reveals: true }),
    graphSheet(),
  ];
}

async function result({ collection, filter, cursor }, signal) {
  const path = pathOf("collections", collection, "graphs");
  const { graphs, count, next_cursor } = await get(
    path,
    { filter, cursor, limit: PAGE_SIZE },
    signal,
  );
  const all = async () =>
    (await listAll(path, { filter })).map(({ id, target, metadata }) => ({ id, target, metadata }));
  const danger = { class: "danger" };
  return [
    heading(
      `${counted(count, "graph")} ${filter ? "selected" : `in ${collection}`}`,
      "",
      count && downloadButton(collection, all),
      filter
        ? count &&
            actionButton("Delete these graphs…", () => deleteSome(collection, filter), danger)
        : actionButton("Delete the collection…", () => deleteAll(collection, count), danger),
    ),
    await cards(
      graphs.map((graph) => stored(collection, graph)),
      signal,
    ),
    pager(next_cursor),
  ];
}

async function deleteSome(collection, filter) {
  const path = pathOf("collections", collection, "graphs");
  const { count } = await get(path, { filter, limit: 0 });
  const details = `All that pass the filter will be removed from ${collection}.`;
  if (!(await confirmLoss(`Delete ${counted(count, "graph")}?`, details, "Delete"))) return;
  const { deleted } = await call("DELETE", withQuery(path, { filter, at_most: count }));
  change({ filter: "", cursor: "" }, { refresh: ["view"] });
  announceSuccess(`Deleted ${counted(deleted, "graph")}.`);
}

async function deleteAll(collection, count) {
  const details = `Its ${counted(count, "graph")} will be gone. Models that were fitted on it stay.`;
  if (!(await confirmLoss(`Delete the collection ${collection}?`, details, "Delete"))) return;
  await call("DELETE", pathOf("collections", collection));
  go({ view: "graphs" }, { replace: true });
  announceSuccess(`Deleted the collection ${collection}.`);
}
