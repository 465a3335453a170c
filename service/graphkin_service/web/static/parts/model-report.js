// What a model predicts, how well it did, and what can be done with it.

import { call, pathOf } from "../api.js";
import { counted, html, note } from "../dom.js";
import { linkTo } from "../navigation.js";
import { change } from "../state.js";
import { methodTitle } from "../words/methods.js";
import { confirmLoss } from "./dialogs.js";
import { actionButton, announceSuccess, warningBoxes } from "./messages.js";
import { bar, downloadButton, heading } from "./results.js";

const SCORES = {
  accuracy: ["Accuracy", "the share that it gets right"],
  balanced_accuracy: ["Balanced accuracy", "with all classes counting alike"],
  roc_auc: ["ROC AUC", "0.5 is guessing"],
  average_precision: ["Average precision", "how pure the top of its ranking is"],
  rmse: ["Typical error", "RMSE, in the target's units"],
  mae: ["Mean error", "in the target's units"],
  r2: ["R²", "the share of the variation that it explains"],
};
const METHODS_SHOWN = 5;

export function aboutModel({ task, classes, targets, target_column, report }) {
  const kind = task === "regression" ? "a number" : `one of ${classes.length} classes`;
  const what = targets ? Object.keys(targets).join(", ") : (target_column ?? kind);
  return `Predicts ${what}, and learnt from ${counted(report.graphs, "graph")}.`;
}

export function modelReport(model) {
  const { name, report } = model;
  const byTarget = report.targets ? Object.entries(report.targets) : [[undefined, report]];
  const records = () =>
    byTarget.map(([target, { scores }]) => ({ model: name, target, ...scores }));
  const href = linkTo("predict", { model: name, target: "" });
  return html(
    "article",
    { class: "card model" },
    heading(
      name,
      aboutModel(model),
      html("a", { class: "button primary", href }, "Predict with it"),
      downloadButton(`${name}-scores`, records),
      deleteModelButton(name),
    ),
    warningBoxes(report.warnings),
    html(
      "div",
      { class: "columns" },
      html(
        "div",
        { class: "scores" },
        byTarget.map(([key, { scores }]) => [
          html("h3", {}, key ? `How well it predicts ${key}` : "How well it does"),
          Object.entries(scores).map(scoreBar),
        ]),
        note("Measured on graphs that were held back while fitting."),
      ),
      html("div", {}, html("h3", {}, "What it looks at"), weightBars(report.kernel_weights)),
    ),
  );
}

function scoreBar([key, value]) {
  const [name, remark] = SCORES[key] ?? [key];
  return bar({ name, remark, value, fraction: key === "rmse" || key === "mae" ? null : value });
}

function weightBars(weights) {
  const total = (entries) => entries.reduce((sum, { weight }) => sum + weight, 0);
  return [...Map.groupBy(weights, ({ method }) => method.name)]
    .map(([name, entries]) => ({ name: methodTitle(name), remark: name, value: total(entries) }))
    .sort((one, other) => other.value - one.value)
    .slice(0, METHODS_SHOWN)
    .map((entry) => bar({ ...entry, fraction: entry.value }));
}

export function deleteModelButton(name) {
  async function remove() {
    if (!(await confirmLoss(`Delete the model ${name}?`, "The graphs stay.", "Delete"))) return;
    await call("DELETE", pathOf("models", name));
    change({ model: "" }, { replace: true, refresh: ["view"] });
    announceSuccess(`Deleted the model ${name}.`);
  }
  return actionButton("Delete the model…", remove, { class: "danger" });
}
