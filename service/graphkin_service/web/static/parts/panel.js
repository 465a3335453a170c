// A part of the page that is worked out from the state, and never shows an earlier state's result.

import { button, html, present } from "../dom.js";
import { change, follow, state } from "../state.js";
import { errorBox } from "./messages.js";

const RETRY_MILLISECONDS = [500, 1000, 2000, 3000];
const LEAST_PIXELS_SHOWN = 220;

const controllers = new WeakMap();

/**
 * Shows what `fill(state, signal, show)` returns, and starts again when one of `keys` changes.
 * `show` displays something meanwhile. While the service is away, the panel keeps trying.
 * One that `reveals` scrolls to each new result that would be out of sight.
 */
export function panel(keys, fill, { reveals = false, ...attributes } = {}) {
  const element = html("div", { "data-panel": "", tabindex: -1, ...attributes });

  function put(...children) {
    const hadFocus = element.contains(document.activeElement);
    for (const inner of element.querySelectorAll("[data-panel]")) controllers.get(inner).abort();
    element.replaceChildren(...present(children));
    if (hadFocus) element.focus({ preventScroll: true });
  }

  async function run(attempt = 0) {
    const isWanted = reveals && element.isConnected && !attempt;
    controllers.get(element)?.abort();
    const { signal } = controllers.set(element, new AbortController()).get(element);
    const show = (...children) => {
      signal.throwIfAborted();
      put(children);
      if (isWanted) reveal(element);
    };
    if (!attempt) put(html("p", { class: "working", role: "status" }, "Working…"));
    try {
      show(await fill(state(), signal, show));
    } catch (error) {
      if (signal.aborted) return;
      // A link to a later page can outlive its listing.
      if (error.field === "cursor" && state().cursor)
        return change({ cursor: "" }, { replace: true });
      const retry = error.willPass
        ? html("span", {}, "The page will keep trying.")
        : !error.isInInput && button("Try again", () => run());
      put(errorBox(error, retry));
      if (!attempt) reveal(element);
      if (!error.willPass) return;
      await pause(RETRY_MILLISECONDS[attempt] ?? RETRY_MILLISECONDS.at(-1));
      if (!signal.aborted) run(attempt + 1);
    }
  }

  return follow(element, keys, () => run());
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function reveal(element) {
  const { top, height } = element.getBoundingClientRect();
  const isHidden = top < 0 || top + Math.min(height, LEAST_PIXELS_SHOWN) > innerHeight;
  if (isHidden) element.scrollIntoView();
}
