// A molecule, painted from the paths that the service had RDKit draw.

import { brief, svg } from "../dom.js";
import { outline, outlinedText } from "./shapes.js";

const BOND_LENGTH = 40;
const NUMBER_COLOUR = "#5d6579";

export function moleculeScene({ nodes, edges, formula }) {
  const places = nodes.map(({ x, y }) => ({ x: BOND_LENGTH * x, y: BOND_LENGTH * y, radius: 14 }));
  const paint = ({ fillOf, numbered = [] }) => [
    ...places.map((place, at) => fillOf(at) && outline(place, { fill: fillOf(at) })),
    svg(
      "g",
      { class: "formula", "stroke-width": 2, "stroke-linecap": "round" },
      formula.map(({ d, fill, stroke, dashes }) =>
        svg("path", { d, fill, stroke, "stroke-dasharray": dashes ?? "none" }),
      ),
    ),
    ...numbered.map((at) =>
      outlinedText(tagOf(nodes[at]), clearOfBonds(places[at], routes), 11, NUMBER_COLOUR),
    ),
  ];
  const routes = edges.map(({ source, target }) => [places[source], places[target]]);
  return { places, routes, paint, margin: 40 };
}

/** A bare 2 beside OH would read as water. */
const tagOf = ({ id }) => `#${brief(id, 8)}`;

/** A point near an atom, in the middle of the widest angle between its bonds. */
function clearOfBonds(atom, bonds) {
  const angles = bonds
    .filter((ends) => ends.includes(atom))
    .map((ends) => ends.find((end) => end !== atom))
    .map(({ x, y }) => Math.atan2(y - atom.y, x - atom.x))
    .sort((one, other) => one - other);
  const gaps = angles.map((angle, at) => (angles[at + 1] ?? angles[0] + 2 * Math.PI) - angle);
  const widest = gaps.indexOf(Math.max(...gaps));
  const angle = angles.length ? angles[widest] + gaps[widest] / 2 : -Math.PI / 2;
  return { x: atom.x + 27 * Math.cos(angle), y: atom.y + 23 * Math.sin(angle) };
}
