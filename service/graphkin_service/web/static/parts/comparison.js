// Two graphs side by side, with their score and the reasons for it.

import { post } from "../api.js";
import { counted, html, note, rounded } from "../dom.js";
import { pairFigures } from "../drawing/figures.js";
import { titleOf } from "../reading.js";
import { drawingsOf } from "./cards.js";
import { warningBoxes } from "./messages.js";
import { aboutMethod, methodChoice } from "./method-menu.js";
import { reveal } from "./panel.js";
import { bar, downloadButton } from "./results.js";
import { factsOf } from "./stored-graph.js";

const LIMITS = { max_substructures: 8, max_nodes: 20_000 };
const LISTED_EDITS = 200;

/** `aside(drawings)` may give one more card, to stand beside the reasons. */
export async function comparison([a, b], method, signal, aside) {
  const request = { a, b, ...methodChoice(method) };
  const answer = await post("explain", { ...request, ...LIMITS }, signal).catch((error) => {
    if (error.code !== "no_explanation") throw error;
    return post("similarity", request, signal);
  });
  const drawings = await drawingsOf([a, b], signal);
  const { figures, light } = pairFigures(drawings, answer);
  const titles = [a, b].map((graph, side) => titleOf(graph) || `Graph ${"AB"[side]}`);
  const side = (figure, at) =>
    html("div", { class: "card" }, html("h3", {}, titles[at]), note(factsOf(drawings[at])), figure);
  const pictures = html("div", { class: "columns pair" }, figures.map(side));
  const choose = (...ids) => {
    light(...ids);
    reveal(pictures);
  };
  return html(
    "div",
    { class: "comparison" },
    html(
      "div",
      { class: "result-heading" },
      html("div", {}, headline(answer), note(aboutMethod(method, answer))),
      downloadButton("comparison", () => records(answer, titles)),
    ),
    warningBoxes(answer.warnings),
    pictures,
    html("div", { class: "columns" }, reasons(answer, choose), aside?.(drawings)),
  );
}

function headline({ similarity, distance, lower_bound, common_edges, upper_bound, exact }) {
  let more = exact ? "" : "an estimate";
  if (lower_bound !== undefined)
    more = `edit distance ${exact ? "" : `${rounded(lower_bound)} to `}${rounded(distance)}`;
  if (common_edges !== undefined)
    more = `${counted(common_edges, "edge")} in common${exact ? "" : `, perhaps ${upper_bound}`}`;
  return html(
    "h2",
    { class: "headline" },
    html("output", { "aria-label": "Similarity" }, similarity.toFixed(3)),
    ` similarity${more && `, ${more}`}`,
  );
}

function reasons({ edits, edit_count, substructures }, light) {
  const list = html("div", { class: "bars" });
  const lighting = (...ids) => ({
    "aria-pressed": false,
    click: ({ currentTarget: row }) => {
      const isWanted = row.ariaPressed !== "true";
      for (const other of list.querySelectorAll("button")) other.ariaPressed = false;
      row.ariaPressed = isWanted;
      light(...(isWanted ? ids : []));
    },
  });
  const section = (title, remark, rows) => {
    list.append(...rows);
    return html("div", { class: "card reasons" }, html("h3", {}, title), note(remark), list);
  };
  if (edits) {
    const listed = edits.slice(0, LISTED_EDITS).map(({ operation, description, a, b }) => {
      const nodes = (ends) => (ends === null ? [] : operation.endsWith("edge") ? ends : [ends]);
      return bar({ name: description }, lighting(nodes(a), nodes(b)));
    });
    const which = listed.length < edit_count ? `The first ${listed.length} of these` : "These";
    const remark = `${which} turn the first graph into the second. Pick one to see where it is.`;
    return section(counted(edit_count, "edit"), edit_count ? remark : "They are the same.", listed);
  }
  if (!substructures)
    return section("Why", "This method scores graphs as wholes, and does not match nodes.", []);
  const parts = substructures.map(({ description, depth, share, contribution, a, b }) => {
    const amounts = { fraction: share, value: contribution };
    if (depth === null) return bar({ remark: description, ...amounts });
    const [name, remark] = [description, `${a.count} vs ${b.count}`];
    return bar({ name, remark, ...amounts }, lighting(a.nodes, b.nodes));
  });
  const remark = parts.length
    ? "Matched nodes share a colour. These parts add up to the score: pick one to see where it is."
    : "Nothing, under this method.";
  return section("What they share", remark, parts);
}

function records({ similarity, distance, edits, substructures = [], matching, method }, titles) {
  const record = (kind, description, a, b, value) => ({ kind, description, a, b, value });
  return [
    record("similarity", method.name, ...titles, similarity),
    ...(distance === undefined ? [] : [record("distance", method.name, ...titles, distance)]),
    ...(edits?.map(({ description, a, b, cost }) => record("edit", description, a, b, cost)) ??
      substructures.map(({ description, a, b, contribution }) =>
        record("shared", description, a.nodes, b.nodes, contribution),
      )),
    ...(matching?.pairs ?? []).map(({ a, b, similarity }) =>
      record("matched nodes", null, a, b, similarity),
    ),
  ];
}
