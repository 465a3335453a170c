// What nodes are called, in pictures and in captions.

import { brief, textOf } from "../dom.js";

const isAtom = (label) =>
  Array.isArray(label) &&
  label.length === 6 &&
  typeof label[0] === "string" &&
  label.slice(1).every(Number.isInteger);

/** A label as it is drawn. An atom is its element. */
export const shortLabel = (label) =>
  isAtom(label) ? label[0] : Array.isArray(label) ? label.map(textOf).join(", ") : textOf(label);

/** Whether the nodes have names, rather than only their numbers. */
export const hasNames = ({ nodes }) => nodes.some(({ id }) => typeof id !== "number");

export const edgeText = ({ label, weight }) =>
  brief(label == null && weight != null ? Number(weight.toPrecision(3)) : shortLabel(label), 16);

export function describeNode({ id, label }) {
  if (!isAtom(label))
    return `Node ${brief(id)}${label == null ? "" : `: ${brief(shortLabel(label))}`}`;
  const [element, , charge, hydrogens, aromatic, inRing] = label;
  const group = element + (hydrogens ? "H" : "") + (hydrogens > 1 ? hydrogens : "");
  const remarks = [
    charge && `charge ${charge > 0 ? "+" : "−"}${Math.abs(charge)}`,
    aromatic ? "aromatic" : inRing && "in a ring",
  ];
  return `Atom ${brief(id)}: ${[group, ...remarks.filter(Boolean)].join(", ")}`;
}
