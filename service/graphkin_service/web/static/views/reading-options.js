// The options for a file that does not say how to read it.

import { html } from "../dom.js";
import { menuField, textField } from "../parts/form.js";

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

export const OPTION_KEYS = [...Object.keys(COLUMNS), ...Object.keys(MENUS)];

export const optionFields = () =>
  html(
    "div",
    { class: "options" },
    Object.entries(COLUMNS).map(([key, label]) =>
      textField(label, key, { placeholder: "column or key" }),
    ),
    Object.entries(MENUS).map(([key, [label, choices]]) =>
      menuField(label, key, Object.entries(choices)),
    ),
  );

/** The query parameters that `state` asks for. */
export function readingOptions(state) {
  const { smiles_column, edges_from, edges_to, node_label, edge_label, edge_weight } = state;
  const node_attributes = state.node_attributes?.split(",").map((key) => key.trim());
  const fields = JSON.stringify({ node_label, node_attributes, edge_label, edge_weight });
  return {
    smiles_column,
    edge_columns: edges_from && edges_to && [edges_from, edges_to],
    fields: fields === "{}" ? undefined : fields,
    ...Object.fromEntries(Object.keys(MENUS).map((key) => [key, state[key]])),
  };
}
