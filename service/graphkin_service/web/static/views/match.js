// The stored graphs that contain a pattern, or are identical to it.

import { allPages, post } from "../api.js";
import { brief, counted, row, textOf } from "../dom.js";
import { cards, stored } from "../parts/cards.js";
import { filterField, filterOf } from "../parts/filter-editor.js";
import { form, menuField, submitButton } from "../parts/form.js";
import { graphInput } from "../parts/graph-input.js";
import { warningBoxes } from "../parts/messages.js";
import { panel } from "../parts/panel.js";
import { downloadButton, emptyResult, heading, PAGE_SIZE, pager } from "../parts/results.js";
import { graphSheet } from "../parts/stored-graph.js";
import { isGiven, keysOf, read } from "../reading.js";

const RELATIONS = [
  ["contains", "contain it"],
  ["induced", "contain it, with no further edges among its nodes"],
  ["identical", "are identical to it"],
];
const NOTATIONS = [
  ["", "SMILES or a graph"],
  ["smarts", "SMARTS"],
];
const KEYS = [...keysOf("pattern"), "relation", "notation", "filter", "cursor"];

export function matchView({ collection: { name: collection } }) {
  const placeholder = "A SMILES such as c1ccccc1O, a list of edges, JSON… or drop a file";
  return [
    form(
      {},
      graphInput("Pattern", "pattern", { collection, placeholder }),
      row(
        menuField("Written as", "notation", NOTATIONS),
        menuField("Find graphs that", "relation", RELATIONS),
        filterField(collection),
        submitButton("Find"),
      ),
    ),
    panel(KEYS, result, { class: "result", reveals: true }),
  ];
}

async function result(state, signal) {
  const { collection, relation, cursor } = state;
  if (!isGiven(state, "pattern"))
    return emptyResult("Enter a piece of a graph. A node or an edge without a label matches any.");
  const { graphs, warnings } = await readPattern(state, signal);
  if (graphs.length > 1) warnings.push("there are several graphs, and the first is the pattern");
  const request = {
    ...{ collection, pattern: graphs[0], filter: filterOf(state) },
    ...(relation === "induced" ? { induced: true } : { relation }),
  };
  const answer = await post("match", { ...request, cursor, limit: PAGE_SIZE }, signal);
  const { matches, count, undecided } = answer;
  if (undecided.length)
    warnings.push(
      `${counted(undecided.length, "graph")} took too long to decide, and may match too: ` +
        brief(undecided.map(textOf).join(", "), 200),
    );
  const all = () =>
    allPages("matches", (cursor) => post("match", { ...request, cursor, limit: 10_000 }));
  return [
    heading(
      count
        ? `${counted(count, "graph")} ${count === 1 ? "matches" : "match"}`
        : "No graph matches",
      count && "In each, one place where the pattern lies is marked.",
      count && downloadButton(`${collection}-matches`, all),
    ),
    warningBoxes(warnings, answer.warnings),
    await cards(
      matches.map((match) => stored(collection, match, { marked: match.nodes })),
      signal,
    ),
    pager(answer.next_cursor),
    graphSheet((open) => matches.find(({ id }) => textOf(id) === open)?.nodes),
  ];
}

function readPattern(state, signal) {
  const isSmarts = state.notation === "smarts" && !state.pattern_id && !state.pattern_data;
  if (isSmarts) return { graphs: [{ smarts: state.pattern.trim() }], warnings: [] };
  return read(state, "pattern", signal, { limit: 2 }).catch((error) => {
    if (error.message.includes("not valid SMILES"))
      error.message += ". If it is a SMARTS, choose that under “Written as”";
    throw error;
  });
}
