// One graph, plain or with some of its nodes marked.

import { counted, html, textOf } from "../dom.js";
import { coloursFor, tint } from "./colours.js";
import { frame } from "./frame.js";
import { lightUp, nameOf, nodeTargets, picture, sceneOf } from "./picture.js";
import { describeNode, shortLabel } from "./words.js";

export const LEAST_SIZE = { width: 380, height: 220 };
const THUMBNAIL_SIZE = { width: 220, height: 160 };
const PLAIN = "#8496f2";
const MARKED = "#ffd666";
const [RAISES, LOWERS] = ["#f5803e", "#5b9bf0"];
const LONGEST_LEGEND = 12;

/** `marked` are the numbers of nodes to pick out. `contributions` has a value for each node. */
export function graphFigure(drawing, { thumbnail = false, marked, contributions } = {}) {
  const scene = sceneOf(drawing);
  const marks = contributions
    ? byContribution(drawing.nodes.map(({ number }) => contributions[number]))
    : marked
      ? byMembership(drawing, new Set(marked))
      : byLabel(drawing);
  if (!thumbnail) return framed(scene, marks).figure;
  return html("span", { class: "thumbnail" }, picture(scene, marks, THUMBNAIL_SIZE));
}

/** `marks` may add a `legend`, and a `remark(node)` for the caption. */
export function framed(scene, marks, least = LEAST_SIZE, onChoose = undefined) {
  const { drawing } = scene;
  const [image, targets] = [picture(scene, marks, least), nodeTargets(scene)];
  image.append(...targets);
  const figure = frame(image, {
    name: nameOf(drawing),
    items: targets,
    legend: marks.legend,
    note: whatIsLeftOut(drawing),
    onChoose: (at) => {
      lightUp(targets, [at]);
      onChoose?.(at);
      if (at !== null)
        return [describeNode(drawing.nodes[at]), marks.remark?.(at)].filter(Boolean).join(". ");
    },
  });
  return { figure, targets };
}

export const positionsById = ({ nodes }) => new Map(nodes.map(({ id }, at) => [textOf(id), at]));

function whatIsLeftOut({ nodes, edges, num_nodes, num_edges }) {
  const part = (drawn, count, noun) =>
    `${drawn.length.toLocaleString("en")} of ${counted(count, noun)}`;
  if (nodes.length < num_nodes)
    return `${part(nodes, num_nodes, "node")}, around the best connected one`;
  return edges.length < num_edges ? part(edges, num_edges, "edge") : "";
}

function byLabel({ nodes, formula }) {
  const labels = nodes.map(({ label }) => (label == null ? null : shortLabel(label)));
  const kinds = new Set(labels).size;
  if (formula) return { fillOf: () => null };
  // A small picture needs pale nodes, to read their labels on. A large one needs a legend.
  const isLarge = nodes.length > 60;
  const pale = (colour) => tint(colour, isLarge ? 0.8 : 0.45);
  if (kinds === 1 || kinds > LONGEST_LEGEND) return { fillOf: () => pale(PLAIN) };
  const { colourOf, entries } = coloursFor(labels, true);
  const legend = { title: "Label", entries: entries.map(([text, colour]) => [text, pale(colour)]) };
  return {
    fillOf: (at) => pale(colourOf(labels[at])),
    legend: isLarge ? legend : undefined,
  };
}

function byMembership({ nodes, edges }, numbers) {
  const isMember = (at) => numbers.has(nodes[at].number);
  const within = [...edges.entries()].filter(
    ([, { source, target }]) => isMember(source) && isMember(target),
  );
  return {
    fillOf: (at) => (isMember(at) ? MARKED : null),
    edgeColours: within.map(([at]) => [at, MARKED]),
  };
}

function byContribution(values) {
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toPrecision(2)}`;
  return {
    fillOf: (at) => tint(values[at] < 0 ? LOWERS : RAISES, Math.abs(values[at]) / largest),
    remark: (at) => `Contribution ${signed(values[at])}`,
    legend: {
      title: "Contribution",
      entries: [
        ["raises", RAISES],
        ["lowers", LOWERS],
      ],
    },
  };
}
