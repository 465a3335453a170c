// A directed graph in layers from top to bottom, arranged by dagre.

import { brief, svg } from "../dom.js";
import { Graph, layout } from "../vendor/dagre.js";
import { GREY, PAPER } from "./colours.js";
import { EDGE_COLOUR, edgeLines, outline, outlinedText, text } from "./shapes.js";
import { edgeText, hasNames, shortLabel } from "./words.js";

const LETTER_WIDTH = 7.2;
const LINE_HEIGHT = 15;

/** Layers take seconds to arrange, and show nothing, in a graph that is larger or denser. */
export const suitsLayers = ({ directed, nodes, edges }) =>
  directed && nodes.length <= 200 && edges.length <= Math.max(30, 1.6 * nodes.length);

export function layeredScene(drawing) {
  const named = hasNames(drawing);
  const lines = drawing.nodes.map(({ id, label }) =>
    [(named || label == null) && brief(id, 24), brief(shortLabel(label), 24)].filter(Boolean),
  );
  const graph = new Graph({ multigraph: true }).setGraph({ nodesep: 24, ranksep: 34, edgesep: 14 });
  lines.forEach((own, at) => {
    const width = 20 + LETTER_WIDTH * Math.max(1, ...own.map(({ length }) => length));
    graph.setNode(`${at}`, {
      width,
      height: 12 + LINE_HEIGHT * Math.max(1, own.length),
      radius: 6,
    });
  });
  const links = drawing.edges.map((edge, at) => {
    const words = edgeText(edge);
    const link = { words, width: 6 * words.length, height: words ? 12 : 0, labelpos: "c" };
    graph.setEdge(`${edge.source}`, `${edge.target}`, link, `${at}`);
    return link;
  });
  layout(graph);
  const places = lines.map((_, at) => graph.node(`${at}`));
  const routes = drawing.edges.map(({ source, target }, at) =>
    source === target ? loop(places[source], links[at]) : links[at].points,
  );

  const node = (place, at, fill) => [
    outline(place, { fill: fill ?? PAPER, stroke: EDGE_COLOUR, "stroke-width": 1.2 }),
    ...lines[at].map((words, row) => {
      const y = place.y + LINE_HEIGHT * (row - (lines[at].length - 1) / 2);
      return text(words, { ...place, y }, row ? 11 : 13);
    }),
  ];
  const number = (at) => {
    const { x, y, width, height } = places[at];
    return outlinedText(
      brief(drawing.nodes[at].id),
      { x: x + width / 2 + 8, y: y - height / 2 },
      11,
      GREY,
    );
  };
  const paint = ({ fillOf, numbered = [] }) => [
    edgeLines(routes, true),
    ...links.map((link) => outlinedText(link.words, link, 11, EDGE_COLOUR)),
    svg(
      "g",
      {},
      places.flatMap((place, at) => node(place, at, fillOf(at))),
    ),
    ...(named ? [] : numbered.filter((at) => drawing.nodes[at].label != null).map(number)),
  ];
  return { places, routes, paint, margin: 20 };
}

/** dagre leaves room for a loop to the right of its node, but gives no usable route. */
function loop({ x, y, width }, link) {
  const [near, far] = [x + width / 2, Math.max(x + width / 2 + 26, link.x ?? 0)];
  return [
    { x: near, y: y - 7 },
    { x: far, y: y - 18 },
    { x: far, y: y + 18 },
    { x: near, y: y + 7 },
  ];
}
