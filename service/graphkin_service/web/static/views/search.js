// The stored graphs that are most like a query, or like any of several.

import { post } from "../api.js";
import { brief, button, counted, html, rounded, row } from "../dom.js";
import { cards, stored, thumbnails } from "../parts/cards.js";
import { comparison } from "../parts/comparison.js";
import { sheet } from "../parts/dialogs.js";
import { filterField, filterOf } from "../parts/filter-editor.js";
import { countField, form, submitButton } from "../parts/form.js";
import { graphInput, someIds } from "../parts/graph-input.js";
import { warningBoxes } from "../parts/messages.js";
import { offerToFit } from "../parts/method-fitting.js";
import { aboutMethod, methodChoice, methodField } from "../parts/method-menu.js";
import { panel } from "../parts/panel.js";
import { downloadButton, emptyResult, heading, paged } from "../parts/results.js";
import { deleteButton, searchLink } from "../parts/stored-graph.js";
import { isGiven, keysOf, read, titleOf } from "../reading.js";
import { change } from "../state.js";

const HITS = "12";

export function searchView(service) {
  const collection = service.collection.name;
  const placeholder = "A SMILES, a list of edges, JSON… or drop a file. Several graphs work too.";
  return [
    form(
      {},
      graphInput("Query", "query", { collection, placeholder }),
      row(
        methodField(service),
        countField(HITS, 10_000),
        filterField(collection),
        submitButton("Search"),
      ),
    ),
    panel([...keysOf("query"), "method", "k", "filter"], result, {
      class: "result",
      reveals: true,
    }),
  ];
}

async function result(state, signal, show) {
  const { collection, method } = state;
  if (!isGiven(state, "query")) return invitation(collection, signal);
  const { graphs, warnings } = await read(state, "query", signal);
  const request = {
    ...{ collection, graphs, k: Number(state.k ?? HITS), filter: filterOf(state) },
    ...methodChoice(method),
    // A pasted graph is another graph, even if it has a stored one's id.
    exclude_self: Boolean(state.query_id),
    fuse: graphs.length > 1 ? "max" : undefined,
  };
  const answer = await post("search", request, signal).catch((error) => {
    if (error.code !== "not_fitted") throw error;
  });
  if (!answer) return offerToFit(state, signal, show);
  const [hits] = answer.results;
  const query =
    graphs.length > 1 ? `any of ${counted(graphs.length, "query graph")}` : titleOf(graphs[0]);
  const item = (hit) => stored(collection, hit, { score: scoreOf(hit) });
  return [
    html(
      "div",
      { class: "beside-query" },
      await thumbnails([{ graph: graphs[0] }], signal),
      heading(
        hits.length ? `Most like ${query || "the query"}` : "No graph was found",
        `${aboutMethod(method, answer)}${hits.length ? " Pick a graph to see why it is alike." : ""}`,
        hits.length && downloadButton(`${collection}-search`, () => hits),
      ),
    ),
    warningBoxes(warnings, answer.warnings),
    paged(hits, (some, signal) => cards(some.map(item), signal)),
    sheet(({ open }, signal) => explanation(graphs, { collection, id: open }, method, signal)),
  ];
}

const scoreOf = ({ similarity, distance, lower_bound }) =>
  lower_bound === undefined
    ? similarity.toFixed(3)
    : `distance ${lower_bound < distance ? "≤ " : ""}${rounded(distance)}`;

async function invitation(collection, signal) {
  const [id] = await someIds(collection, 1, signal);
  return emptyResult(
    html("p", {}, `Enter a graph to find those of ${collection} that are most like it.`),
    id && button(`Try it with ${brief(id, 40)}`, () => change({ query_id: id })),
  );
}

/** A hit beside the query that gave it its score. */
async function explanation(queries, hit, method, signal) {
  let [query] = queries;
  if (queries.length > 1) {
    const request = { graphs: queries, others: [hit], ...methodChoice(method) };
    const scores = (await post("similarity/matrix", request, signal)).matrix.flat();
    query = queries[scores.reduce((best, score, at) => (score > scores[best] ? at : best), 0)];
  }
  return [
    await comparison([query, hit], method, signal),
    row(searchLink(hit.id), deleteButton(hit.collection, hit.id)),
  ];
}
