// Any graph, at the positions that the service gave its nodes.

import { brief, svg } from "../dom.js";
import { PAPER } from "./colours.js";
import { EDGE_COLOUR, edgeLines, outline, outlinedText, text, towards } from "./shapes.js";
import { edgeText, hasNames, shortLabel } from "./words.js";

const RADIUS = 13;
const EDGE_LENGTH = 70;
const NODE_SPACING = 48;
const MOST_ROOMY_NODES = 300;
const MOST_EDGE_TEXTS = 60;
const LINES_OF_BOND = new Map([
  ["single", 1],
  ["double", 2],
  ["triple", 3],
]);

export function networkScene(drawing) {
  const { nodes, edges, directed } = drawing;
  const named = hasNames(drawing);
  const hasWords = named || edges.some((edge) => edgeText(edge));
  const spacing = nodes.length > MOST_ROOMY_NODES ? 2 * RADIUS : NODE_SPACING;
  const unit = Math.max((hasWords ? 1.4 : 1) * EDGE_LENGTH, spacing / usualGap(nodes));
  const places = nodes.map(({ x, y }) => ({ x: unit * x, y: unit * y, radius: RADIUS }));
  const routes = routesOf(edges, places);

  const node = ({ id, label }, at, fill, numbered) => {
    const own = shortLabel(label);
    const texts = [own, (named || numbered || !own || own.length > 3) && brief(id, 20)];
    const inside = texts.find((each) => each && each.length <= 3);
    const below = texts.filter((each, which) => each && which !== texts.indexOf(inside)).reverse();
    return [
      outline(places[at], { fill: fill ?? PAPER, stroke: EDGE_COLOUR, "stroke-width": 1.2 }),
      text(inside, places[at], inside?.length > 2 ? 10 : 13),
      below.map((each, row) =>
        outlinedText(
          brief(each, 20),
          { ...places[at], y: places[at].y + RADIUS + 9 + 12 * row },
          11,
        ),
      ),
    ].flat();
  };
  const paint = ({ fillOf, numbered = [] }) => {
    const lines = routes.flatMap((route, at) =>
      sideBySide(route, LINES_OF_BOND.get(edges[at].label)),
    );
    const worded = edges.length <= MOST_EDGE_TEXTS ? [...edges.entries()] : [];
    return [
      edgeLines(lines, directed),
      ...worded
        .filter(([, { label }]) => !LINES_OF_BOND.has(label))
        .map(([at, edge]) => outlinedText(edgeText(edge), middleOf(routes[at]), 10, EDGE_COLOUR)),
      svg(
        "g",
        {},
        nodes.flatMap((each, at) => node(each, at, fillOf(at), numbered.includes(at))),
      ),
    ];
  };
  return { places, routes, paint, margin: named ? 55 : 40 };
}

/** The median distance from a node to the nearest other, over a sample. */
function usualGap(nodes) {
  const sample = nodes.filter((_, at) => at % Math.ceil(nodes.length / 100) === 0);
  const gaps = sample.map((one) =>
    Math.min(...nodes.map(({ x, y }) => Math.hypot(x - one.x, y - one.y) || Infinity)),
  );
  return gaps.sort((a, b) => a - b)[gaps.length >> 1];
}

/** Edges between the same two nodes bow apart, whichever way they point. */
function routesOf(edges, places) {
  const pairOf = ({ source, target }) => `${Math.min(source, target)} ${Math.max(source, target)}`;
  const bundles = Map.groupBy(edges, pairOf);
  return edges.map((edge) => {
    const bundle = bundles.get(pairOf(edge));
    const [from, to, rank] = [places[edge.source], places[edge.target], bundle.indexOf(edge)];
    const bow = (rank - (bundle.length - 1) / 2) * (edge.source < edge.target ? 36 : -36);
    const bends =
      from === to ? loop(from, rank) : bow ? [beside(middleOf([from, to]), from, to, bow)] : [];
    return [
      towards(from, bends[0] ?? to, RADIUS),
      ...bends,
      towards(to, bends.at(-1) ?? from, RADIUS),
    ];
  });
}

const loop = ({ x, y }, rank) =>
  [-1, 1].map((side) => ({ x: x + side * (18 + 6 * rank), y: y - 36 - 12 * rank }));

/** `point`, moved by `distance` at right angles to the line from `start` to `end`. */
function beside(point, start, end, distance) {
  const step = towards(start, end, distance);
  return { x: point.x + step.y - start.y, y: point.y - step.x + start.x };
}

function middleOf(route) {
  const weighted = [...route, ...route.slice(1, -1)];
  const mean = (axis) => weighted.reduce((sum, point) => sum + point[axis], 0) / weighted.length;
  return { x: mean("x"), y: mean("y") };
}

const sideBySide = (route, count = 1) =>
  Array.from({ length: count }, (_, line) =>
    route.map((point) => beside(point, route[0], route.at(-1), 5 * (line - (count - 1) / 2))),
  );
