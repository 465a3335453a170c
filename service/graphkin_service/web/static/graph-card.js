// A card that shows one graph, and lets it be edited, pasted or dropped.

import { brief, counted, html, onSubmit } from "./dom.js";
import { onDrop, readText } from "./files.js";

const LONGEST_EDITED = 100_000; // characters; a text area with far more makes typing crawl

export function factsOf({ target, num_nodes, num_edges, nodes, edges }) {
  const part = (drawn, all, noun) => (drawn < all ? `${drawn} of ` : "") + counted(all, noun);
  const size = `${part(nodes.length, num_nodes, "node")}, ${part(edges.length, num_edges, "edge")}`;
  return target == null ? size : `${brief(target, 24)} · ${size}`;
}

export class GraphCard {
  #figure = html("div");
  #editor = html("textarea", { spellcheck: false, input: () => (this.#source = null) });
  #labelKey = html("input", { autocomplete: "off" });
  #source = null; // a file, while the graph is not in the editor

  /** `changed` is called when the user has given another graph. */
  constructor(element, name, changed) {
    this.name = name;
    const open = ([file]) => {
      this.#source = file;
      changed();
    };
    const chooser = html("input", { type: "file" });
    chooser.addEventListener("change", () => chooser.files.length && open(chooser.files));
    const form = html(
      "form",
      {},
      html("label", {}, `${name} as JSON, compact or node-link`, this.#editor),
      html("label", {}, "Or a file", chooser),
      html("label", {}, "Key of the node labels, if not “label”", this.#labelKey),
      html("div", {}, html("button", { class: "primary" }, "Use this graph")),
    );
    onSubmit(form, changed);
    onDrop(element, open);
    element.append(
      this.#figure,
      html("details", {}, html("summary", {}, "Edit, paste or drop a graph"), form),
    );
  }

  /** What a request needs as `fields` to read this graph, if anything. */
  get fields() {
    const key = this.#labelKey.value.trim();
    return key ? { node_label: key } : undefined;
  }

  set fields(fields) {
    this.#labelKey.value = fields?.node_label ?? "";
  }

  set(graph) {
    const members = Object.entries(graph).map(
      ([key, value]) => `  "${key}": ${JSON.stringify(value)}`,
    );
    this.setText(`{\n${members.join(",\n")}\n}`);
  }

  setText(text) {
    const long = text.length > LONGEST_EDITED;
    this.#editor.value = long ? "" : text;
    this.#editor.placeholder = long ? "This graph is too long to show here." : "";
    this.#source = long ? new File([text], "the graph") : null;
  }

  /** The graph as JSON text. */
  async read() {
    const file = this.#source;
    const text = file ? await readText(file) : this.#editor.value;
    if (file && file === this.#source) this.setText(text);
    try {
      JSON.parse(text);
    } catch (error) {
      throw new Error(
        `${this.name} is not one JSON object (${error.message}). Write it like {"edges": [[0, 1]]}.`,
      );
    }
    return text;
  }

  show(drawing, picture) {
    const title = html("h2", {}, brief(drawing.id) || this.name);
    const caption = html(
      "div",
      { class: "caption" },
      title,
      html("span", { class: "note" }, factsOf(drawing)),
    );
    this.#figure.replaceChildren(caption, picture);
  }

  clear() {
    this.#figure.replaceChildren(html("h2", {}, this.name));
  }
}
