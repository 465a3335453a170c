// A few graphs picked from a collection: the most varied set, or the most unusual ones.

import { pathOf, post } from "../api.js";
import { brief, counted, row } from "../dom.js";
import { cards, stored } from "../parts/cards.js";
import { filterField, filterOf } from "../parts/filter-editor.js";
import { countField, submitButton } from "../parts/form.js";
import { jobView } from "../parts/jobs.js";
import { warningBoxes } from "../parts/messages.js";
import { methodChoice, methodField } from "../parts/method-menu.js";
import { downloadButton, heading, paged } from "../parts/results.js";
import { graphSheet } from "../parts/stored-graph.js";

export const diverseView = (service) =>
  picksView(service, {
    verb: "Pick a varied set",
    idle: "Picks graphs that are as unlike one another as possible, for a test set or a screen.",
    remark: () =>
      "In the order of picking. The number is each one's highest similarity to an earlier pick.",
    records: ({ ids, similarities }) => ids.map((id, at) => ({ id, similarity: similarities[at] })),
    captions: ({ similarity }) => ({ score: similarity?.toFixed(3) }),
  });

export const outliersView = (service) =>
  picksView(service, {
    verb: "Find unusual graphs",
    idle: "Finds the graphs that are least like their nearest neighbours, as mistakes often are.",
    remark: ({ median_score }) =>
      `The higher the number, the more unusual. A typical graph here has ${median_score?.toFixed(3)}.`,
    records: ({ ids, scores, nearest, nearest_similarities: similarities }) =>
      ids.map((id, at) => ({
        id,
        score: scores[at],
        nearest: nearest[at],
        similarity: similarities[at],
      })),
    captions: ({ score, nearest }) => ({
      score: score.toFixed(3),
      remark: `nearest: ${brief(nearest)}`,
    }),
  });

function picksView(service, { verb, idle, remark, records, captions }) {
  function finished({ kind, result }) {
    const { collection, graphs, warnings } = result;
    const picks = records(result);
    return [
      heading(
        `${picks.length.toLocaleString("en")} of ${counted(graphs, "graph")}`,
        remark(result),
        downloadButton(`${collection}-${kind}`, () => picks),
      ),
      warningBoxes(warnings),
      paged(
        picks.map((pick) => stored(collection, pick, captions(pick))),
        cards,
      ),
      graphSheet(),
    ];
  }
  return jobView({
    fields: row(
      methodField(service),
      countField("12", 10_000),
      filterField(service.collection.name),
      submitButton(verb),
    ),
    start: (now) =>
      post(pathOf("collections", now.collection, now.view), {
        ...methodChoice(now.method),
        filter: filterOf(now),
        k: Number(now.k),
      }),
    finished,
    idle,
  });
}
