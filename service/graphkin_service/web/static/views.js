// The views. Each `show(service, signal)` returns the view's elements, given what the service has.

import { addView } from "./views/add.js";
import { clustersView } from "./views/clusters.js";
import { compareView } from "./views/compare.js";
import { duplicatesView } from "./views/duplicates.js";
import { fitView } from "./views/fit.js";
import { graphsView } from "./views/graphs.js";
import { mapView } from "./views/map.js";
import { matchView } from "./views/match.js";
import { diverseView, outliersView } from "./views/picks.js";
import { predictView } from "./views/predict.js";
import { searchView } from "./views/search.js";

/** In the order of the menu. All need a collection, but for those that have `standsAlone`. */
export const VIEWS = new Map(
  Object.entries({
    compare: { section: "Two graphs", title: "Compare", show: compareView, standsAlone: true },
    graphs: { section: "Collection", title: "Browse", show: graphsView },
    map: { section: "Collection", title: "Map", show: mapView },
    add: { section: "Collection", title: "Add graphs", show: addView, standsAlone: true },
    search: { section: "Find", title: "Search", show: searchView },
    match: { section: "Find", title: "Patterns", show: matchView },
    clusters: { section: "Groups", title: "Clusters", show: clustersView },
    duplicates: { section: "Groups", title: "Duplicates", show: duplicatesView },
    diverse: { section: "Groups", title: "Varied set", show: diverseView },
    outliers: { section: "Groups", title: "Outliers", show: outliersView },
    fit: { section: "Models", title: "Fit", show: fitView },
    predict: { section: "Models", title: "Predict", show: predictView, standsAlone: true },
  }),
);
