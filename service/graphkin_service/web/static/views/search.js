// The stored graphs that are nearest to one graph.

import { bodyWith, get, post } from "../api.js";
import { chosenCollection, graphsPath } from "../collections.js";
import { brief, byId, html, onSubmit, textOf } from "../dom.js";
import { GraphCard } from "../graph-card.js";
import { chosenMethod, listMethods } from "../methods.js";
import { byLabel, picture } from "../picture.js";
import { tasksShownIn } from "../status.js";
import { compareGraphs } from "./compare.js";

const NEIGHBOURS = 12;
const SUGGESTED_IDS = 100;
const THUMBNAIL_NODES = 60;

const run = tasksShownIn("search-status");
const [idInput, methods, list] = [byId("query-id"), byId("search-method"), byId("neighbours")];
const query = new GraphCard(byId("query"), "Query", () => {
  idInput.value = "";
  run(search);
});
let queried; // the name of the collection that the query was chosen for

function useStored(id) {
  queried = chosenCollection().name;
  idInput.value = textOf(id);
  query.set({ collection: queried, id });
}

/** Open this view on a graph of the chosen collection. */
export function searchFrom(id) {
  useStored(id);
  location.hash = "search";
}

export function showSearch() {
  run(async (signal, warn) => {
    list.replaceChildren();
    query.clear();
    const { name } = chosenCollection();
    const { graphs } = await get(`${graphsPath(name)}?limit=${SUGGESTED_IDS}`, signal);
    if (!graphs.length) return warn([`${name} has no graphs.`]);
    byId("ids").replaceChildren(...graphs.map(({ id }) => new Option(textOf(id))));
    if (queried !== name) useStored(graphs[Math.floor(graphs.length / 2)].id);
    await listMethods(methods, signal);
    await search(signal, warn);
  });
}

async function search(signal, warn) {
  list.replaceChildren();
  query.clear();
  const { name: collection } = chosenCollection();
  const text = await query.read();
  const graphs = `[${text}]`;
  const { fields } = query;
  const paint = byLabel();
  const [drawn] = (await post("layout", bodyWith({ graphs }, { fields }), signal)).drawings;
  query.show(drawn, picture(drawn, { width: 290, height: 220, paint }));

  const choice = chosenMethod(methods);
  const options = { collection, k: NEIGHBOURS, exclude_self: true, fields, ...choice };
  const {
    results: [hits],
    warnings,
  } = await post("search", bodyWith({ graphs }, options), signal);
  warn(hits.length ? warnings : [...warnings, "No other graph was found."]);
  const references = hits.map(({ id }) => ({ collection, id }));
  const { drawings } = await post(
    "layout",
    { graphs: references, max_nodes: THUMBNAIL_NODES },
    signal,
  );
  const item = (drawing, at) => {
    const click = () =>
      compareGraphs([text, JSON.stringify(references[at])], choice.method, fields);
    const score = html("b", {}, hits[at].similarity.toFixed(3));
    const button = html(
      "button",
      { click, title: "See why they match" },
      html("b", { class: "one-line" }, brief(drawing.id)),
      picture(drawing, { width: 250, height: 150, paint }),
      html(
        "span",
        { class: "caption" },
        html("span", { class: "note" }, brief(drawing.target, 16)),
        score,
      ),
    );
    return html("li", {}, button);
  };
  list.replaceChildren(...drawings.map(item));
}

methods.addEventListener("change", () => run(search));
onSubmit(byId("search-form"), () => {
  useStored(idInput.value);
  run(search);
});
