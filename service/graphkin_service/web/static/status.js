// Work in progress, and its warnings and errors.

import { byId, html } from "./dom.js";

/** Returns a function that runs `work(signal, warn)` and abandons the work that it ran before. */
export function tasksShownIn(id) {
  const box = byId(id);
  let latest;
  return async (work) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    const warn = (warnings) =>
      box.append(...warnings.map((text) => html("p", { class: "warning", role: "status" }, text)));
    box.replaceChildren();
    box.ariaBusy = "true";
    try {
      await work(signal, warn);
    } catch (error) {
      if (!signal.aborted) box.append(html("p", { class: "error", role: "alert" }, error.message));
    }
    if (!signal.aborted) box.ariaBusy = "false";
  };
}
