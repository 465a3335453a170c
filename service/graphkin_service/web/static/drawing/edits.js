// An edit script, or the edges that two graphs share, as marks on the two.

import { textOf } from "../dom.js";

const COLOURS = { delete: "#ff9d94", relabel: "#ffd666", insert: "#8fdca4" };
const WORDS = { delete: "deleted", relabel: "relabelled", insert: "inserted" };
const SHARED = "#a9c4ff";

/** For side "a" or "b" of the pair. `positions` gives each node's position by its id. */
export function editMarks(drawing, positions, edits, side) {
  const [verbs, edgeColours, numbered] = [new Map(), new Map(), new Set()];
  const own = edits.filter((edit) => edit[side] !== null);
  for (const edit of own) {
    const [verb, kind] = edit.operation.split("_");
    const ends = (kind === "node" ? [edit[side]] : edit[side]).map((id) =>
      positions.get(textOf(id)),
    );
    if (ends.includes(undefined)) continue;
    if (kind === "node") verbs.set(ends[0], verb);
    else markEdge(drawing, edgeColours, ends, edit[`${side}_label`], COLOURS[verb]);
    // The script names a node by its id in the first graph, unless it is new.
    if (side === "a" || edit.operation === "insert_node") for (const end of ends) numbered.add(end);
  }
  const used = Object.keys(WORDS).filter((verb) =>
    own.some(({ operation }) => operation.startsWith(verb)),
  );
  return {
    fillOf: (at) => COLOURS[verbs.get(at)],
    edgeColours,
    numbered: [...numbered],
    remark: (at) => verbs.has(at) && `It is ${WORDS[verbs.get(at)]}`,
    legend: { entries: used.map((verb) => [WORDS[verb], COLOURS[verb]]) },
  };
}

export function sharedMarks(drawing, positions, sharedEdges, side) {
  const [edgeColours, members] = [new Map(), new Set()];
  for (const shared of sharedEdges) {
    const ends = shared[side].map((id) => positions.get(textOf(id)));
    for (const end of ends) members.add(end);
    markEdge(drawing, edgeColours, ends, shared.label, SHARED);
  }
  return {
    fillOf: (at) => (members.has(at) ? SHARED : null),
    edgeColours,
    legend: { entries: [["in common", SHARED]] },
  };
}

/** Of parallel edges, one with this label that has no colour yet. */
function markEdge({ edges, directed }, colours, [from, to], label, colour) {
  const joins = ({ source, target }) =>
    (source === from && target === to) || (!directed && source === to && target === from);
  const free = [...edges.keys()].filter((at) => joins(edges[at]) && !colours.has(at));
  if (free.length)
    colours.set(free.find((at) => textOf(edges[at].label) === textOf(label)) ?? free[0], colour);
}
