// Two graphs side by side, with their score and the reasons for it.

import { bodyWith, post } from "../api.js";
import { bar, brief, byId, html } from "../dom.js";
import { EXAMPLES } from "../examples.js";
import { GraphCard } from "../graph-card.js";
import { matchedPictures } from "../matched-pictures.js";
import { tasksShownIn } from "../status.js";

const EXPLAINED = [
  "multiscale",
  "wl_attributed",
  "wl_oa",
  "wl",
  "wl_context",
  "vertex_histogram",
  "hgk_wl",
  "wwl",
  "wegl",
  "edit_distance",
  "common_subgraph",
];
const LINEAR_METHODS = {
  multiscale: "labels, structure and numbers",
  wl_attributed: "neighbourhoods and numbers",
  wl_oa: "best one-to-one matching",
  wl: "neighbourhood counts",
  vertex_histogram: "node labels alone",
};
const COSTLY_METHODS = { shortest_path: "distances between nodes", wwl: "optimal transport" };
const MOST_NODES_FOR_COSTLY = 2000;
const LIMITS = { max_substructures: 8, max_nodes: 20_000 };
const LISTED_PAIRS = 100;

const run = tasksShownIn("compare-status");
const [examples, methods] = [byId("example"), byId("compare-method")];
const cards = ["a", "b"].map(
  (side) =>
    new GraphCard(byId(`side-${side}`), `Graph ${side.toUpperCase()}`, () => {
      examples.value = "";
      showCompare();
    }),
);

/** Open this view on two graphs, or references to stored ones. */
export function compareGraphs(texts, method, fields) {
  cards.forEach((card, side) => {
    card.setText(texts[side]);
    card.fields = fields;
  });
  examples.value = "";
  if (EXPLAINED.includes(method)) methods.value = method;
  location.hash = "compare";
}

export function showCompare() {
  run(async (signal, warn) => {
    for (const id of ["score", "substructures", "scores", "pairs", "matching-note"])
      byId(id).replaceChildren();
    try {
      await compare(signal, warn);
    } catch (error) {
      if (!signal.aborted) cards.forEach((card) => card.clear());
      throw error;
    }
  });
}

async function compare(signal, warn) {
  const [a, b] = await Promise.all(cards.map((card) => card.read()));
  const fields = cards[0].fields ?? cards[1].fields;
  const answer = await post(
    "explain",
    bodyWith({ a, b }, { method: methods.value, fields, ...LIMITS }),
    signal,
  );
  const { drawings } = await post(
    "layout",
    bodyWith({ graphs: `[${a}, ${b}]` }, { fields }),
    signal,
  );
  const size = { width: Math.min(520, byId("side-a").clientWidth || 520), height: 270 };
  const { pictures, light } = matchedPictures(drawings, answer.matching, size);
  cards.forEach((card, side) => card.show(drawings[side], pictures[side]));
  warn(answer.warnings);
  byId("score").value = answer.similarity.toFixed(3);
  byId("matching-note").textContent = noteOn(drawings, answer.matching);
  listReasons(answer, light);
  const small = drawings.every(({ num_nodes }) => num_nodes <= MOST_NODES_FOR_COSTLY);
  await listScores({ a, b }, fields, { ...LINEAR_METHODS, ...(small && COSTLY_METHODS) }, signal);
}

function noteOn(drawings, { count, pairs }) {
  const whole =
    count === pairs.length && drawings.every((each) => each.nodes.length === each.num_nodes);
  const plain = whole
    ? "Plain nodes have no match."
    : "Only a part is drawn, so plain nodes may match elsewhere.";
  return `Matched nodes share a colour: the fuller it is, the more alike they are. ${plain}`;
}

function listReasons({ substructures, matching }, light) {
  const lighting = (a, b) => ({
    "aria-pressed": false,
    click: ({ currentTarget: row }) => {
      const wanted = row.ariaPressed !== "true";
      for (const other of byId("compare-view").querySelectorAll("[aria-pressed]"))
        other.ariaPressed = false;
      row.ariaPressed = wanted;
      light(...(wanted ? [a, b] : []));
    },
  });
  const parts = substructures.map(({ description, depth, share, contribution, a, b }) =>
    depth === null
      ? bar("", description, share, contribution)
      : bar(
          description,
          `depth ${depth} · ${a.count} vs ${b.count}`,
          share,
          contribution,
          lighting(a.nodes, b.nodes),
        ),
  );
  byId("substructures").replaceChildren(
    ...(parts.length ? parts : [html("p", {}, "Nothing, under this method.")]),
  );
  const name = (id) => (id === null ? "virtual node" : brief(id, 30));
  const pairs = matching.pairs
    .slice(0, LISTED_PAIRS)
    .map(({ a, b, similarity }) =>
      bar(`${name(a)} ↔ ${name(b)}`, "", similarity, similarity, lighting([a], [b])),
    );
  const unlisted = matching.count - pairs.length;
  byId("pairs").replaceChildren(...pairs, ...(unlisted ? [bar("", `${unlisted} more`)] : []));
}

async function listScores(graphs, fields, remarks, signal) {
  for (const [method, remark] of Object.entries(remarks)) {
    const row = await post("similarity", bodyWith(graphs, { method, fields }), signal).then(
      ({ similarity }) => bar(method, remark, similarity, similarity),
      (error) => bar(method, error.message),
    );
    signal.throwIfAborted();
    byId("scores").append(row);
  }
}

function useExample() {
  cards.forEach((card, side) => card.set(EXAMPLES[examples.value][side]));
}

methods.append(...EXPLAINED.map((name) => new Option(name)));
examples.append(
  ...Object.keys(EXAMPLES).map((name) => new Option(name)),
  html("option", { value: "", hidden: "" }, "Your own"),
);
methods.addEventListener("change", showCompare);
examples.addEventListener("change", () => {
  useExample();
  showCompare();
});
useExample();
