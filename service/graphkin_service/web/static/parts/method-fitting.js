// Some methods must learn the scale of a collection's numbers before they can search it.

import { call, listAll, pathOf, ServiceError } from "../api.js";
import { html } from "../dom.js";
import { change } from "../state.js";
import { asName, unusedName } from "./form.js";
import { untilFinished } from "./jobs.js";
import { actionButton, errorBox } from "./messages.js";
import { methodChoice } from "./method-menu.js";
import { emptyResult } from "./results.js";

/** Offers to fit the state's method as a model, and then to go on with that. */
export function offerToFit({ collection, method }, signal, show) {
  async function fit() {
    const choice = methodChoice(method);
    const stem = `${asName(collection)}-${choice.method.name ?? choice.method}`;
    const name = unusedName(stem, await listAll("models"));
    const request = { collection, ...choice, predictor: "none" };
    const { id } = await call("PUT", pathOf("models", name), request);
    const job = await untilFinished(id, signal, show);
    if (job.error) return show(errorBox(new ServiceError(job.error)));
    change(job.result ? { method: `model:${name}` } : {}, { refresh: ["view"] });
  }
  return emptyResult(
    html(
      "p",
      {},
      `This method must first learn from ${collection}. What it learns is kept as a model.`,
    ),
    actionButton("Let it learn", fit, { class: "primary" }),
  );
}
