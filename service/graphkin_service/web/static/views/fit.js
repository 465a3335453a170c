// Fitting a model on a collection, and the reports of those fitted on it.

import { call, get, listAll } from "../api.js";
import { chosenCollection } from "../collections.js";
import { bar, byId, counted, html, onSubmit, textOf } from "../dom.js";
import { tasksShownIn } from "../status.js";

const RECIPES = {
  Automatic: {},
  "Quick: one kernel": { method: "multiscale", predictor: "svm" },
  "Weigh three kernels": {
    method: ["vertex_histogram", "wl_oa", "shortest_path"],
    combine: "easymkl",
  },
  "Weigh the depths of WL": { method: "wl", orthogonalize: true, combine: "easymkl" },
};
const SCORE_NAMES = {
  balanced_accuracy: "balanced accuracy",
  roc_auc: "ROC AUC",
  rmse: "RMSE",
  r2: "R²",
};
const POLL_MILLISECONDS = 300;

const run = tasksShownIn("fit-status");
const [nameInput, recipes] = [byId("model-name"), byId("recipe")];
let job; // the fit under way, which goes on while other views are shown
let latest; // the name of the model fitted last

export function showFit() {
  run(async (signal, warn) => {
    await listReports(signal);
    if (job) await follow(signal, warn);
  });
}

async function fit(signal, warn) {
  const name = nameInput.value.trim();
  const taken = (await listAll("models", signal)).some((model) => model.name === name);
  if (taken && !confirm(`Replace the model ${name}?`)) return;
  const request = { collection: chosenCollection().name, ...RECIPES[recipes.value] };
  job = await call("PUT", `models/${encodeURIComponent(name)}`, request);
  await follow(signal, warn);
}

async function follow(signal, warn) {
  try {
    while (["queued", "running"].includes(job.status)) {
      showProgress();
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await get(`jobs/${job.id}`, signal);
    }
    const { status, result, error } = job;
    if (status === "failed") throw new Error(error.detail);
    if (status === "cancelled") warn(["The fit was cancelled."]);
    else warn(result.warnings.filter((text) => !result.report.warnings.includes(text)));
    latest = result?.name;
    await listReports(signal);
  } finally {
    if (!signal.aborted) job = undefined;
    showProgress();
  }
}

function showProgress() {
  byId("job").hidden = !job;
  byId("fit-button").disabled = Boolean(job);
  if (!job) return;
  byId("job-state").textContent =
    job.status === "queued" ? "Waiting" : `Fitting: ${Math.round(100 * job.progress)}%`;
  if (job.progress) byId("progress").value = job.progress;
  else byId("progress").removeAttribute("value");
}

async function listReports(signal) {
  const { name: collection } = chosenCollection();
  const models = await listAll("models", signal);
  let number = 1;
  while (models.some(({ name }) => name === `${collection}-${number}`)) number += 1;
  nameInput.value = `${collection}-${number}`;
  const reports = models
    .filter((model) => model.collection === collection && model.task)
    .sort((one, other) => (other.name === latest) - (one.name === latest))
    .map(report);
  const hint = `No model has been fitted on ${collection} yet. One learns to predict each graph's target.`;
  byId("reports").replaceChildren(
    ...(reports.length ? reports : [html("p", { class: "note" }, hint)]),
  );
}

function report({ name, task, report: { graphs, scores, kernel_weights, choice, warnings } }) {
  const scoreBars = Object.entries(scores).map(([key, score]) =>
    bar(SCORE_NAMES[key] ?? key, "", key === "rmse" ? null : score, score),
  );
  const weightBars = kernel_weights
    .toSorted((one, other) => other.weight - one.weight)
    .map(({ method, weight }) =>
      bar(method.name, remarkOn(method, kernel_weights), weight, weight),
    );
  const predictors = [...new Set(choice.map(({ predictor }) => predictor))].join(", ");
  const caveat = "From the folds that chose this model, so a little optimistic.";
  return html(
    "article",
    { class: "card" },
    html("h2", {}, name),
    html("p", { class: "note" }, `${task} by ${predictors}, on ${counted(graphs, "graph")}`),
    warnings.map((text) => html("p", { class: "warning" }, text)),
    html(
      "div",
      { class: "columns" },
      html(
        "div",
        {},
        html("h3", {}, "Validation scores"),
        scoreBars,
        html("p", { class: "note" }, caveat),
      ),
      html("div", {}, html("h3", {}, "Kernel weights"), weightBars),
    ),
  );
}

/** The parameters that tell a method from the others of its name. */
function remarkOn(method, kernels) {
  const namesakes = kernels.map((each) => each.method).filter(({ name }) => name === method.name);
  return Object.entries(method)
    .filter(([key, value]) => namesakes.some((other) => textOf(other[key]) !== textOf(value)))
    .map(([key, value]) => `${key}: ${[value ?? "none"].flat().join(", ") || "none"}`)
    .join("; ");
}

recipes.append(...Object.keys(RECIPES).map((name) => new Option(name)));
onSubmit(byId("fit-form"), () => run(fit));
byId("cancel").addEventListener("click", () =>
  run(async (signal, warn) => {
    await call("DELETE", `jobs/${job.id}`).catch((error) => warn([error.message]));
    await follow(signal, warn);
  }),
);
