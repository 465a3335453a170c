// A collection as points on a plane, coloured by target.

import { post } from "../api.js";
import { chosenCollection } from "../collections.js";
import { brief, byId, counted, html, svg } from "../dom.js";
import { factsOf } from "../graph-card.js";
import { chosenMethod, listMethods } from "../methods.js";
import { byLabel, picture } from "../picture.js";
import { tasksShownIn } from "../status.js";
import { targetColours } from "../target-colours.js";
import { searchFrom } from "./search.js";

const MARGIN = 16;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

const [run, runPick] = [tasksShownIn("map-status"), tasksShownIn("picked-status")];
const methods = byId("map-method");
const paint = byLabel();

export function showMap() {
  run(async (signal, warn) => {
    for (const id of ["legend", "plot", "picked"]) byId(id).replaceChildren();
    byId("map-note").textContent = "Placing the graphs…";
    const { name: collection } = chosenCollection();
    const { points, count, warnings } = await listMethods(methods, signal)
      .then(() => post("map", { collection, ...chosenMethod(methods) }, signal))
      .finally(() => signal.aborted || byId("map-note").replaceChildren());
    warn(warnings);
    const sample = points.length < count ? `A sample of ${points.length} from ` : "";
    byId("map-note").textContent =
      `${sample}${counted(count, "graph")}. Similar ones lie close together; long distances mean little. ` +
      "Pick a point, or step through them with the arrow keys.";
    if (points.length)
      plot(
        collection,
        points.toSorted((one, other) => one.x - other.x),
      );
  });
}

function plot(collection, points) {
  const { colourOf, legend } = targetColours(points.map(({ target }) => target));
  byId("legend").replaceChildren(
    ...legend.map(([text, colour]) => html("li", { "--colour": colour }, text)),
  );
  const width = byId("plot").clientWidth || 700;
  const height = Math.min(width, 460);
  const reach = (axis) => Math.max(1e-3, ...points.map((point) => Math.abs(point[axis])));
  const unit = Math.min((width / 2 - MARGIN) / reach("x"), (height / 2 - MARGIN) / reach("y"));
  let picked = 0;
  const pick = (at) => {
    dots[picked].classList.remove("lit");
    picked = (at + dots.length) % dots.length;
    dots[picked].classList.add("lit");
    runPick((signal) => showPicked({ collection, id: points[picked].id }, signal));
  };
  const dots = points.map(({ id, target, x, y }, at) => {
    const place = {
      cx: width / 2 + x * unit,
      cy: height / 2 + y * unit,
      r: points.length > 200 ? 4.5 : 7,
    };
    return svg(
      "circle",
      { ...place, "--colour": colourOf(target), click: () => pick(at) },
      svg("title", {}, brief(id)),
    );
  });
  const keydown = (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    pick(picked + STEPS[event.key]);
  };
  const role = {
    role: "application",
    tabindex: 0,
    "aria-label": "Map; the arrow keys step through the graphs",
  };
  byId("plot").replaceChildren(
    svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}`, ...role, keydown }, dots),
  );
  pick(0);
}

async function showPicked(reference, signal) {
  const [drawing] = (await post("layout", { graphs: [reference] }, signal)).drawings;
  byId("picked").replaceChildren(
    html("h2", {}, brief(drawing.id)),
    html("p", { class: "note" }, factsOf(drawing)),
    picture(drawing, { width: 290, height: 220, paint }),
    html("button", { click: () => searchFrom(reference.id) }, "Find its neighbours"),
  );
}

methods.addEventListener("change", showMap);
