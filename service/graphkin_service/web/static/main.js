// The frame of the page: its menus, the choice of a collection, and the view that the state names.

import { get, listAll } from "./api.js";
import { byId, html } from "./dom.js";
import { linkTo, rememberView, within } from "./navigation.js";
import { onDrop } from "./parts/graph-input.js";
import { jobTray } from "./parts/jobs.js";
import { announce, clearNews, errorBox } from "./parts/messages.js";
import { panel } from "./parts/panel.js";
import { emptyResult } from "./parts/results.js";
import { stateOfFiles } from "./reading.js";
import { change, follow, go, state, stateAt } from "./state.js";
import { VIEWS } from "./views.js";
import { welcome } from "./views/welcome.js";

const LOST =
  "A file or a long text was too large for this link, and stayed in the tab where it was " +
  "entered. Enter it again.";

const picker = byId("collection");

async function showView({ view, collection: name, lost }, signal) {
  if (!VIEWS.has(view)) return emptyResult("There is no such view. Choose one from the menu.");
  const { show, standsAlone } = VIEWS.get(view);
  const [collections, models, { methods, default: defaultMethod }] = await Promise.all([
    listAll("collections", {}, signal),
    listAll("models", {}, signal),
    get("methods", {}, signal),
  ]);
  const collection = name ? collections.find((each) => each.name === name) : collections[0];
  listCollections(collections, collection);
  if (!standsAlone) {
    if (!collections.length) return welcome();
    if (!collection)
      return emptyResult(`There is no collection called ${name}. Choose another above.`);
    if (!name) return change({ collection: collection.name }, { replace: true });
  }
  return [
    lost && html("p", { class: "warning" }, LOST),
    await show({ collections, collection, models, methods, defaultMethod }, signal),
  ];
}

function listCollections(collections, chosen) {
  picker.replaceChildren(
    ...collections.map(
      ({ name, count }) => new Option(`${name} (${count.toLocaleString("en")})`, name),
    ),
  );
  picker.value = chosen?.name ?? "";
  // That view asks for a collection itself.
  picker.parentElement.hidden = !collections.length || state().view === "add";
}

function mainMenu() {
  const sections = Map.groupBy(VIEWS.keys(), (view) => VIEWS.get(view).section);
  const link = (view) => html("a", { "data-view": view }, VIEWS.get(view).title);
  return [...sections].map(([name, views]) =>
    html("div", { role: "group", "aria-label": name }, html("span", {}, name), views.map(link)),
  );
}

const menu = byId("menu");
menu.append(...mainMenu());
follow(menu, "all", ({ view }) => {
  rememberView();
  for (const link of menu.querySelectorAll("a")) {
    link.href = linkTo(link.dataset.view);
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
  }
});

let shownView = state().view;
follow(byId("title"), ["view"], ({ view }) => {
  const title = VIEWS.get(view)?.title ?? "Not found";
  byId("title").textContent = title;
  document.title = `${title} · Graphkin`;
  if (view === shownView) return;
  shownView = view;
  clearNews();

  byId("title").focus({ preventScroll: true });
  scrollTo(0, 0);
});

byId("menu-button").addEventListener("click", ({ currentTarget: button }) => {
  button.ariaExpanded = button.ariaExpanded !== "true";
});
menu.addEventListener("click", () => (byId("menu-button").ariaExpanded = false));
picker.addEventListener("change", () => go(within(picker.value, state())));
onDrop(document.body, (files) =>
  stateOfFiles("input", files).then(
    (values) => go({ ...stateAt(linkTo("add")), ...values }),
    (error) => announce(errorBox(error)),
  ),
);
byId("notices").before(jobTray());
byId("notices").after(panel(["view", "collection"], showView, { id: "view" }));
