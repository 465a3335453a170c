// Calling the service. Paths are relative, so the page also works behind a proxy's prefix.

import { askForKey, keyHeader } from "./key.js";

/** `body` is an object, or text that is already JSON. */
export async function call(verb, path, body, { signal, type = "application/json" } = {}) {
  const response = await fetch(path, {
    method: verb,
    headers: { "Content-Type": type, ...keyHeader() },
    body: typeof body === "object" ? JSON.stringify(body) : body,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The service did not answer. Is it still running?");
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  const detail = isProblem ? parse(text).detail : `The service answered ${response.status}.`;
  if (response.status === 401) askForKey(detail);
  throw new Error(detail);
}

export const get = (path, signal) => call("GET", path, undefined, { signal });
export const post = (path, body, signal) => call("POST", path, body, { signal });

/** Every item of a listing such as "models". */
export async function listAll(name, signal) {
  const items = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await get(`${name}?${new URLSearchParams({ cursor, limit: 1000 })}`, signal);
    items.push(...page[name]);
    cursor = page.next_cursor;
  }
  return items;
}

/** A body from members that are already JSON, which keeps their long integers exact, and others. */
export function bodyWith(texts, values = {}) {
  const encoded = Object.entries(values).map(([key, value]) => [key, JSON.stringify(value)]);
  const members = [...Object.entries(texts), ...encoded].filter(([, text]) => text !== undefined);
  return `{${members.map(([key, text]) => `"${key}": ${text}`).join(", ")}}`;
}

// An id too long for a JavaScript number is kept as its digits, which the service takes as equal.
function parse(text) {
  if (!/[^.\d]\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) =>
    /^-?\d{16,}$/.test(context?.source) ? context.source : value,
  );
}
