// From what was typed, dropped or picked to graphs. The service does the reading.
//
// An input called "a" has these keys in the state: `a` is its text, `a_file` and `a_data` are a
// file's name and bytes, `a_id` names a stored graph, and further keys hold its reading options.

import { post, withQuery } from "./api.js";
import { brief } from "./dom.js";
import { optionKeys, readingOptions } from "./parts/reading-options.js";
import { Mistake } from "./words/errors.js";
import { zipOf } from "./zip.js";

const PASTED = "pasted";

// The readers go by a file's name, which pasted text lacks. The first match counts.
const SUFFIXES = [
  [/^\s*(\{|\[\s*[{\]])/, "json"],
  [/^\s*(?=<)[^]*<gexf/, "gexf"],
  [/^\s*(?=<)[^]*<gxl/, "gxl"],
  [/^\s*</, "graphml"],
  [/^M {2}END/m, "sdf"],
  [/^@<TRIPOS>/m, "mol2"],
  [/^(ATOM {2}|HETATM) *\d+ /m, "pdb"],
  [/^\s*%%MatrixMarket/, "mtx"],
  [/^\*vertices/im, "net"],
  [/^[ \t]*(strict\s+)?(di)?graph\b[^{[\n]*\n?[ \t]*\{/im, "dot"],
  [/^[ \t]*graph\s*\[/m, "gml"],
  [/^\s*>>(graph|sparse)6<</, "g6"],
  [/^\s*\S+\s*$/, "smi"],
];

export const isGiven = (state, key) =>
  Boolean(state[`${key}_id`] || state[`${key}_data`] || state[key]?.trim());

/** The keys of the state that the input `key` reads. */
export const keysOf = (key) => [key, `${key}_id`, `${key}_file`, `${key}_data`, ...optionKeys(key)];

/** The state that holds `files`. Several become one archive, so that they are read together. */
export async function stateOfFiles(key, files) {
  if (files.length > 1 && files.some(({ name }) => /\.zip$/i.test(name)))
    throw new Mistake("A zip archive cannot be read beside other files. Bring it on its own.");
  const [first] = files;
  const name =
    files.length > 1 ? `${stemOf(first.name)} and ${files.length - 1} more.zip` : first.name;
  const blob = files.length > 1 ? await zipOf(files) : first;
  if (!blob.size) throw new Mistake(`${name} is empty.`);
  const address = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () =>
      reject(new Mistake(`${name} cannot be read. If it is a folder, zip it.`));
    reader.readAsDataURL(blob);
  });
  const data = address.slice(address.lastIndexOf(",") + 1);
  return { [`${key}_file`]: name, [`${key}_data`]: data, [`${key}_id`]: "" };
}

export const stemOf = (name) => name.replace(/(\.[^.]*)?(\.gz)?$/i, "");

/** The input's file, or its text as one. */
export function fileOf(state, key) {
  const data = state[`${key}_data`];
  if (!data) {
    const [, suffix = "txt"] = SUFFIXES.find(([sign]) => sign.test(state[key])) ?? [];
    return new File([state[key]], `${PASTED}.${suffix}`);
  }
  const text = atob(data);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new File([bytes], state[`${key}_file`]);
}

/** The `graphs` that the input holds, as requests take them, and the readers' `warnings`. */
export async function read(state, key, signal, { limit } = {}) {
  const id = state[`${key}_id`];
  if (id) return { graphs: [{ collection: state.collection, id }], warnings: [] };
  return convert(fileOf(state, key), { ...readingOptions(state, key), limit }, signal);
}

export const convert = (file, options, signal) =>
  post(withQuery("convert", { filename: file.name, ...options }), file, signal);

/** What to call a graph. A molecule that is only numbered is better known by its SMILES. */
export function titleOf({ id, smiles, metadata }) {
  if (id === PASTED) return "";
  const isNamed = id != null && !/^\d+$/.test(id);
  return brief(isNamed ? id : (smiles ?? metadata?.smiles ?? id), 60);
}
