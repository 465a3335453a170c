// The page's one state, which is the address: #view?key=value&key=value.
// Whatever depends on it calls `follow`, and whatever alters it calls `change` or is a link.

import { isStandIn, standInFor, valueBehind } from "./tab-storage.js";

// In SMILES typed into an address, as in [NH4+], a plus is a charge and not a space.
const CHARGE = /(?<=[A-Za-z\d+])\+(?=[+\d]*\])/g;

const followers = new WeakMap();
let current = stateAt(location.hash);

/** The `view`, and a string for each key that has a value. `lost` says that some are missing. */
export const state = () => current;

export function stateAt(address) {
  const [, view, query] = /^#?([^?]*)\??(.*)/s.exec(address);
  const entries = [...new URLSearchParams(query.replace(CHARGE, "%2B"))]
    .filter(([, value]) => value)
    .map(([key, value]) => [key, isStandIn(value) ? valueBehind(value) : value]);
  const lost = entries.some(([, value]) => value === undefined);
  return { ...Object.fromEntries(entries), view: view || "compare", lost };
}

export function addressOf({ view, lost: _, ...values }) {
  const entries = Object.entries(values).filter(([, value]) => value);
  const query = new URLSearchParams(entries.map(([key, value]) => [key, standInFor(value)]));
  return entries.length ? `#${view}?${query}` : `#${view}`;
}

/** Go to a whole new state. Those who follow a key in `refresh` are told even if it is the same. */
export function go(next, { replace = false, refresh = [] } = {}) {
  const address = addressOf(next);
  if (address !== addressOf(current))
    history[replace ? "replaceState" : "pushState"](null, "", address);
  moveTo(stateAt(address), refresh);
}

/** Alter some keys. An empty value removes its key. */
export const change = (values, options) => go({ ...current, ...values }, options);

/** Show the view anew, since what the service holds has changed. */
export const reload = () => moveTo(current, ["view"]);

/** Call `update` now, and whenever one of `keys` changes while `element` is on the page. */
export function follow(element, keys, update) {
  element.dataset.follows = "";
  followers.set(element, { keys, update });
  update(current);
  return element;
}

function moveTo(next, refresh = []) {
  const before = current;
  current = next;
  const hasChanged = (key) => before[key] !== next[key] || refresh.includes(key);
  // Outer elements come first, so the inner ones that they replace are never told.
  for (const element of document.querySelectorAll("[data-follows]")) {
    const { keys, update } = followers.get(element);
    if (element.isConnected && (keys === "all" || keys.some(hasChanged))) update(current);
  }
}

addEventListener("hashchange", () => moveTo(stateAt(location.hash)));
