// How alike two graphs are, and why.

import { post } from "../api.js";
import { button, html, note, row } from "../dom.js";
import { EXAMPLES } from "../examples.js";
import { comparison } from "../parts/comparison.js";
import { commit, field, form, submitButton } from "../parts/form.js";
import { graphInput } from "../parts/graph-input.js";
import { warningBoxes } from "../parts/messages.js";
import { methodField } from "../parts/method-menu.js";
import { panel } from "../parts/panel.js";
import { bar, emptyResult } from "../parts/results.js";
import { isGiven, keysOf, read } from "../reading.js";
import { change } from "../state.js";
import { methodTitle } from "../words/methods.js";

const SIDES = ["a", "b"];
const KEYS = [...SIDES.flatMap(keysOf), "example", "method"];
const QUICK_METHODS = ["multiscale", "wl_oa", "wl", "vertex_histogram"];
const SLOW_METHODS = ["shortest_path", "wwl"];
const MOST_NODES_FOR_SLOW = 2000;

export function compareView(service) {
  const collection = service.collection?.name;
  const placeholder = "A SMILES such as CCO, a list of edges, JSON, DOT… or drop a file";
  const inputs = html(
    "div",
    { class: "columns" },
    SIDES.map((key) => graphInput(nameOf(key), key, { collection, placeholder })),
  );
  const submit = submitButton("Compare");
  return [
    form(
      {},
      inputs,
      row(methodField(service, { canFit: true }), submit, exampleButtons(inputs, submit)),
    ),
    panel(KEYS, result, { class: "result", reveals: true }),
  ];
}

const nameOf = (key) => `Graph ${key.toUpperCase()}`;

function shownExample(state) {
  const isBlank = !state.lost && !SIDES.some((key) => isGiven(state, key));
  return state.example ?? (isBlank ? EXAMPLES.keys().next().value : undefined);
}

/** An example is shown in place of the user's graphs, which stay, and return when they are used. */
function exampleButtons(inputs, submit) {
  let example;
  inputs.addEventListener("input", () => (example = ""));
  submit.addEventListener("click", () => (example = ""));
  const buttons = [...EXAMPLES.keys()].map((name) =>
    button(name, () => commit(element, { example: name })),
  );
  const element = html("div", { class: "row examples" }, note("Examples"), buttons);
  return field(element, KEYS, {
    read: () => ({ example }),
    write(state) {
      example = state.example;
      for (const each of buttons) each.ariaPressed = each.textContent === shownExample(state);
    },
  });
}

async function result(state, signal) {
  let [pair, warnings] = [EXAMPLES.get(shownExample(state)), []];
  if (!pair) {
    const missing = SIDES.find((key) => !isGiven(state, key));
    if (missing) return emptyResult(`Now enter graph ${missing.toUpperCase()}.`);
    const sides = await Promise.all(SIDES.map((key) => readSide(state, key, signal)));
    pair = sides.map(({ graph }) => graph);
    warnings = sides.flatMap((side) => side.warnings);
  }
  const aside = (drawings) => otherScores(pair, drawings);
  try {
    return [warningBoxes(warnings), await comparison(pair, state.method, signal, aside)];
  } catch (error) {
    // A first visit should not open on an error because the service cannot read molecules.
    if (error.code !== "invalid_graph" || state.example || !shownExample(state)) throw error;
    change({ example: "Control flow" }, { replace: true, refresh: ["view"] });
  }
}

async function readSide(state, key, signal) {
  const { graphs, warnings } = await read(state, key, signal, { limit: 2 }).catch((error) => {
    throw Object.assign(error, { subject: nameOf(key) });
  });
  if (graphs.length > 1) warnings.push("there are several graphs, and the first is compared");
  return { graph: graphs[0], warnings: warnings.map((text) => `${nameOf(key)}: ${text}`) };
}

function otherScores([a, b], drawings) {
  const isSmall = drawings.every(({ num_nodes }) => num_nodes <= MOST_NODES_FOR_SLOW);
  async function fill(_, signal) {
    const rows = [];
    for (const method of [...QUICK_METHODS, ...(isSmall ? SLOW_METHODS : [])]) {
      const answer = await post("similarity", { a, b, method }, signal).catch((error) => {
        if (error.willPass || signal.aborted) throw error; // otherwise it does not suit these two
      });
      const score = { name: methodTitle(method), remark: method, value: answer?.similarity };
      if (answer)
        rows.push(bar({ ...score, fraction: score.value }, { click: () => change({ method }) }));
    }
    return rows;
  }
  return html(
    "div",
    { class: "card other-scores" },
    html("h3", {}, "Under other methods"),
    note("Each looks at something else. Equal graphs score 1 in all."),
    panel([], fill, { class: "bars" }),
  );
}
