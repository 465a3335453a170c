// What the views draw with. Each figure is an element with its own zoom, legend and SVG download.

export { graphFigure } from "./graph.js";
export { mapFigure } from "./map.js";
export { pairFigures } from "./pair.js";
