// Storing a file or pasted text, after a look at how it will be read.

import { call, pathOf, withQuery } from "../api.js";
import { counted, html, note, row } from "../dom.js";
import { cards } from "../parts/cards.js";
import { confirmLoss } from "../parts/dialogs.js";
import { asName, checkedName, form, menuField, submitButton, textField } from "../parts/form.js";
import { graphInput } from "../parts/graph-input.js";
import { announceSuccess, warningBoxes } from "../parts/messages.js";
import { panel } from "../parts/panel.js";
import { optionKeys, readingOptions } from "../parts/reading-options.js";
import { emptyResult, table } from "../parts/results.js";
import { convert, fileOf, isGiven, keysOf, stemOf, titleOf } from "../reading.js";
import { change, follow, go } from "../state.js";

const COLUMN_KEYS = ["target_column", "id_column"];
const GRAPHS_READ = 50;
const GRAPHS_SHOWN = 6;
const FORMATS =
  "Tables of SMILES or edges (CSV, Excel, Parquet), SDF, mol2, PDB, GraphML, GEXF, GML, DOT, " +
  "JSON, Pajek, matrices, TU data sets and more; also zipped, or several at once.";

export function addView({ collections }) {
  const placeholder = "Drop files here, or paste text, such as one SMILES on each line";
  const input = graphInput("Graphs", "input", { placeholder, rows: 4 });
  return [
    form({}, input, row(html("button", {}, "Preview"), note(FORMATS))),
    panel(keysOf("input"), (now, signal) => preview(now, collections, signal), {
      class: "result",
      reveals: true,
    }),
  ];
}

async function preview(now, collections, signal) {
  if (!isGiven(now, "input"))
    return emptyResult("You will see how they are read before anything is stored.");
  const file = fileOf(now, "input");
  // Without a choice of columns, every column shows up as metadata.
  const { graphs } = await convert(
    file,
    { ...readingOptions(now, "input"), limit: GRAPHS_READ },
    signal,
  );
  const columns = [...new Set(graphs.flatMap(({ metadata }) => Object.keys(metadata ?? {})))];
  // The choice for an earlier file may not apply to this one.
  for (const key of COLUMN_KEYS)
    if (now[key] && !columns.includes(now[key])) change({ [key]: "" }, { replace: true });
  const choices = (usual) => [["", usual], ...columns.map((name) => [name])];
  const hasTargets = graphs.some(({ target }) => target != null);
  return html(
    "div",
    { class: "card preview" },
    html("h2", {}, "Preview"),
    columns.length &&
      form(
        { class: "", replace: true },
        row(
          menuField("Target", "target_column", choices(hasTargets ? "As the file has it" : "None")),
          menuField("Names", "id_column", choices("As the file has them")),
          note("The target is what a model learns to predict. All columns are kept for filters."),
        ),
      ),
    destination(file, collections),
    panel(COLUMN_KEYS, (now, signal) => firstGraphs(file, now, columns, signal)),
  );
}

const allOptions = (now) => ({
  ...readingOptions(now, "input"),
  target_column: now.target_column,
  id_column: now.id_column,
});

async function firstGraphs(file, now, columns, signal) {
  const { graphs, warnings } = await convert(
    file,
    { ...allOptions(now), limit: GRAPHS_SHOWN },
    signal,
  );
  const cells = ({ id, target, metadata }) => [
    id,
    target,
    ...columns.map((key) => metadata?.[key]),
  ];
  return [
    warningBoxes(warnings),
    table(["Name", "Target", ...columns], graphs.map(cells)),
    await cards(
      graphs.map((graph) => ({ graph, title: titleOf(graph) })),
      signal,
    ),
  ];
}

function destination(file, collections) {
  const fallback = asName(stemOf(file.name)) || "graphs";
  const name = textField("Collection", "into", { fallback, list: "collections", required: "" });
  const input = name.querySelector("input");
  const remark = note();
  const describe = () => {
    const known = collections.find((each) => each.name === input.value.trim());
    remark.textContent = known
      ? `They will join the ${counted(known.count, "graph")} that it holds.`
      : "A new collection.";
  };
  input.addEventListener("input", describe);
  const names = html(
    "datalist",
    { id: "collections" },
    collections.map((each) => new Option(each.name)),
  );
  const action = (now, element) => store(file, checkedName(now.into), allOptions(now), element);
  return form(
    { class: "", action, replace: true },
    row(name, names, submitButton("Add the graphs"), follow(remark, ["into"], describe)),
  );
}

async function store(file, collection, options, element) {
  const answer = await upload(file, collection, options).catch((error) => {
    if (element.isConnected) throw error;
    throw Object.assign(error, { preamble: `Nothing was added to ${collection}.` });
  });
  if (!answer) return;
  if (element.isConnected) {
    // The next file is another matter, and should not inherit this one's choices.
    const used = [...optionKeys("input"), ...COLUMN_KEYS, "into", "input_file", "input_data"];
    change(Object.fromEntries(used.map((key) => [key, ""])), { replace: true });
    go({ view: "graphs", collection });
  }
  const { upserted, replaced, unchanged, warnings } = answer;
  const counts = [
    `Added ${counted(upserted - replaced - unchanged, "graph")} to ${collection}.`,
    replaced && `Replaced ${replaced.toLocaleString("en")}.`,
    unchanged && `It already had ${unchanged.toLocaleString("en")}.`,
  ];
  announceSuccess(counts.filter(Boolean).join(" "), warnings);
}

/** Returns nothing if stored graphs would be replaced, and the user does not want that. */
export async function upload(file, collection, options) {
  const path = pathOf("collections", collection, "graphs");
  const send = (replace) =>
    call("PUT", withQuery(path, { filename: file.name, ...options, replace }), file);
  try {
    return await send(false);
  } catch (error) {
    if (error.code !== "id_taken") throw error;
    const details = `${collection} has other graphs under some of these names, which will be lost.`;
    if (await confirmLoss("Replace stored graphs?", details, "Replace")) return send(true);
  }
}
