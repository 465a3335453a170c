// Making elements. Children that are strings become text, so nothing is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Among `attributes`, a function listens to the event of its name, and "--x" sets CSS. */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/** An id, label or target in full. */
export const textOf = (value) =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);

export function brief(value, length = 80) {
  const text = textOf(value);
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A row with a name, a bar and a number; a button if `attributes` listens for clicks. */
export function bar(name, remark, fraction, value, attributes = {}) {
  return html(
    attributes.click ? "button" : "div",
    { class: "bar", ...attributes },
    html("span", {}, html("code", {}, name), " ", remark && html("small", {}, remark)),
    fraction == null
      ? html("span")
      : html("span", { class: "track", "--filled": `${100 * fraction}%` }),
    html("span", { class: "value" }, value?.toFixed(3)),
  );
}
