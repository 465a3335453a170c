// Pairs of graphs to try.

function xanthine(id, methylated) {
  const rings = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 0], [4, 6], [6, 7], [7, 8], [8, 3]];
  return {
    id,
    node_labels: [..."NCNCCCNCNOO", ...methylated.map(() => "C")],
    edges: [...rings, [1, 9], [5, 10], ...methylated.map((atom, at) => [atom, 11 + at])],
  };
}

export const EXAMPLES = {
  "Two molecules": [xanthine("caffeine", [0, 2, 6]), xanthine("theobromine", [2, 6])],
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
  "Weighted edges": [
    {
      id: "roads on Monday",
      node_labels: ["depot", "shop", "shop", "shop", "home", "home"],
      edges: [[0, 1], [0, 2], [0, 3], [1, 2], [1, 4], [3, 5]],
      edge_weights: [40, 35, 20, 10, 5, 5],
    },
    {
      id: "roads on Sunday",
      node_labels: ["depot", "shop", "shop", "shop", "home", "home"],
      edges: [[0, 1], [0, 2], [0, 3], [1, 2], [1, 4], [3, 5]],
      edge_weights: [40, 35, 20, 10, 5, 60],
    },
  ],
};
