// Colours for targets: one for each class, or a scale for many numbers.

import { brief, textOf } from "./dom.js";

const CLASS_COLOURS = [
  "#5b6cf0",
  "#f0885b",
  "#2dbf9a",
  "#d65db1",
  "#d9b310",
  "#3fb0e8",
  "#a1674a",
  "#8fb83a",
];
const GREY = "#8a93a6";

/** Returns `colourOf(target)`, and the legend as pairs of text and colour. */
export function targetColours(targets) {
  const given = targets.filter((target) => target !== null);
  const classes = [...Map.groupBy(given, textOf)].sort(
    ([, one], [, other]) => other.length - one.length,
  );
  const numeric = classes.length > CLASS_COLOURS.length && given.every(Number.isFinite);
  const { colourOf, legend } = numeric ? scale(given) : palette(classes.map(([name]) => name));
  if (given.length < targets.length) legend.push(["no target", GREY]);
  return { colourOf: (target) => (target === null ? GREY : colourOf(target)), legend };
}

function palette(names) {
  const colours = new Map(
    names
      .slice(0, CLASS_COLOURS.length)
      .sort()
      .map((name, at) => [name, CLASS_COLOURS[at]]),
  );
  const legend = [...colours].map(([name, colour]) => [brief(name, 30), colour]);
  if (names.length > colours.size) legend.push([`${names.length - colours.size} rarer`, GREY]);
  return { colourOf: (target) => colours.get(textOf(target)) ?? GREY, legend };
}

function scale(numbers) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const colourOf = (number) => {
    const fraction = (number - low) / (high - low);
    return `oklch(${0.5 + 0.33 * fraction} 0.15 ${290 - 190 * fraction})`;
  };
  const stops = [0, 0.25, 0.5, 0.75, 1].map((fraction) => low + fraction * (high - low));
  return {
    colourOf,
    legend: stops.map((stop) => [String(Number(stop.toPrecision(4))), colourOf(stop)]),
  };
}
