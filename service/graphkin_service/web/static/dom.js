// Making elements. Children that are strings become text, so nothing is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** Children may be nested in lists, and those that are false or empty are left out. */
export const present = (children) => children.flat(Infinity).filter(Boolean);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Among `attributes`, a function listens to the event of its name, and "--x" sets CSS. */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, click, attributes = {}) =>
  html("button", { type: "button", click, ...attributes }, text);

export const note = (...children) => html("p", { class: "note" }, children);

export const row = (...children) => html("div", { class: "row" }, children);

/** An id, label or target in full. */
export const textOf = (value) =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);

export function brief(value, length = 80) {
  const text = textOf(value);
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A measured value, to four digits unless it is whole. */
export const rounded = (value) =>
  Number.isInteger(value) || Math.abs(value) >= 1000
    ? value.toFixed(0)
    : String(Number(value.toPrecision(4)));
