// Calling the service. Paths are relative, so the page also works behind a proxy's prefix.

import { askForKey, keyHeader } from "./key.js";

const PASSING_STATUSES = [429, 502, 503, 504];

/** A refusal by the service, as its problem document gives it, or its silence. */
export class ServiceError extends Error {
  constructor({ code, detail = "", field, status }) {
    super(detail);
    Object.assign(this, { code, field });
    this.isInInput = status === 422;
    this.willPass = code === "no_answer" || PASSING_STATUSES.includes(status);
  }
}

/** `body` is an object, or a Blob that is sent as it is. */
export async function call(verb, path, body, signal) {
  const isFile = body instanceof Blob;
  const type = isFile ? "application/octet-stream" : "application/json";
  const headers = { "Content-Type": type, ...keyHeader() };
  let response, text;
  try {
    body = isFile ? body : JSON.stringify(body);
    response = await fetch(path, { method: verb, headers, body, signal });
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : new ServiceError({ code: "no_answer" });
  }
  if (response.ok) return text && parse(text);
  const { status } = response;
  if (status === 401) askForKey();
  if (response.headers.get("Content-Type")?.includes("problem+json"))
    throw new ServiceError(parse(text));
  const code = PASSING_STATUSES.includes(status) ? "no_answer" : undefined;
  throw new ServiceError({ code, status, detail: `The service answered with status ${status}` });
}

export const get = (path, query, signal) => call("GET", withQuery(path, query), undefined, signal);
export const post = (path, body, signal) => call("POST", path, body, signal);

/** A path from its parts, which may be any text. */
export const pathOf = (...parts) => parts.map(encodeURIComponent).join("/");

/** Empty values are left out, and a list repeats its key. */
export function withQuery(path, query = {}) {
  const pairs = Object.entries(query)
    .flatMap(([key, value]) => [value].flat().map((item) => [key, item]))
    .filter(([, value]) => value != null && value !== "");
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** The items under `key` of every page that `pageAt(cursor)` gives. */
export async function allPages(key, pageAt) {
  const pages = [];
  do pages.push(await pageAt(pages.at(-1)?.next_cursor));
  while (pages.at(-1).next_cursor);
  return pages.flatMap((page) => page[key]);
}

/** Every item of a listing whose path ends in the key of its items, such as "models". */
export const listAll = (path, query, signal) =>
  allPages(path.split("/").at(-1), (cursor) =>
    get(path, { ...query, cursor, limit: 1000 }, signal),
  );

/** An id too long for a JavaScript number is kept as its digits, which the service takes as equal. */
export function parse(text) {
  if (!/[^.\d]\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) =>
    /^-?\d+$/.test(context?.source) && !Number.isSafeInteger(value) ? context.source : value,
  );
}
