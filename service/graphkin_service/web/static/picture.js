// A graph from POST /layout, as SVG.

import { brief, counted, svg, textOf } from "./dom.js";

const LONGEST_EDGE = 62;
const LABEL_HUES = [250, 25, 155, 85, 315, 200, 55, 125];

/** The same label has the same colour in every picture that shares `hues`. */
export function byLabel(hues = new Map()) {
  return ({ label }) => {
    if (!hues.has(textOf(label)))
      hues.set(textOf(label), LABEL_HUES[hues.size % LABEL_HUES.length]);
    return { hue: hues.get(textOf(label)), strength: 0.45 };
  };
}

/** `paint(node, position)` gives a node's `hue` and `strength`, or nothing to leave it plain. */
export function picture(drawing, { width, height, paint }) {
  const { points, unit } = fit(drawing.nodes, width, height);
  const radius = Math.max(3.5, 0.26 * unit);
  const labelled = drawing.nodes.length <= 60 && unit >= 22;
  const edges = drawing.edges.map((edge) =>
    drawEdge(
      points[edge.source],
      points[edge.target],
      radius,
      drawing.directed,
      unit >= 36 ? (edge.label ?? edge.weight) : null,
    ),
  );
  const nodes = drawing.nodes.map((node, at) =>
    drawNode(node, points[at], radius, labelled, paint(node, at)),
  );
  const description = `${brief(drawing.id) || "A graph"}, with ${counted(drawing.num_nodes, "node")}`;
  const attributes = { class: "drawing", viewBox: `0 0 ${width} ${height}`, role: "img" };
  return svg("svg", { ...attributes, "aria-label": description }, edges, nodes);
}

/** Dim all but the nodes at these positions; with none given, dim nothing. */
export function highlight(element, positions) {
  element.classList.toggle("highlighting", Boolean(positions));
  element.querySelectorAll(".node").forEach((node, at) => {
    node.classList.toggle("lit", Boolean(positions?.has(at)));
  });
}

function fit(nodes, width, height) {
  const [across, down] = ["x", "y"].map((axis) => {
    const values = nodes.map((node) => node[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, span: high - low + 1.1 };
  });
  const unit = Math.min(LONGEST_EDGE, width / across.span, height / down.span);
  const points = nodes.map(({ x, y }) => ({
    x: width / 2 + (x - across.middle) * unit,
    y: height / 2 + (y - down.middle) * unit,
  }));
  return { points, unit };
}

function drawNode({ id, label }, { x, y }, radius, labelled, colour) {
  const text = labelled ? brief(label, 12) : "";
  const fits = text.length <= 2;
  const size = fits ? 1.05 * radius : Math.min(12, 0.9 * radius);
  const look = colour
    ? { class: "node coloured", "--hue": colour.hue, "--strength": `${100 * colour.strength}%` }
    : { class: "node" };
  const place = fits ? {} : { class: "beside", y: radius + 0.75 * size };
  return svg(
    "g",
    { ...look, transform: `translate(${x} ${y})` },
    svg("title", {}, `node ${brief(id)}${label == null ? "" : `: ${brief(label)}`}`),
    svg("circle", { r: radius }),
    text && svg("text", { "font-size": size, ...place }, text),
  );
}

function drawEdge(from, to, radius, directed, label) {
  if (from === to) {
    return svg("circle", { class: "edge", cx: from.x, cy: from.y - radius, r: 0.8 * radius });
  }
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const [tip, head] = [length - radius - 1, 0.55 * radius];
  const line = svg(
    "g",
    { transform: `translate(${from.x} ${from.y}) rotate(${angle})` },
    svg("path", { class: "edge", d: `M0 0H${length}` }),
    directed && svg("path", { class: "arrowhead", d: `M${tip} 0l${-head} ${head / 2}v${-head}z` }),
  );
  if (label == null) return line;
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const text = svg(
    "text",
    { class: "edge-label beside", "font-size": 9, ...middle },
    brief(label, 8),
  );
  return svg("g", {}, line, text);
}
