// Two graphs side by side, marked with what POST /explain found.

import { brief, textOf } from "../dom.js";
import { rainbow, tint } from "./colours.js";
import { editMarks, sharedMarks } from "./edits.js";
import { framed, LEAST_SIZE, positionsById } from "./graph.js";
import { lightUp, sceneOf } from "./picture.js";

const SIDES = ["a", "b"];
const MOST_SHRINKING = 2.5;

/** Returns the two `figures`, and `light(idsOfA, idsOfB)`, which with no ids lights none. */
export function pairFigures(drawings, { matching, edits, shared_edges: sharedEdges } = {}) {
  const positions = drawings.map(positionsById);
  const pairs = (matching?.pairs ?? [])
    .map((pair) => ({
      ...pair,
      ends: SIDES.map((side, at) => positions[at].get(textOf(pair[side]))),
    }))
    .filter(({ ends, similarity }) => (edits || similarity > 0) && !ends.includes(undefined))
    .sort((one, other) => (other.mass ?? 0) - (one.mass ?? 0));
  const pairsByNode = SIDES.map((_, side) => Map.groupBy(pairs, ({ ends }) => ends[side]));
  const partnersOf = (side, at) =>
    (pairsByNode[side].get(at) ?? []).map(({ ends }) => ends[1 - side]);
  const scenes = [drawings[0], turnedTowards(...drawings, pairs)].map(sceneOf);
  const colours = fromLeftToRight(scenes[0].places);

  const marksOf = (side) => {
    const own = [drawings[side], positions[side]];
    if (sharedEdges) return sharedMarks(...own, sharedEdges, SIDES[side]);
    if (edits) return editMarks(...own, edits, SIDES[side]);
    const bestPair = (at) => pairsByNode[side].get(at)?.[0];
    return {
      fillOf: (at) => {
        const pair = bestPair(at);
        return pair && tint(colours[pair.ends[0]], 0.15 + 0.7 * pair.similarity);
      },
      remark: (at) => {
        const pair = bestPair(at);
        if (!pair) return "It has no partner";
        return `${Math.round(100 * pair.similarity)}% like its partner, ${brief(pair[SIDES[1 - side]])}`;
      },
    };
  };
  const shown = scenes.map((scene, side) =>
    framed(scene, marksOf(side), atTheSameScale(scene, scenes[1 - side]), (at) =>
      lightUp(shown[1 - side].targets, partnersOf(side, at)),
    ),
  );
  const light = (...ids) =>
    shown.forEach(({ targets }, side) =>
      lightUp(
        targets,
        (ids[side] ?? []).map((id) => positions[side].get(textOf(id))),
      ),
    );
  return { figures: shown.map(({ figure }) => figure), light };
}

function atTheSameScale(scene, other) {
  const size = (side) =>
    Math.max(LEAST_SIZE[side], Math.min(other.box[side], MOST_SHRINKING * scene.box[side]));
  return { width: size("width"), height: size("height") };
}

function fromLeftToRight(places) {
  const order = [...places.keys()].sort((one, other) => places[one].x - places[other].x);
  const colours = [];
  order.forEach((at, rank) => {
    colours[at] = rainbow(rank / order.length);
  });
  return colours;
}

/** `drawing`, mirrored whichever way brings its nodes nearest to their partners in `model`. */
function turnedTowards(model, drawing, pairs) {
  if (drawing.formula) return drawing; // its mirror image may be another molecule
  const sign = (axis) => {
    const together = ({ ends: [a, b], similarity }) =>
      similarity ** 2 * model.nodes[a][axis] * drawing.nodes[b][axis];
    return pairs.reduce((sum, pair) => sum + together(pair), 0) < 0 ? -1 : 1;
  };
  const [across, down] = [sign("x"), sign("y")];
  return {
    ...drawing,
    nodes: drawing.nodes.map((node) => ({ ...node, x: across * node.x, y: down * node.y })),
  };
}
