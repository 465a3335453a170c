// A collection's graphs as points on a plane.

import { brief, svg, textOf } from "../dom.js";
import { coloursFor, PAPER } from "./colours.js";
import { frame } from "./frame.js";
import { lightUp } from "./picture.js";

const REACH = 240;
const MARGIN = 16;

/**
 * Each point is coloured by its `target`; `categorical` says that numbers are names, not amounts.
 * `onPick(point)` hears of each one that is chosen. `picked` is the id of the one to start from.
 */
export function mapFigure(given, { legendTitle = "Target", categorical, picked, onPick } = {}) {
  const points = given.toSorted((one, other) => one.x - other.x);
  const { colourOf, entries } = coloursFor(
    points.map(({ target }) => target),
    categorical,
  );
  const radius = points.length > 200 ? 4 : 6;
  const describe = ({ id, target }) => brief(id) + (target == null ? "" : `: ${brief(target)}`);
  const dots = points.map((point) =>
    svg(
      "circle",
      {
        class: "dot",
        cx: REACH * point.x,
        cy: REACH * point.y,
        r: radius,
        fill: colourOf(point.target),
      },
      svg("title", {}, describe(point)),
    ),
  );
  const [across, down] = ["x", "y"].map(
    (axis) => MARGIN + REACH * Math.max(0.6, ...points.map((point) => Math.abs(point[axis]))),
  );
  const layer = svg("g", { stroke: PAPER, "stroke-width": 0.8, "fill-opacity": 0.9 }, dots);
  const picture = svg(
    "svg",
    { class: "map-points", viewBox: [-across, -down, 2 * across, 2 * down].join(" ") },
    layer,
  );
  const start = points.findIndex(({ id }) => textOf(id) === textOf(picked));
  lightUp(dots, [start]);
  return frame(picture, {
    name: "Map",
    items: dots,
    chosen: start < 0 ? null : start,
    legend: points.some(({ target }) => target != null)
      ? { title: legendTitle, entries }
      : undefined,
    onChoose: (at) => {
      lightUp(dots, [at]);
      if (at === null) return "";
      onPick?.(points[at]);
      return describe(points[at]);
    },
    // Dots keep their size on the screen, so that crowded ones come apart.
    onZoom: (zoom) => {
      layer.setAttribute("stroke-width", 0.8 / zoom);
      for (const dot of dots) dot.setAttribute("r", radius / zoom);
    },
  });
}
