// The API key, which is kept for this tab only.

import { byId } from "./dom.js";
import { reload } from "./state.js";
import { keep, recall } from "./tab-storage.js";

const dialog = byId("key-dialog");

export function keyHeader() {
  const key = recall("key");
  return key ? { Authorization: `Bearer ${key}` } : {};
}

export function askForKey() {
  open(
    recall("key")
      ? "That key was not accepted. Check it and try again."
      : "This service needs a key. Ask whoever runs it for one.",
  );
}

function open(reason) {
  byId("key-reason").textContent = reason;
  if (!dialog.open) dialog.showModal();
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  keep("key", byId("key").value.trim());
  event.target.reset();
  dialog.close();
  reload();
});
byId("key-button").addEventListener("click", () => open("Only needed if the service has a key."));
byId("key-close").addEventListener("click", () => dialog.close());
