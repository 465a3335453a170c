// Choosing a collection, and putting graphs into one.

import { bodyWith, call, listAll } from "./api.js";
import { byId, onSubmit } from "./dom.js";
import { onDrop, readText } from "./files.js";
import { tasksShownIn } from "./status.js";

const chooser = byId("collection");
const dialog = byId("add-dialog");
let known = [];

/** The chosen collection, with its `name` and `revision`; undefined if there is none. */
export const chosenCollection = () => known.find(({ name }) => name === chooser.value);

export const graphsPath = (name) => `collections/${encodeURIComponent(name)}/graphs`;

export async function listCollections(signal, preferred = chooser.value) {
  known = await listAll("collections", signal);
  const option = ({ name, count }) =>
    new Option(`${name} (${count.toLocaleString("en")})`, name, false, name === preferred);
  chooser.replaceChildren(...known.map(option));
}

/** `changed(warnings)` is called when another collection is chosen or graphs have been added. */
export function onCollectionChange(changed) {
  const add = async (name, text, labelKey) => {
    await listCollections();
    const question = `${name} exists. Add to it, replacing any graphs with the same ids?`;
    if (known.some((each) => each.name === name) && !confirm(question)) return;
    const { warnings } = await upload(name, text, labelKey ? { node_label: labelKey } : undefined);
    await listCollections(undefined, name);
    dialog.close();
    changed(warnings);
  };
  const [adding, welcoming] = [tasksShownIn("add-status"), tasksShownIn("welcome-status")];
  chooser.addEventListener("change", () => changed([]));
  byId("load-example").addEventListener("click", () =>
    welcoming(async () => add("compounds", await (await fetch("static/compounds.json")).text())),
  );
  onSubmit(byId("add-form"), () =>
    adding(async () => {
      const text = await readText(byId("add-file").files[0]);
      await add(byId("add-name").value.trim(), text, byId("add-label-key").value.trim());
    }),
  );
}

/** The text is not parsed here, which for a large file would freeze the page. */
function upload(name, text, fields) {
  const path = graphsPath(name);
  if (/^\s*\{\s*"graphs"/.test(text)) {
    return call(
      "PUT",
      path,
      fields ? text.replace("{", () => `{"fields": ${JSON.stringify(fields)},`) : text,
    );
  }
  if (/\}[ \t\r]*\n\s*\{/.test(text)) {
    const query = fields ? `?${new URLSearchParams({ fields: JSON.stringify(fields) })}` : "";
    return call("PUT", path + query, text, { type: "application/x-ndjson" });
  }
  if (!/^\s*[[{]/.test(text)) {
    throw new Error(
      "This file is not JSON or NDJSON. For other formats, use the command graphkin load.",
    );
  }
  return call(
    "PUT",
    path,
    bodyWith({ graphs: /^\s*\[/.test(text) ? text : `[${text}]` }, { fields }),
  );
}

function suggestName() {
  const stem = byId("add-file").files[0]?.name.replace(/\.[^.]*$/, "") ?? "";
  byId("add-name").value ||= stem.replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "");
}

function openDialog(files) {
  byId("add-form").reset();
  byId("add-status").replaceChildren();
  if (files) byId("add-file").files = files;
  suggestName();
  dialog.showModal();
}

for (const id of ["add-button", "welcome-add"])
  byId(id).addEventListener("click", () => openDialog());
byId("add-file").addEventListener("change", suggestName);
byId("add-close").addEventListener("click", () => dialog.close());
onDrop(document.body, openDialog);
