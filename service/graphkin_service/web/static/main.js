// Shows the view that the address names.

import { chosenCollection, listCollections, onCollectionChange } from "./collections.js";
import { byId } from "./dom.js";
import { onNewKey } from "./key.js";
import { tasksShownIn } from "./status.js";
import { showCompare } from "./views/compare.js";
import { showFit } from "./views/fit.js";
import { showMap } from "./views/map.js";
import { showSearch } from "./views/search.js";

const VIEWS = { compare: showCompare, search: showSearch, map: showMap, fit: showFit };
const run = tasksShownIn("page-status");

function showOnly(...ids) {
  for (const part of document.querySelectorAll("main > section, #collection-bar")) {
    part.hidden = !ids.includes(part.id);
  }
}

function show(warnings = []) {
  const name = Object.keys(VIEWS).find((each) => location.hash === `#${each}`) ?? "compare";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  run(async (signal, warn) => {
    warn(warnings);
    if (name === "compare") {
      showOnly("compare-view");
    } else {
      await listCollections(signal);
      if (!chosenCollection()) return showOnly("welcome");
      showOnly("collection-bar", `${name}-view`);
    }
    VIEWS[name]();
  });
}

addEventListener("hashchange", () => show());
onCollectionChange(show);
onNewKey(show);
show();
