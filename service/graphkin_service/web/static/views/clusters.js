// A collection in groups of similar graphs.

import { get, listAll, pathOf, post } from "../api.js";
import { brief, button, counted, html, row } from "../dom.js";
import { linkTo } from "../navigation.js";
import { cards, stored } from "../parts/cards.js";
import { confirmLoss } from "../parts/dialogs.js";
import { filterField, filterOf, keysIn } from "../parts/filter-editor.js";
import { similarityField, submitButton, textField } from "../parts/form.js";
import { jobView } from "../parts/jobs.js";
import { warningBoxes } from "../parts/messages.js";
import { methodChoice, methodField } from "../parts/method-menu.js";
import { panel } from "../parts/panel.js";
import { downloadButton, heading, paged, pager } from "../parts/results.js";
import { graphSheet } from "../parts/stored-graph.js";
import { change, state } from "../state.js";
import { methodTitle } from "../words/methods.js";

const CLUSTERS_PER_PAGE = 8;
const MEMBERS_SHOWN = 6;

export function clustersView(service) {
  const saveAs = textField("Save as", "write_to", { placeholder: "a new column" });
  return jobView({
    fields: row(
      methodField(service),
      similarityField("0.5"),
      saveAs,
      filterField(service.collection.name),
      submitButton("Find clusters"),
    ),
    start,
    finished,
    idle:
      "Groups the graphs around typical ones. A lower similarity gives fewer, larger clusters. " +
      "Saved as a column, the clusters can colour the map and be used in filters.",
  });
}

async function start(now) {
  const { collection, method, min_similarity, write_to } = now;
  const request = {
    ...methodChoice(method),
    filter: filterOf(now),
    min_similarity: Number(min_similarity),
    write_to,
  };
  const isTaken = write_to && (await keysIn(collection)).some(({ key }) => key === write_to);
  const details = "Its present values will be lost.";
  if (isTaken && !(await confirmLoss(`Replace the column ${write_to}?`, details, "Replace")))
    return;
  return post(pathOf("collections", collection, "clusters"), request);
}

function finished({ id, result }) {
  const { collection, clusters, singletons, graphs, min_similarity, method, warnings } = result;
  const path = pathOf("collections", collection, "clusters", id, "clusters");
  const records = async () =>
    (await listAll(path)).flatMap(({ cluster, representative, ids, similarities }) =>
      ids.map((id, at) => ({ id, cluster, representative, similarity: similarities[at] })),
    );
  const colour = state().write_to;
  return [
    heading(
      `${counted(clusters, "cluster")} of ${counted(graphs, "graph")}`,
      `Each graph scores at least ${min_similarity} with the first of its cluster, under ` +
        `“${methodTitle(method.name)}”.${singletons ? ` Of the clusters, ${singletons.toLocaleString("en")} hold one graph.` : ""}`,
      colour &&
        html("a", { class: "button", href: linkTo("map", { colour }) }, "See them on the map"),
      downloadButton(`${collection}-clusters`, records),
    ),
    warningBoxes(warnings),
    panel(["cursor", "cluster"], (now, signal) => pageOfClusters(path, now, signal), {
      reveals: true,
    }),
    graphSheet(),
  ];
}

async function pageOfClusters(path, { collection, cursor, cluster: chosen }, signal) {
  const { clusters, next_cursor } = await get(path, { cursor, limit: CLUSTERS_PER_PAGE }, signal);
  const members = ({ ids, similarities }) =>
    ids.map((id, at) => stored(collection, { id }, { score: at && similarities[at].toFixed(3) }));
  const section = ({ cluster, representative, size }, action, content) =>
    html(
      "section",
      { class: "cluster" },
      row(
        html(
          "h3",
          {},
          `Cluster ${cluster}: ${counted(size, "graph")} like ${brief(representative)}`,
        ),
        action,
      ),
      content,
    );
  const turn = (text, cluster) =>
    button(text, () => change({ cluster, from: "" }), { class: "quiet" });
  const one = clusters.find(({ cluster }) => String(cluster) === chosen);
  if (one)
    return section(one, turn("Back to all clusters", ""), paged(members(one), cards, "from"));
  const sections = clusters.map(async (each) =>
    section(
      each,
      each.size > MEMBERS_SHOWN && turn("Show all", String(each.cluster)),
      await cards(members(each).slice(0, MEMBERS_SHOWN), signal),
    ),
  );
  return [await Promise.all(sections), pager(next_cursor)];
}
