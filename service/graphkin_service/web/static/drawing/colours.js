// Pictures are painted for white paper, in plain RGB, so that a saved one opens in any program.

import { brief, textOf } from "../dom.js";

export const INK = "#1b2030";
export const PAPER = "#ffffff";
export const GREY = "#8a93a6";
export const FONT = "system-ui, Arial, sans-serif";

const CLASSES = [
  "#4e6ee8",
  "#f08a3c",
  "#2bb08a",
  "#d655a8",
  "#d4b106",
  "#3fb8e8",
  "#9a6242",
  "#86b82e",
  "#8a55d6",
  "#e0473f",
  "#157a80",
  "#f2a6c6",
  "#27408b",
  "#b8c9f5",
  "#5c6b1e",
  "#f5cf94",
];
const SCALE = ["#440154", "#3b528b", "#21918c", "#5ec962", "#f0dc1e"]; // viridis
const RAINBOW = ["#f2706b", "#f0b040", "#8fcf4f", "#35c4b5", "#5f9cf5", "#b783ee", "#ee7fc4"];

const channels = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/** The colour that lies `fraction` of the way along `stops`. */
function along(stops, fraction) {
  const place = Math.min(1, Math.max(0, fraction)) * (stops.length - 1);
  const [low, high] = [Math.floor(place), Math.ceil(place)].map((at) => channels(stops[at]));
  const mixed = low.map((value, at) => Math.round(value + (high[at] - value) * (place % 1)));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

export const tint = (colour, strength) => along([PAPER, colour], strength);
export const rainbow = (fraction) => along(RAINBOW, fraction);

/** `colourOf(value)` and a legend's `entries`: a colour for each class, or a scale for amounts. */
export function coloursFor(values, categorical = false) {
  const given = values.filter((value) => value != null);
  const classes = [...Map.groupBy(given, textOf).values()].sort((a, b) => b.length - a.length);
  const couldBeClasses = classes.length <= CLASSES.length && given.every(Number.isInteger);
  const areAmounts = given.every(Number.isFinite) && classes.length > 2 && !couldBeClasses;
  const { colourOf, entries } =
    areAmounts && !categorical ? scale(given) : palette(classes.map(([value]) => value));
  if (given.length < values.length) entries.push(["none", GREY]);
  return { colourOf: (value) => (value == null ? GREY : colourOf(value)), entries };
}

function palette(commonestFirst) {
  const shown = commonestFirst.slice(0, CLASSES.length);
  const order = shown.every(Number.isFinite)
    ? (a, b) => a - b
    : (a, b) => inOrder(textOf(a), textOf(b));
  const colours = new Map(shown.sort(order).map((value, at) => [textOf(value), CLASSES[at]]));
  const entries = [...colours].map(([name, colour]) => [brief(name, 30), colour]);
  const rarer = commonestFirst.length - shown.length;
  if (rarer) entries.push([`${rarer} rarer`, GREY]);
  return { colourOf: (value) => colours.get(textOf(value)) ?? GREY, entries };
}

function scale(numbers) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const textAt = (at) => String(Number((low + (at / 4) * (high - low)).toPrecision(4)));
  return {
    colourOf: (number) => along(SCALE, (number - low) / (high - low)),
    entries: SCALE.map((colour, at) => [textAt(at), colour]),
  };
}
