// The parts that node-and-edge pictures are made of.

import { svg } from "../dom.js";
import { INK, PAPER } from "./colours.js";

export const EDGE_COLOUR = "#7d859a";
const ARROW = 9;
const MOST_BOLD_EDGES = 150;

/** A node's outline: a circle if it has only a `radius`, otherwise a box with round corners. */
export function outline(
  { x, y, radius, width = 2 * radius, height = 2 * radius },
  look,
  grown = 0,
) {
  const [across, down] = [width + 2 * grown, height + 2 * grown];
  const box = { x: x - across / 2, y: y - down / 2, width: across, height: down };
  return svg("rect", { ...box, rx: radius + grown, ...look });
}

export const text = (words, { x, y }, size, fill = INK) =>
  words && svg("text", { x, y, dy: "0.35em", "font-size": size, fill }, words);

/** Text that stays legible where it crosses lines. */
export const outlinedText = (words, place, size, fill) =>
  words &&
  svg(
    "g",
    { stroke: PAPER, "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" },
    text(words, place, size, fill),
  );

/** The point `distance` from `start` on the way to `end`. */
export function towards(start, end, distance) {
  const share = distance / (Math.hypot(end.x - start.x, end.y - start.y) || 1);
  return { x: start.x + share * (end.x - start.x), y: start.y + share * (end.y - start.y) };
}

export const at = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;

/** A path from the first of `points` to the last, bending towards each one between. */
export function curve(points) {
  const bends = points.slice(1, -1).map((point, index) => {
    const next = points[index + 2];
    const end =
      next === points.at(-1) ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${at(point)} ${at(end)}`;
  });
  return `M${at(points[0])}${bends.join("") || `L${at(points[1])}`}`;
}

function arrowhead(points) {
  const tip = points.at(-1);
  const base = towards(tip, points.at(-2), ARROW);
  const [across, down] = [0.4 * (base.y - tip.y), 0.4 * (tip.x - base.x)];
  const [left, right] = [1, -1].map((side) => ({
    x: base.x + side * across,
    y: base.y + side * down,
  }));
  return `M${at(tip)}L${at(left)}L${at(right)}z`;
}

/** All edges in one element, since thousands of elements make zooming slow. */
export function edgeLines(routes, directed) {
  // Among many, each is a hairline at any zoom: it neither vanishes nor hides the nodes.
  const look =
    routes.length > MOST_BOLD_EDGES
      ? {
          "stroke-width": Math.max(0.15, 12 / Math.sqrt(routes.length)),
          "vector-effect": "non-scaling-stroke",
        }
      : { "stroke-width": 1.6 };
  return svg(
    "g",
    { class: "edges" },
    svg("path", { d: routes.map(curve).join(""), fill: "none", stroke: EDGE_COLOUR, ...look }),
    directed && svg("path", { d: routes.map(arrowhead).join(""), fill: EDGE_COLOUR }),
  );
}
