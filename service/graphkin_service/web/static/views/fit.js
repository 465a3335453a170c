// Fitting a model on a collection, and the models that were fitted on it.

import { call, listAll, pathOf } from "../api.js";
import { html, note, row } from "../dom.js";
import { confirmLoss } from "../parts/dialogs.js";
import { filterField, filterOf, keysIn } from "../parts/filter-editor.js";
import {
  checkedName,
  menuField,
  simpleField,
  submitButton,
  textField,
  unusedName,
} from "../parts/form.js";
import { jobView, unfinishedJobs } from "../parts/jobs.js";
import { warningBoxes } from "../parts/messages.js";
import { modelReport } from "../parts/model-report.js";
import { emptyResult } from "../parts/results.js";
import { Mistake } from "../words/errors.js";

const RECIPES = { thorough: {}, quick: { method: "multiscale", predictor: "svm" } };
const EFFORTS = [
  ["thorough", "Thorough: try many methods"],
  ["quick", "Quick: one method"],
];
const TASKS = [
  ["", "Tell from the values"],
  ["classification", "A class"],
  ["regression", "A number"],
];

export async function fitView({ collection: { name: collection }, models }, signal) {
  const keys = (await keysIn(collection, signal)).map(({ key }) => key);
  const columns = keys.filter((key) => key !== "target" && key !== "smiles");
  const targets = [...keys.filter((key) => key === "target"), ...columns];
  if (!targets.length)
    return emptyResult(
      `The graphs of ${collection} have no target or other column to learn. Add them with one.`,
    );

  const groups = [
    ["", "Nothing"],
    ...(keys.includes("smiles") ? [["scaffold", "Molecules of one scaffold"]] : []),
    ...columns.map((key) => [key, `Graphs of one ${key}`]),
  ];
  const reports = (all, first) =>
    all
      .filter((model) => model.collection === collection && model.task)
      .sort((one, other) => (other.name === first) - (one.name === first))
      .map(modelReport);
  return jobView({
    fields: [
      targetsField(targets),
      row(
        menuField("Kind", "task", TASKS),
        menuField("Keep together", "group_by", groups),
        menuField("Effort", "effort", EFFORTS),
        textField("Model name", "name", { fallback: unusedName(collection, models), required: "" }),
        filterField(collection),
        submitButton("Fit a model"),
      ),
      note(
        "Graphs that are kept together are never used to score one another, which is a harder test.",
      ),
    ],
    start,
    finished: async ({ result }, signal) => [
      warningBoxes(result.warnings.filter((text) => !result.report.warnings.includes(text))),
      reports(await listAll("models", {}, signal), result.name),
    ],
    otherwise: () => reports(models),
    idle: "A model learns from the stored graphs to predict a class or a number for new ones.",
  });
}

/** In the state, the chosen keys have a line each. */
function targetsField(keys) {
  const boxes = keys.map((value) => html("input", { type: "checkbox", value }));
  const element = html(
    "fieldset",
    { class: "choices" },
    html("legend", {}, "What to predict"),
    boxes.map((box) => html("label", {}, box, box.value)),
  );
  Object.defineProperty(element, "value", {
    get: () => boxes.flatMap(({ checked, value }) => (checked ? [value] : [])).join("\n"),
    set: (text) => boxes.forEach((box) => (box.checked = text.split("\n").includes(box.value))),
  });
  return simpleField(element, "targets", keys[0] === "target" ? "target" : "");
}

async function start(state) {
  const { collection, task, group_by, effort } = state;
  const name = checkedName(state.name);
  const request = {
    collection,
    task,
    group_by,
    filter: filterOf(state),
    ...learnt(state),
    ...RECIPES[effort],
  };
  const [models, jobs] = await Promise.all([listAll("models"), unfinishedJobs()]);
  if (jobs.some(({ subject }) => subject.model === name))
    throw new Mistake(`A model called ${name} is being fitted now. Choose another name, or wait.`);
  const old = models.find((model) => model.name === name);
  if (
    old &&
    !(await confirmLoss(`Replace the model ${name}?`, "The present one will be lost.", "Replace"))
  )
    return;
  return call("PUT", pathOf("models", name), request);
}

function learnt({ targets }) {
  if (!targets) throw new Mistake("Tick what the model is to predict.");
  const keys = targets.split("\n");
  if (keys.length > 1) return { targets: keys };
  return keys[0] === "target" ? {} : { target_column: keys[0] };
}
