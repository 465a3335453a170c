// What opens over the view. The browser traps the focus in a dialog, and gives it back after.

import { button, html, row } from "../dom.js";
import { change, follow, state } from "../state.js";
import { panel } from "./panel.js";

/** Resolves to whether the user chose `verb`. Enter does so only in a field among `details`. */
export function ask(question, details, verb, { isDangerous = false } = {}) {
  const submit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  const dialog = html(
    "dialog",
    { role: "alertdialog", "aria-label": question },
    html(
      "form",
      { submit },
      html("h2", {}, question),
      typeof details === "string" ? html("p", {}, details) : details,
      row(
        button("Cancel", () => dialog.close()),
        html("button", { class: isDangerous ? "danger" : "primary" }, verb),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

export const confirmLoss = (question, details, verb) =>
  ask(question, `${details} This cannot be undone.`, verb, { isDangerous: true });

/** The details of one item of a result: a panel that is shown while the state has `open`. */
export function sheet(fill) {
  const leave = () => change({ open: "", with: "" });
  const dialog = html("dialog", {
    class: "sheet",
    "aria-label": "Details",
    close: () => dialog.isConnected && !dialog.open && leave(),
    click: ({ target }) => target === dialog && leave(),
  });
  return follow(dialog, ["open"], ({ open }) => {
    dialog.replaceChildren();
    if (!open) return dialog.close();
    const close = button("Close", leave, { class: "close" });
    const content = panel(["with"], fill);
    dialog.append(html("div", {}, close, html("div", { class: "notices" }), content));
    // A view is put on the page only after all its parts are made.
    setTimeout(() => dialog.isConnected && state().open && !dialog.open && dialog.showModal());
  });
}
