// The options for a file that does not say how to read it.

import { html } from "../dom.js";
import { follow } from "../state.js";
import { menuField, textField } from "./form.js";

const COLUMNS = {
  smiles_column: "SMILES column",
  edges_from: "Edges from",
  edges_to: "Edges to",
  node_label: "Node labels",
  node_attributes: "Node numbers",
  edge_label: "Edge labels",
  edge_weight: "Edge weights",
};
const MENUS = {
  on_error: ["Bad rows", { "": "Stop at the first", skip: "Skip them" }],
  directed: ["Direction", { "": "As the file says", true: "Directed", false: "Undirected" }],
  multigraph: ["Repeated edges", { "": "Count once", true: "Count each" }],
  standardize: ["Salts", { "": "Keep as written", true: "Strip and neutralise" }],
  coordinates: ["Atom positions", { "": "Leave out", true: "Read" }],
  encoding: ["Encoding", { "": "UTF-8", cp1252: "Windows (Western)", "utf-16": "UTF-16" }],
  format: [
    "Format",
    {
      "": "By the file's name",
      ...{ table: "Table", smiles: "List of SMILES", edgelist: "List of edges" },
      ...{ matrix: "Adjacency matrix", json: "JSON", ndjson: "JSON lines", sdf: "SDF" },
      ...{ graphml: "GraphML", gml: "GML", dot: "DOT", sif: "SIF", graph6: "graph6" },
    },
  ],
};

/** In the state, the name of each option follows the key of its input. */
export const optionKeys = (key) =>
  Object.keys({ ...COLUMNS, ...MENUS }).map((name) => `${key}_${name}`);

export function optionsBox(key) {
  const column = ([name, label]) =>
    textField(label, `${key}_${name}`, { placeholder: "column or key" });
  const menu = ([name, [label, choices]]) =>
    menuField(label, `${key}_${name}`, Object.entries(choices));
  const box = html(
    "details",
    {},
    html("summary", {}, "Reading options"),
    html(
      "div",
      { class: "options" },
      Object.entries(COLUMNS).map(column),
      Object.entries(MENUS).map(menu),
    ),
  );
  const keys = optionKeys(key);
  return follow(box, keys, (state) => (box.open ||= keys.some((each) => state[each])));
}

/** The query parameters for reading the input `key`. */
export function readingOptions(state, key) {
  const chosen = (name) => state[`${key}_${name}`];
  const all = (...names) => Object.fromEntries(names.map((name) => [name, chosen(name)]));
  const ends = [chosen("edges_from"), chosen("edges_to")];
  const fields = JSON.stringify({
    ...all("node_label", "edge_label", "edge_weight"),
    node_attributes: chosen("node_attributes")
      ?.trim()
      .split(/\s*,\s*/),
  });
  return {
    ...all("smiles_column", ...Object.keys(MENUS)),
    edge_columns: ends.every(Boolean) ? ends : undefined,
    fields: fields === "{}" ? undefined : fields,
  };
}
