// Where graphs are typed, dropped or picked. A file or a stored graph stands in front of the
// text, which stays, and counts again once that is removed or the text is edited.

import { get, pathOf } from "../api.js";
import { brief, button, html, row, textOf } from "../dom.js";
import { stateOfFiles } from "../reading.js";
import { ask } from "./dialogs.js";
import { commit, field, labelled, simpleField } from "./form.js";
import { announce, errorBox } from "./messages.js";
import { optionsBox } from "./reading-options.js";

const SUGGESTED_IDS = 200;

/** With a `collection`, one of its graphs can be picked. */
export function graphInput(label, key, { collection, placeholder, rows = 2 }) {
  const [ID, FILE, DATA] = [`${key}_id`, `${key}_file`, `${key}_data`];
  const nothing = { [ID]: "", [FILE]: "", [DATA]: "" };
  const text = html("textarea", { name: key, rows, placeholder, spellcheck: "false" });
  const chip = html("div", { class: "chip" });
  let inFront;

  function putInFront(values) {
    inFront = { [ID]: values[ID], [FILE]: values[FILE], [DATA]: values[DATA] };
    const name = values[ID] ? `Stored: ${brief(values[ID])}` : values[DATA] && values[FILE];
    const remove = () => (choose({}), text.focus());
    chip.hidden = !name;
    chip.replaceChildren(
      html("span", {}, name),
      button("×", remove, { class: "quiet", "aria-label": `Remove ${name}` }),
    );
  }
  function choose(values) {
    putInFront({ ...nothing, ...values });
    chip.dispatchEvent(new Event("input", { bubbles: true }));
    commit(chip, values);
  }
  const take = (files) =>
    stateOfFiles(key, [...files]).then(choose, (error) => announce(errorBox(error)));
  async function pick() {
    const id = await pickStored(collection);
    if (id) choose({ collection, [ID]: id });
  }

  const chooser = html("input", { type: "file", multiple: "", hidden: "" });
  chooser.addEventListener("change", () => take(chooser.files).then(() => (chooser.value = "")));
  text.addEventListener("input", () => putInFront(nothing));
  text.addEventListener("keydown", ({ key: pressed, ctrlKey, metaKey }) => {
    if (pressed === "Enter" && (ctrlKey || metaKey)) text.form.requestSubmit();
  });
  const element = html(
    "div",
    { class: "graph-input", role: "group", "aria-label": label },
    labelled(label, simpleField(text, key)),
    field(chip, [ID, FILE, DATA], { read: () => inFront, write: putInFront }),
    row(
      button("Choose a file…", () => chooser.click(), { class: "quiet" }),
      collection && button("Pick a stored graph…", pick, { class: "quiet" }),
      optionsBox(key),
      chooser,
    ),
  );
  onDrop(element, take);
  return element;
}

export function onDrop(element, take) {
  element.addEventListener("dragover", (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
  element.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    take([...event.dataTransfer.files]);
  });
}

export async function someIds(collection, limit, signal) {
  const { graphs } = await get(pathOf("collections", collection, "graphs"), { limit }, signal);
  return graphs.map(({ id }) => textOf(id));
}

async function pickStored(collection) {
  const input = html("input", { list: "stored-ids", autocomplete: "off", required: "" });
  const suggestions = html("datalist", { id: "stored-ids" });
  someIds(collection, SUGGESTED_IDS).then(
    (ids) => suggestions.append(...ids.map((id) => new Option(id, id))),
    () => {}, // a name can be typed without them
  );
  const details = [labelled("Its name", input), suggestions];
  return (await ask(`Pick a graph of ${collection}`, details, "Pick")) && input.value;
}
