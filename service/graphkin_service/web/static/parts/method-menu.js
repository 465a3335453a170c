// The choice of a method. In the state it is a name, JSON with parameters, or "model:NAME".

import { html } from "../dom.js";
import { Mistake } from "../words/errors.js";
import { METHOD_GROUPS, methodSummary, methodTitle } from "../words/methods.js";
import { labelled, simpleField } from "./form.js";

const MODEL = "model:";

/** The members of a request that choose `value`. */
export function methodChoice(value) {
  if (!value) return {};
  if (value.startsWith(MODEL)) return { model: value.slice(MODEL.length) };
  try {
    return { method: value.startsWith("{") ? JSON.parse(value) : value };
  } catch {
    throw new Mistake("The method in this link is cut short. Choose one from the menu.");
  }
}

/** Methods that must be fitted are offered only where the service `canFit` them on the spot. */
export function methodField({ methods, defaultMethod, models }, { canFit = false } = {}) {
  const offered = methods.filter(({ needs_fit }) => canFit || !needs_fit).map(({ name }) => name);
  const option = (value) => {
    const { method } = methodChoice(value);
    const text = method.name ? methodTitle(value) : `${methodTitle(value)} (${value})`;
    return offered.includes(method.name ?? method) && new Option(text, value);
  };
  const group = (label, options) => options.some(Boolean) && html("optgroup", { label }, options);
  const menu = html(
    "select",
    { name: "method" },
    Object.entries(METHOD_GROUPS).map(([label, each]) =>
      group(label, Object.keys(each).map(option)),
    ),
    group(
      "As a model sees them",
      models.map(({ name }) => new Option(name, MODEL + name)),
    ),
  );
  return labelled("Method", simpleField(menu, "method", defaultMethod));
}

/** A sentence on the method that `answer` was computed with, when `value` was asked for. */
export function aboutMethod(value, { method: { name } }) {
  const { model } = methodChoice(value);
  const known = methodSummary(value) ? value : name;
  const title = methodTitle(known) + (model ? `, as in the model ${model}` : "");
  return `${title}. ${methodSummary(known)}`;
}
