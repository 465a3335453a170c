// A menu of the service's methods and models. Each value is the JSON that picks it in a request.

import { get, listAll } from "./api.js";
import { html } from "./dom.js";

export async function listMethods(menu, signal) {
  const [listing, models] = await Promise.all([get("methods", signal), listAll("models", signal)]);
  const chosen = menu.value || JSON.stringify({ method: listing.default });
  const group = (label, key, items) => {
    const values = items.map(({ name }) => [name, JSON.stringify({ [key]: name })]);
    const options = values.map(([name, value]) => new Option(name, value, false, value === chosen));
    return options.length ? [html("optgroup", { label }, options)] : [];
  };
  menu.replaceChildren(
    ...group("Methods", "method", listing.methods),
    ...group("Models", "model", models),
  );
}

export const chosenMethod = (menu) => JSON.parse(menu.value || "{}");
