// A model's predictions for new graphs, and the nodes behind them.

import { post } from "../api.js";
import { brief, counted, html, note, rounded, row } from "../dom.js";
import { graphFigure } from "../drawing/figures.js";
import { linkTo } from "../navigation.js";
import { cards, drawingsOf } from "../parts/cards.js";
import { sheet } from "../parts/dialogs.js";
import { form, menuField, submitButton } from "../parts/form.js";
import { graphInput } from "../parts/graph-input.js";
import { warningBoxes } from "../parts/messages.js";
import { aboutModel, deleteModelButton } from "../parts/model-report.js";
import { panel } from "../parts/panel.js";
import { bar, downloadButton, emptyResult, heading, paged } from "../parts/results.js";
import { isGiven, keysOf, read, titleOf } from "../reading.js";
import { Mistake } from "../words/errors.js";

const CLASSES_SHOWN = 8;

export function predictView({ collection, models: all }) {
  const models = all.filter(({ task }) => task);
  if (!models.length)
    return emptyResult(
      html("p", {}, "Predictions come from a model, and there is none yet."),
      html("a", { class: "button primary", href: linkTo("fit") }, "Fit a model"),
    );
  const usual = models.findLast((model) => model.collection === collection?.name) ?? models[0];
  const placeholder = "One SMILES on each line, JSON, a list of edges… or drop a file";
  function fill(state, signal) {
    const model = state.model ? models.find(({ name }) => name === state.model) : usual;
    if (!model) throw new Mistake(`There is no model called ${state.model}. Choose another.`);
    if (isGiven(state, "input")) return result(model, state, signal);
    return emptyResult(html("p", {}, aboutModel(model)), deleteModelButton(model.name));
  }
  return [
    form(
      {},
      graphInput("New graphs", "input", { collection: collection?.name, placeholder, rows: 3 }),
      row(
        menuField(
          "Model",
          "model",
          models.map(({ name }) => [name]),
          usual.name,
        ),
        submitButton("Predict"),
      ),
    ),
    panel([...keysOf("input"), "model", "target"], fill, { class: "result", reveals: true }),
  ];
}

const predict = ({ name, task }, graphs, explain, signal) =>
  post(task === "regression" ? "predict" : "classify", { model: name, graphs, explain }, signal);

async function result(model, state, signal) {
  const { graphs, warnings } = await read(state, "input", signal);
  const answer = await predict(model, graphs, undefined, signal);
  const keys = Object.keys(model.targets ?? {});
  const key = keys.includes(state.target) ? state.target : keys[0];
  // Explaining takes longer, so it is done only for the graphs in sight.
  async function explained(positions, signal) {
    const some = positions.map((at) => graphs[at]);
    const { predictions } = await predict(model, some, true, signal).catch((error) => {
      if (error.code !== "too_expensive") throw error;
      return { predictions: positions.map((at) => answer.predictions[at]) };
    });
    return predictions.map((prediction) => ({ ...prediction, ...prediction.targets?.[key] }));
  }
  const title = (at) => titleOf(graphs[at]) || `Graph ${at + 1}`;
  const item = (prediction, at) => ({
    graph: graphs[at],
    contributions: prediction.contributions,
    title: title(at),
    remark: [
      html("b", { class: "prediction" }, verdict(prediction)),
      certainty(prediction),
      doubt(prediction),
    ],
    opens: { open: String(at + 1) },
  });
  const page = async (positions, signal) =>
    cards(
      (await explained(positions, signal)).map((each, at) => item(each, positions[at])),
      signal,
    );
  async function details({ open }, signal) {
    const at = Number(open) - 1;
    if (!graphs[at]) throw new Mistake(`There is no graph ${open} among these.`);
    const [[prediction], [drawing]] = await Promise.all([
      explained([at], signal),
      drawingsOf([graphs[at]], signal),
    ]);
    return inFull(title(at), prediction, drawing, answer.coverage);
  }
  const records = () => answer.predictions.map((prediction, at) => record(graphs[at], prediction));
  return [
    heading(
      `${counted(graphs.length, "prediction")} by ${model.name}`,
      (model.targets?.[key] ?? model).task === "regression"
        ? "Orange nodes raise the number, and blue ones lower it."
        : "Orange nodes speak for the class, and blue ones against it.",
      keys.length &&
        form(
          { class: "" },
          menuField(
            "Show",
            "target",
            keys.map((each) => [each]),
          ),
        ),
      downloadButton(`${model.name}-predictions`, records),
    ),
    warningBoxes(warnings, answer.warnings),
    paged([...graphs.keys()], page),
    sheet(details),
  ];
}

const verdict = ({ label, value }) => (value === undefined ? brief(label) : rounded(value));

function certainty({ probabilities, interval }) {
  if (probabilities)
    return `${Math.round(100 * Math.max(...Object.values(probabilities)))}% likely`;
  return interval ? endsOf(interval).join(" to ") : "";
}

/** With no more digits than the width of the range deserves. */
function endsOf([low, high]) {
  const decimals = Math.min(8, Math.max(0, 1 - Math.floor(Math.log10(high - low))));
  return [low.toFixed(decimals), high.toFixed(decimals)];
}

const doubt = ({ in_domain }) =>
  in_domain === false && html("span", { class: "doubt" }, "Unlike the training graphs");

function inFull(title, prediction, drawing, coverage) {
  const { probabilities = {}, interval, in_domain, domain_reason, contributions } = prediction;
  const range = interval && `Between ${endsOf(interval).join(" and ")}.`;
  const promise = `Such ranges hold the true value ${Math.round(100 * coverage)}% of the time.`;
  return [
    html("h2", {}, `Predicted for ${title}: ${verdict(prediction)}`),
    interval && note(in_domain === false ? range : `${range} ${promise}`),
    in_domain === false && warningBoxes([`Do not rely on this prediction: ${domain_reason}`]),
    graphFigure(drawing, { contributions }),
    Object.entries(probabilities)
      .sort(([, one], [, other]) => other - one)
      .slice(0, CLASSES_SHOWN)
      .map(([name, value]) => bar({ name, value, fraction: value })),
  ];
}

function record({ id, metadata }, prediction) {
  const columns = ({ label, value, probabilities, interval }) =>
    probabilities
      ? [
          ["prediction", label],
          ...Object.entries(probabilities).map(([name, p]) => [`p(${name})`, p]),
        ]
      : [
          ["prediction", value],
          ["low", interval?.[0]],
          ["high", interval?.[1]],
        ];
  const entries = prediction.targets
    ? Object.entries(prediction.targets).flatMap(([key, own]) =>
        columns(own).map(([name, value]) => [`${key} ${name}`, value]),
      )
    : columns(prediction);
  return { id, ...Object.fromEntries(entries), in_domain: prediction.in_domain, metadata };
}
