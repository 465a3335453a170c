// A collection as points on a plane.

import { post } from "../api.js";
import { counted, html, note, row, textOf } from "../dom.js";
import { mapFigure } from "../drawing/figures.js";
import { filterField, filterOf } from "../parts/filter-editor.js";
import { form, menuField } from "../parts/form.js";
import { warningBoxes } from "../parts/messages.js";
import { methodChoice, methodField } from "../parts/method-menu.js";
import { panel } from "../parts/panel.js";
import { downloadButton, heading } from "../parts/results.js";
import { storedGraph } from "../parts/stored-graph.js";
import { change } from "../state.js";

export function mapView(service) {
  return [
    form(
      {},
      row(
        methodField(service, { canFit: true }),
        filterField(service.collection.name),
        html("button", {}, "Apply"),
      ),
    ),
    panel(["method", "filter"], result, { class: "result", reveals: true }),
  ];
}

async function result(state, signal) {
  const { collection } = state;
  const request = { collection, filter: filterOf(state), ...methodChoice(state.method) };
  const { points, count, warnings } = await post("map", request, signal);
  const keys = new Set([
    "target",
    ...points.flatMap(({ metadata }) => Object.keys(metadata ?? {})),
  ]);
  const colours = menuField(
    "Colour by",
    "colour",
    [...keys].map((key) => [key]),
  );
  return [
    heading(
      `${points.length < count ? `A sample of ${points.length} from ` : ""}${counted(count, "graph")}`,
      "Similar graphs lie close together. Long distances mean little.",
      points.length && [
        form({ class: "" }, colours),
        downloadButton(`${collection}-map`, () => points),
      ],
    ),
    warningBoxes(warnings),
    points.length &&
      html(
        "div",
        { class: "columns map" },
        panel(["colour"], (now) => figure(points, now), { class: "card" }),
        panel(["open"], picked, { class: "card picked", reveals: true }),
      ),
  ];
}

function figure(points, { colour = "target", open }) {
  const valueOf = (point) => (colour === "target" ? point.target : point.metadata?.[colour]);
  return mapFigure(
    points.map((point) => ({ ...point, target: valueOf(point) })),
    {
      legendTitle: colour,
      categorical: /cluster/i.test(colour) || undefined,
      picked: open,
      onPick: ({ id }) => change({ open: textOf(id) }, { replace: true }),
    },
  );
}

const picked = ({ collection, open }, signal) =>
  open
    ? storedGraph(collection, open, signal)
    : note("Pick a point to see its graph, or step through them with the arrow keys.");
