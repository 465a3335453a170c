// The API key, which is kept for this tab only.

import { byId, onSubmit } from "./dom.js";

const STORED_AS = "graphkin-key";
const dialog = byId("key-dialog");

export function keyHeader() {
  const key = sessionStorage.getItem(STORED_AS);
  return key ? { Authorization: `Bearer ${key}` } : {};
}

export function askForKey(reason = "") {
  byId("key-reason").textContent = reason;
  byId("key-reason").hidden = !reason;
  if (!dialog.open) dialog.showModal();
}

export function onNewKey(action) {
  onSubmit(byId("key-form"), () => {
    sessionStorage.setItem(STORED_AS, byId("key").value.trim());
    byId("key-form").reset();
    dialog.close();
    action();
  });
}

byId("key-button").addEventListener("click", () => askForKey());
byId("key-close").addEventListener("click", () => dialog.close());
