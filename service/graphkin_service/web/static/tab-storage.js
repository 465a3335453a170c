// What is kept beside the address until the tab closes.

const LONGEST_IN_ADDRESS = 20_000;
const PREFIX = "kept-in-tab-";

// The browser stores only a few megabytes, so larger values last until a reload.
const longValues = new Map();

export const recall = (key) => JSON.parse(sessionStorage.getItem(key)) ?? undefined;

export const forget = (key) => sessionStorage.removeItem(key);

/** Long values make way if the storage is full. What does not fit even then is not kept. */
export function keep(key, value) {
  const text = JSON.stringify(value);
  if (stores(key, text)) return;
  Object.keys(sessionStorage).filter(isStandIn).forEach(forget);
  stores(key, text);
}

function stores(key, text) {
  try {
    sessionStorage.setItem(key, text);
    return true;
  } catch {
    return false;
  }
}

export const isStandIn = (text) => text.startsWith(PREFIX);

/** `value` itself if an address can hold it, and otherwise a name under which it is kept. */
export function standInFor(value) {
  if (value.length <= LONGEST_IN_ADDRESS) return value;
  for (const [name, known] of longValues) if (known === value) return name;
  const name = PREFIX + crypto.getRandomValues(new Uint32Array(2)).join("");
  longValues.set(name, value);
  keep(name, value);
  return name;
}

export function valueBehind(name) {
  if (!longValues.has(name)) longValues.set(name, recall(name));
  return longValues.get(name);
}
