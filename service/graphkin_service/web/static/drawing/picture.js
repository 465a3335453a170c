// A drawing from POST /layout, as SVG.
//
// A scene has `places` for the nodes, `routes` for the edges, a `margin`, and `paint`, which
// gives its elements. Marks are `fillOf(node)`, `edgeColours` by edge, and nodes to be `numbered`.

import { brief, counted, svg } from "../dom.js";
import { FONT } from "./colours.js";
import { layeredScene, suitsLayers } from "./layers.js";
import { moleculeScene } from "./molecule.js";
import { networkScene } from "./network.js";
import { curve, outline } from "./shapes.js";
import { describeNode } from "./words.js";

export function sceneOf(drawing) {
  const kind = drawing.formula ? moleculeScene : suitsLayers(drawing) ? layeredScene : networkScene;
  const scene = kind(drawing);
  const extent = (axis, size) => {
    const [low, high] = [...scene.places, ...scene.routes.flat()].reduce(
      ([least, most], { [axis]: middle, [size]: length = 0 }) => [
        Math.min(least, middle - length / 2),
        Math.max(most, middle + length / 2),
      ],
      [Infinity, -Infinity],
    );
    return { [axis]: (low + high) / 2, [size]: high - low + 2 * scene.margin };
  };
  return { ...scene, drawing, box: { ...extent("x", "width"), ...extent("y", "height") } };
}

export const nameOf = (drawing) => brief(drawing.id) || (drawing.formula ? "Molecule" : "Graph");

/** The picture is at least as large as `least`, so that a small graph is not blown up. */
export function picture({ drawing, box, routes, paint }, marks, least) {
  const [width, height] = [Math.max(box.width, least.width), Math.max(box.height, least.height)];
  const bands = [...(marks.edgeColours ?? [])].map(([at, stroke]) =>
    svg("path", { d: curve(routes[at]), stroke }),
  );
  const attributes = {
    class: "drawing",
    viewBox: [box.x - width / 2, box.y - height / 2, width, height].join(" "),
    role: "img",
    "aria-label": `${nameOf(drawing)}, with ${counted(drawing.num_nodes, "node")}`,
    "font-family": FONT,
    "text-anchor": "middle",
  };
  const bandLook = { class: "bands", fill: "none", "stroke-width": 12, "stroke-linecap": "round" };
  return svg("svg", attributes, svg("g", bandLook, bands), paint(marks));
}

/** An unseen shape over each node, which takes taps and shows a ring when it is lit. */
export const nodeTargets = ({ drawing, places }) =>
  places.map((place, at) => {
    const target = outline(place, { class: "node", fill: "none", "pointer-events": "all" }, 3);
    target.append(svg("title", {}, describeNode(drawing.nodes[at])));
    return target;
  });

export function lightUp(targets, positions) {
  const lit = new Set(positions);
  targets.forEach((target, at) => target.classList.toggle("lit", lit.has(at)));
}
