// Conditions on the target and the metadata, as rows. In the state they are the API's filter.

import { listAll, parse, pathOf } from "../api.js";
import { button, html, row, textOf } from "../dom.js";
import { Mistake } from "../words/errors.js";
import { commit, simpleField } from "./form.js";

const TESTS = {
  is: "is",
  ne: "is not",
  gte: "is at least",
  lte: "is at most",
  gt: "is above",
  lt: "is below",
  missing: "is missing",
  present: "has a value",
};
const WITHOUT_VALUE = { missing: null, present: { ne: null } };

export function filterOf({ filter }) {
  try {
    return filter && parse(filter);
  } catch {
    throw new Mistake("The filter in this link is cut short. Remove it, and enter it again.");
  }
}

/** The keys under which graphs of `collection` have single values or lists. */
export async function keysIn(collection, signal) {
  const keys = await listAll(pathOf("collections", collection, "keys"), {}, signal);
  return keys.filter(({ types }) => Object.keys(types).some((type) => !/object|null/.test(type)));
}

export function filterField(collection) {
  const rows = html("div", { class: "conditions" });
  const suggestions = html("datalist", { id: "filter-keys" });
  // They are only a help, and listing them takes a pass over the collection.
  const suggest = async () => {
    const keys = await keysIn(collection).catch(() => []);
    suggestions.replaceChildren(...keys.map(({ key }) => new Option(key)));
  };
  const add = () => {
    rows.append(conditionRow({}));
    rows.lastChild.querySelector("input").focus();
  };
  const element = html(
    "div",
    { class: "filter" },
    rows,
    suggestions,
    button("+ Add a filter", add, { class: "quiet" }),
  );
  rows.addEventListener("focusin", suggest, { once: true });
  Object.defineProperty(element, "value", {
    get: () => filterText([...rows.children].map((each) => each.condition())),
    set: (text) => rows.replaceChildren(...conditionsIn(text).map(conditionRow)),
  });
  return simpleField(element, "filter");
}

/** A condition that rows cannot express has its `json` alone, and can only be removed. */
function conditionRow({ key = "", test = "is", text = "", json }) {
  const input = (name, value, more) =>
    html("input", { "aria-label": name, placeholder: name, value, autocomplete: "off", ...more });
  const keyInput = input("Column", key, { list: "filter-keys" });
  const textInput = input("Value", text);
  const options = Object.entries(TESTS).map(
    ([id, words]) => new Option(words, id, false, id === test),
  );
  const showValue = () => (textInput.hidden = menu.value in WITHOUT_VALUE);
  const menu = html("select", { "aria-label": "Test", change: showValue }, options);
  showValue();
  const remove = () => {
    const editor = element.closest(".filter");
    element.remove();
    editor.lastChild.focus();
    commit(editor);
  };
  const element = row(
    json ? html("code", {}, json) : [keyInput, menu, textInput],
    button("×", remove, { class: "quiet", "aria-label": "Remove this filter" }),
  );
  element.condition = () => ({
    key: keyInput.value,
    test: menu.value,
    text: textInput.value.trim(),
    json,
  });
  return element;
}

/** All conditions must hold, but several "is" on one key are alternatives. */
function filterText(conditions) {
  const [alternatives, parts] = [new Map(), []];
  for (const { key, test, text, json } of conditions) {
    if (json) parts.push(json);
    else if (!key || !(text || test in WITHOUT_VALUE)) continue;
    else if (test === "is")
      alternatives.set(key, [...(alternatives.get(key) ?? []), ...readings(text)]);
    else parts.push(JSON.stringify({ [key]: wanted(test, text) }));
  }
  if (alternatives.size) parts.unshift(JSON.stringify(Object.fromEntries(alternatives)));
  return parts.length > 1 ? `{"$and":[${parts}]}` : (parts[0] ?? "");
}

function wanted(test, text) {
  if (test in WITHOUT_VALUE) return WITHOUT_VALUE[test];
  if (test === "ne") return { ne: readings(text) };
  return { [test]: Number.isFinite(Number(text)) ? Number(text) : text };
}

/** What is typed as 1.50 or true may be stored as that text, or as what it means. */
function readings(text) {
  if (/^(true|false)$/i.test(text)) return [text, /^t/i.test(text)];
  const isDecimal = /^-?\d*\.\d+$/.test(text) && String(Number(text)) !== text;
  return isDecimal ? [text, Number(text)] : [text];
}

function conditionsIn(text) {
  try {
    return text ? conditionsOf(parse(text)) : [];
  } catch {
    return [{ json: text }];
  }
}

function conditionsOf(filter) {
  const typed = (values) =>
    [values]
      .flat()
      .filter((value, at, all) => at === 0 || readings(textOf(all[at - 1]))[1] !== value);
  return Object.entries(filter).flatMap(([key, value]) => {
    if (key === "$and") return value.flatMap(conditionsOf);
    const asJson = [{ json: JSON.stringify({ [key]: value }) }];
    if (key.startsWith("$")) return asJson;
    if (value === null) return [{ key, test: "missing" }];
    if (value.ne === null && Object.keys(value).length === 1) return [{ key, test: "present" }];
    const tests = value.constructor === Object ? Object.entries(value) : [["is", value]];
    if (tests.some(([test, values]) => !(test in TESTS) || typed(values).includes(null)))
      return asJson;
    return tests.flatMap(([test, values]) =>
      typed(values).map((each) => ({ key, test, text: textOf(each) })),
    );
  });
}
