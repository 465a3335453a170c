// Errors, warnings and news.

import { button, byId, html } from "../dom.js";
import { wordError, wordWarning } from "../words/errors.js";

export function errorBox(error, ...more) {
  const text = [error.preamble, wordError(error)].filter(Boolean).join(" ");
  return html("div", { class: "error", role: "alert" }, html("span", {}, text), more);
}

export const warningBoxes = (...lists) =>
  [...new Set(lists.flat())].map((text) => html("p", { class: "warning" }, wordWarning(text)));

/** Show `boxes` above the view, until they are dismissed or the user moves on. */
export function announce(...boxes) {
  const dismiss = button("×", () => notice.remove(), { class: "quiet", "aria-label": "Dismiss" });
  const notice = html("div", { class: "notice" }, html("div", {}, boxes), dismiss);
  (document.querySelector("dialog.sheet[open] .notices") ?? byId("notices")).append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

export const announceSuccess = (text, warnings = []) =>
  announce(html("p", { class: "success" }, text), warningBoxes(warnings));

/** Errors stay, since one may have come while the user was looking elsewhere. */
export function clearNews() {
  for (const notice of byId("notices").querySelectorAll(".notice:not(:has(.error))"))
    notice.remove();
}

/** A button that does one thing at a time, and announces a failure. */
export function actionButton(text, action, attributes) {
  const element = button(
    text,
    async () => {
      if (element.ariaBusy) return;
      element.ariaBusy = "true";
      try {
        await action();
      } catch (error) {
        if (error.name !== "AbortError") announce(errorBox(error));
      }
      element.ariaBusy = null;
    },
    attributes,
  );
  return element;
}
