// Graphs as a grid of small pictures.

import { post } from "../api.js";
import { brief, html, rounded, textOf } from "../dom.js";
import { graphFigure } from "../drawing/figures.js";
import { change } from "../state.js";

const THUMBNAIL_NODES = 150;
const FIGURE_NODES = 3000;

export async function drawingsOf(graphs, signal, { small = false } = {}) {
  const max_nodes = small ? THUMBNAIL_NODES : FIGURE_NODES;
  return graphs.length ? (await post("layout", { graphs, max_nodes }, signal)).drawings : [];
}

/** A picture for each item's `graph`, which may have `marked` nodes or `contributions`. */
export async function thumbnails(items, signal) {
  const graphs = items.map(({ graph }) => graph);
  const draw = (some) =>
    drawingsOf(some, signal, { small: true }).catch(async (error) => {
      // A job's result can name graphs that have been deleted since.
      if (error.code !== "not_found") throw error;
      return some.length === 1
        ? [null]
        : (await Promise.all(some.map((one) => draw([one])))).flat();
    });
  return (await draw(graphs)).map((drawing, at) =>
    drawing
      ? graphFigure(drawing, {
          thumbnail: true,
          marked: items[at].marked,
          contributions: items[at].contributions,
        })
      : html("span", { class: "thumbnail gone" }, "Deleted"),
  );
}

/** Picking a card puts its `opens`, if it has any, into the state. */
export const card = (picture, { title, score, remark, opens }) =>
  html(
    "li",
    {},
    html(
      opens ? "button" : "div",
      { class: "graph-card", click: opens && (() => change(opens)) },
      picture,
      html("b", { class: "title", title }, title),
      score && html("b", { class: "score" }, score),
      remark && html("span", { class: "note" }, remark),
    ),
  );

export async function cards(items, signal) {
  const pictures = await thumbnails(items, signal);
  return html(
    "ol",
    { class: "cards" },
    items.map((item, at) => card(pictures[at], item)),
  );
}

/** An item of `cards` for a graph of `collection`. */
export const stored = (collection, { id, target }, more) => ({
  graph: { collection, id },
  title: brief(id),
  remark: typeof target === "number" ? `target ${rounded(target)}` : brief(target),
  opens: { open: textOf(id) },
  ...more,
});
