// The service's errors and warnings are written for programmers. This puts them in the page's terms.

/** A fault that the page found itself, and has already worded. */
export class Mistake extends Error {
  isInInput = true;
}

const SAID_ANEW = {
  no_answer: "The service is not answering.",
  store_unavailable: "The service cannot reach its stored data just now.",
  shutting_down: "The service is restarting.",
  unauthorized: "This service needs a key. Enter it under “Key”, at the top of the page.",
  read_only_key:
    "Your key only lets you look. To add, delete, fit or group graphs, enter a full key under “Key”.",
  not_fitted: "This method must first learn from graphs like these. Search offers to do that.",
  interrupted: "The service stopped before this was finished. Start it again.",
  internal_error: "The service ran into a fault of its own. Its log has the details.",
};

// What the page's controls are called.
const CONTROLS = {
  smiles_column: "“SMILES column”",
  edge_columns: "“Edges from” and “Edges to”",
  id_column: "“Names”",
  target_column: "“Target”",
  "fields.node_label": "“Node labels”",
  "fields.edge_label": "“Edge labels”",
  "fields.edge_weight": "“Edge weights”",
  "fields.node_attributes": "“Node numbers”",
  min_similarity: "“Least similarity”",
  group_by: "“Keep together”",
  write_to: "“Save as”",
};
const PLACES = {
  ...CONTROLS,
  fields: "“Reading options”",
  multigraph: "“Repeated edges”",
  coordinates: "“Atom positions”",
  encoding: "“Encoding”",
  directed: "“Direction”",
  standardize: "“Salts”",
  task: "“Kind”",
  k: "“How many”",
  a: "Graph A",
  b: "Graph B",
  filter: "The filter",
  at_most: "The collection has changed",
  pattern: "The pattern",
};
const UNSPOKEN_PLACES = /^(body|id|name|job|jobs|service|method|model|collection|graphs|request)$/;
const ITEMS = { graphs: "graph", edges: "edge", links: "edge", nodes: "node" };

const REWRITES = [
  [
    /(, (?:row|record|line(?! 1:)) \d+: .*); nothing of the file was used$/s,
    "$1. “Reading options” can skip bad rows",
  ],
  [/; nothing of the file was used$/, ""],
  [/\bpasted\.\w+:?/g, "the text"],
  [
    /: choose keys with fields, such as \{"node.*/,
    ". To use it as labels, set “Node labels” under “Reading options”",
  ],
  [/: choose keys with fields, such as .*/, ". “Reading options” can name it"],
  [
    /pass smiles_column, edge_columns, or format="edgelist" or "matrix"/,
    "name the columns or the format under “Reading options”",
  ],
  [/pass format, one of .*/, "give it the usual ending, or choose under “Reading options”"],
  [/or pass its encoding, .*/, "or choose its “Encoding” under “Reading options”"],
  [/Input data was truncated/, "the JSON ends too early, so a bracket may be missing"],
  [/\b(set|give|pass) `task`/, "choose the “Kind”"],
  [/; set `exact` to .*/, ""],
  [/.*needs RDKit.*/s, "this service cannot read molecules until RDKit is installed where it runs"],
];
const FOR_PROGRAMMERS = /\b(GET|PUT|POST|PATCH|DELETE) \/|\bSDK\b|GRAPHKIN_|\/docs\b|`ids`/;
// Quoted text is the user's own, and stays as it is.
const QUOTED_OR_NAME = /'[^']*'|"[^"]*"|`([^`]*)`|\b[a-z]+[._][a-z_]+\b/g;

export function wordError(error) {
  if (error instanceof Mistake) return error.message;
  if (Object.hasOwn(SAID_ANEW, error.code)) return SAID_ANEW[error.code];
  const [, field, rest] = /^(?:([^\s:]+): )?(.*)/s.exec(error.message);
  // An error's `subject` is the one graph that its request held.
  const places = error.subject
    ? [error.subject, placeOf(field?.replace(/^graphs\[0\]\.?/, ""))]
    : [error.code !== "not_found" && placeOf(field)];
  const place = places.filter(Boolean).join(", ");
  return wordWarning(place ? `${place}: ${rest}` : rest);
}

export function wordWarning(text) {
  const plain = REWRITES.reduce((sofar, [from, to]) => sofar.replace(from, to), text)
    .replace(/\bgraphs\[(\d+)\]/g, (_, at) => `graph ${Number(at) + 1}`)
    .split("; ")
    .filter((clause, at) => at === 0 || !FOR_PROGRAMMERS.test(clause))
    .join("; ")
    .replace(QUOTED_OR_NAME, (found, code = found) =>
      Object.hasOwn(CONTROLS, code) ? CONTROLS[code] : code,
    );
  const startsWithAWord = /^[a-z]+[ ,:]/.test(plain);
  const sentence = startsWithAWord ? plain[0].toUpperCase() + plain.slice(1) : plain;
  return /[.?!]$/.test(sentence) ? sentence : `${sentence}.`;
}

/** A JSON path such as graphs[40].edges[2], counted from 1 as people do. */
function placeOf(field) {
  if (!field || UNSPOKEN_PLACES.test(field)) return "";
  if (Object.hasOwn(PLACES, field)) return PLACES[field];
  const step = (part, at) => {
    const [, name, position] = /^(.*?)(?:\[(\d+)\].*)?$/s.exec(part);
    if (position) return `${ITEMS[name] ?? `${name} entry`} ${Number(position) + 1}`;
    return at === 0 && Object.hasOwn(PLACES, name) ? PLACES[name] : name;
  };
  return field.split(".").map(step).join(", ");
}
