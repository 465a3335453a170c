// Forms whose fields show the state, and put their values into it when they are submitted.

import { html, textOf } from "../dom.js";
import { belongsToCollection } from "../navigation.js";
import { change, follow, state } from "../state.js";
import { forget, keep, recall, standInFor } from "../tab-storage.js";
import { Mistake } from "../words/errors.js";
import { announce, errorBox } from "./messages.js";

// What these keys point to is gone once a form asks something new.
const PLACE_IN_RESULT = { cursor: "", from: "", cluster: "", open: "", with: "" };

const fields = new WeakMap();

/** Ties `element` to `keys`: `write(state)` shows them, and `read()` returns their new values. */
export function field(element, keys, { read, write, submitted }) {
  element.dataset.field = "";
  fields.set(element, { read, submitted });
  return follow(element, keys, write);
}

/** Ties the `value` of `control` to one key. Until it is submitted, it is kept as a draft. */
export function simpleField(control, key, fallback = "") {
  const draftKey = `draft ${state().view} ${key} ${belongsToCollection(key) && state().collection}`;
  const edited = () => standInFor(state()[key] ?? "");
  control.addEventListener("input", () => keep(draftKey, { of: edited(), text: control.value }));
  return field(control, [key], {
    read: () => ({ [key]: control.value }),
    submitted: () => forget(draftKey),
    write(now) {
      const draft = recall(draftKey);
      const text = draft?.of === edited() ? draft.text : (now[key] ?? fallback);
      // An address may hold a value that the menu does not offer.
      if (control.options && ![...control.options].some(({ value }) => value === text))
        control.append(new Option(text));
      if (control.value !== text) control.value = text;
    },
  });
}

export const labelled = (text, ...children) => html("label", {}, html("span", {}, text), children);

export function textField(label, key, { fallback, ...attributes } = {}) {
  const input = html("input", { name: key, autocomplete: "off", ...attributes });
  return labelled(label, simpleField(input, key, fallback));
}

/** Each of `choices` is a value and its text. The first is the default. */
export function menuField(label, key, choices, fallback = choices[0][0]) {
  const options = choices.map(([value, text = value]) => new Option(textOf(text), value));
  return labelled(label, simpleField(html("select", { name: key }, options), key, fallback));
}

export const similarityField = (fallback) =>
  textField("Least similarity", "min_similarity", {
    ...{ type: "number", min: 0.01, max: 1, step: "any", required: "" },
    fallback,
  });

export const countField = (fallback, max) =>
  textField("How many", "k", { type: "number", min: 1, max, required: "", fallback });

export const submitButton = (text) => html("button", { class: "primary" }, text);

/** Submit the form around `control`, with `values` on top of those of its fields. */
export const commit = (control, values = {}) =>
  control.dispatchEvent(new CustomEvent("commit", { bubbles: true, detail: values }));

/**
 * Without an `action`, choosing from a menu submits the form too. With one, the button runs
 * `action(state)`, once at a time, after the fields have been put into the state.
 */
export function form({ action, replace, class: kind = "card" }, ...children) {
  const failure = html("div");
  const element = html("form", { class: kind }, children, failure);

  function save(extra, { again = false } = {}) {
    const own = [...element.querySelectorAll("[data-field]")].map((each) => fields.get(each));
    const values = Object.assign({}, ...own.map(({ read }) => read()), extra);
    for (const { submitted } of own) submitted?.();
    const refresh = again ? Object.keys(values) : [];
    change({ ...PLACE_IN_RESULT, ...values }, { refresh, replace });
  }

  element.addEventListener("commit", ({ detail }) => save(detail));
  element.addEventListener("change", ({ target }) => {
    if (!action && target.matches("select[data-field]") && element.checkValidity()) save();
  });
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!action) return save({}, { again: true });
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    failure.replaceChildren();
    save({});
    try {
      await action(state(), element);
    } catch (error) {
      if (element.isConnected) failure.append(errorBox(error));
      else announce(errorBox(error));
      failure.scrollIntoView({ block: "nearest" });
    }
    element.ariaBusy = null;
  });
  return element;
}

/** `text` as the name of a collection or a model. */
export function checkedName(text = "") {
  const name = text.trim();
  if (/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u.test(name)) return name;
  throw new Mistake(
    "A name starts with a letter or a digit, and may go on with dots, dashes and underscores, " +
      `but no spaces. Try “${asName(name) || "my-graphs"}”.`,
  );
}

export const asName = (text) =>
  text
    .replace(/[^\p{L}\p{N}_]+/gu, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 100);

/** `stem` with the first number that makes it differ from the names of `others`. */
export function unusedName(stem, others) {
  let number = 1;
  while (others.some(({ name }) => name === `${stem}-${number}`)) number += 1;
  return `${stem}-${number}`;
}
