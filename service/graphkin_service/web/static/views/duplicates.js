// Pairs of stored graphs that are identical, or nearly so.

import { get, listAll, pathOf, post } from "../api.js";
import { brief, counted, html, row, textOf } from "../dom.js";
import { card, thumbnails } from "../parts/cards.js";
import { comparison } from "../parts/comparison.js";
import { sheet } from "../parts/dialogs.js";
import { filterField, filterOf } from "../parts/filter-editor.js";
import { menuField, similarityField, submitButton } from "../parts/form.js";
import { jobView } from "../parts/jobs.js";
import { warningBoxes } from "../parts/messages.js";
import { aboutMethod, methodChoice, methodField } from "../parts/method-menu.js";
import { panel } from "../parts/panel.js";
import { downloadButton, heading, pager } from "../parts/results.js";
import { deleteButton } from "../parts/stored-graph.js";
import { state } from "../state.js";

const PAIRS_PER_PAGE = 12;
const KINDS = [
  ["", "Very similar graphs"],
  ["true", "Identical graphs only"],
];

export function duplicatesView(service) {
  const ofSimilar = html(
    "div",
    { class: "row of-similar" },
    methodField(service),
    similarityField("0.8"),
  );
  return jobView({
    fields: row(
      menuField("Look for", "identical", KINDS),
      ofSimilar,
      filterField(service.collection.name),
      submitButton("Find duplicates"),
    ),
    start,
    finished,
    idle: "Compares every graph of the collection with every other, and lists the closest pairs.",
  });
}

function start(now) {
  const wanted = now.identical
    ? { identical: true }
    : { ...methodChoice(now.method), min_similarity: Number(now.min_similarity) };
  return post(pathOf("collections", now.collection, "duplicates"), {
    ...wanted,
    filter: filterOf(now),
  });
}

function finished({ id, result }) {
  const { collection, pairs, graphs, min_similarity, warnings } = result;
  const path = pathOf("collections", collection, "duplicates", id, "pairs");
  const isSimilar = min_similarity !== null;
  // The form may have been changed since, and only a model cannot be told from the result.
  const method = result.model_version ? state().method : isSimilar && JSON.stringify(result.method);
  return [
    heading(
      pairs ? `${counted(graphs, "graph")} in ${counted(pairs, "pair")}` : "No duplicates",
      isSimilar
        ? `Similarity of at least ${min_similarity}. ${aboutMethod(method, result)}`
        : "Identical graphs only.",
      pairs && downloadButton(`${collection}-duplicates`, () => listAll(path)),
    ),
    warningBoxes(warnings),
    panel(["cursor"], ({ cursor }, signal) => pageOfPairs(collection, path, cursor, signal), {
      reveals: true,
    }),
    sheet(async (now, signal) => {
      const ids = [now.open, now.with];
      return [
        await comparison(
          ids.map((id) => ({ collection, id })),
          method,
          signal,
        ),
        row(ids.map((id) => deleteButton(collection, id))),
      ];
    }),
  ];
}

async function pageOfPairs(collection, path, cursor, signal) {
  const { pairs, next_cursor } = await get(path, { cursor, limit: PAIRS_PER_PAGE }, signal);
  const members = pairs.flatMap(({ a, b }) => [a, b]).map((id) => ({ graph: { collection, id } }));
  const pictures = await thumbnails(members, signal);
  const pairCard = ({ a, b, similarity, identical }, at) =>
    card(html("span", { class: "both" }, pictures.slice(2 * at, 2 * at + 2)), {
      title: `${brief(a, 40)} · ${brief(b, 40)}`,
      score: identical ? "identical" : similarity.toFixed(3),
      opens: { open: textOf(a), with: textOf(b) },
    });
  return [html("ol", { class: "cards wide" }, pairs.map(pairCard)), pager(next_cursor)];
}
