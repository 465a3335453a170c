// Pairs of graphs to try.

const roads = (id, lastWeight) => ({
  id,
  node_labels: ["depot", "shop", "shop", "shop", "home", "home"],
  edges: [[0, 1], [0, 2], [0, 3], [1, 2], [1, 4], [3, 5]],
  edge_weights: [40, 35, 20, 10, 5, lastWeight],
});

/** The first is shown on a first visit. Molecules need a service that has RDKit. */
export const EXAMPLES = new Map(Object.entries({
  Molecules: [
    { id: "caffeine", smiles: "Cn1cnc2c1c(=O)n(C)c(=O)n2C" },
    { id: "theobromine", smiles: "Cn1cnc2c1c(=O)[nH]c(=O)n2C" },
  ],
  "Control flow": [
    {
      id: "sum",
      directed: true,
      node_labels: ["entry", "assign", "loop", "load", "add", "step", "return"],
      edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 2], [2, 6]],
    },
    {
      id: "sum of positives",
      directed: true,
      node_labels: ["entry", "assign", "loop", "load", "if", "add", "step", "return"],
      edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [4, 6], [5, 6], [6, 2], [2, 7]],
    },
  ],
  "No labels": [
    {
      id: "two triangles on a bridge",
      edges: [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7], [7, 5]],
    },
    {
      id: "a triangle and a square",
      edges: [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7], [7, 8], [8, 5]],
    },
  ],
  Weights: [roads("roads on Monday", 5), roads("roads on Sunday", 60)],
}));
