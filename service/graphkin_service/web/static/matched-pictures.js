// Two graphs drawn so that matched nodes have the same colour and lie in about the same place.

import { textOf } from "./dom.js";
import { highlight, picture } from "./picture.js";

/** Returns the two pictures, and `light(idsOfA, idsOfB)`, which with no ids lights all again. */
export function matchedPictures(drawings, matching, size) {
  const places = drawings.map(({ nodes }) => new Map(nodes.map(({ id }, at) => [textOf(id), at])));
  const pairs = matching.pairs
    .map((pair) => ({
      ...pair,
      ends: [places[0].get(textOf(pair.a)), places[1].get(textOf(pair.b))],
    }))
    .filter(({ ends, similarity }) => similarity > 0 && !ends.includes(undefined))
    .sort((one, other) => (other.mass ?? 0) - (one.mass ?? 0));
  const [first, second] = drawings;
  const hues = huesFromLeftToRight(first.nodes);
  const pictures = [first, turnedTowards(first, second, pairs)].map((drawing, side) => {
    const paint = (_, at) => {
      const pair = pairs.find(({ ends }) => ends[side] === at);
      return pair && { hue: hues[pair.ends[0]], strength: 0.15 + 0.85 * pair.similarity };
    };
    return picture(drawing, { ...size, paint });
  });

  let chosen = [];
  const show = (positions) => pictures.forEach((each, side) => highlight(each, positions[side]));
  pictures.forEach((each, side) =>
    each.querySelectorAll(".node").forEach((node, at) => {
      const own = pairs.filter(({ ends }) => ends[side] === at);
      const lit = [0, 1].map(
        (end) => new Set(end === side ? [at] : own.map(({ ends }) => ends[end])),
      );
      node.addEventListener("pointerenter", () => show(lit));
      node.addEventListener("pointerleave", () => show(chosen));
    }),
  );
  const light = (...ids) => {
    chosen = ids.map((some, side) => new Set(some.map((id) => places[side].get(textOf(id)))));
    show(chosen);
  };
  return { pictures, light };
}

function huesFromLeftToRight(nodes) {
  const order = [...nodes.keys()].sort((one, other) => nodes[one].x - nodes[other].x);
  return nodes.map((_, at) => 20 + (310 * order.indexOf(at)) / nodes.length);
}

/** `drawing`, mirrored whichever way brings its nodes nearest to their matches in `model`. */
function turnedTowards(model, drawing, pairs) {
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
