// What each method is called on the page, and what it looks at. The menus follow this order.

export const BY_ELEMENT = JSON.stringify({ name: "edit_distance", atoms: "element" });

export const METHOD_GROUPS = {
  "Good first choices": {
    multiscale: ["All-round", "Uses labels, structure and numbers. Suits most graphs."],
    edit_distance: [
      "Edit distance",
      "Finds the fewest changes that turn one graph into the other.",
    ],
    [BY_ELEMENT]: [
      "Edit distance, by element",
      "For molecules: a new bond does not count as a change to its atoms.",
    ],
    common_subgraph: ["Largest common part", "Finds the most edges that two graphs share."],
    wl: [
      "Neighbourhood counts",
      "Counts the equal surroundings of nodes. Quick, and blind to numbers.",
    ],
    wl_oa: ["Node matching", "Pairs each node with the one whose surroundings are most alike."],
    shortest_path: ["Distances between nodes", "Compares how far apart the labels lie."],
  },
  "For networks": {
    portrait: [
      "Network portrait",
      "Compares how many nodes lie at each distance. Sizes may differ.",
    ],
    netlsd: ["Heat flow", "Compares how heat would spread. Ignores labels; sizes may differ."],
    graphlet: ["Small shapes", "Counts triangles, stars and the like. Ignores labels."],
    profile: ["Summary statistics", "Compares size, density, degrees and the like."],
    pyramid_match: ["Overall shape", "Places the nodes in space and compares the two clouds."],
    aligned: ["Same nodes", "For snapshots of one network: compares them edge by edge."],
  },
  "For graphs with numbers on their nodes": {
    wl_attributed: [
      "Neighbourhoods with numbers",
      "Counts equal surroundings whose numbers are close too.",
    ],
    geometry: ["Coordinates", "Compares distances in space. Needs coordinates on the nodes."],
    wwl: ["Moving nodes", "Measures the work of moving one graph's nodes onto the other's."],
    sliced_wwl: [
      "Moving nodes, estimated",
      "A quick estimate of that work, from the nodes' numbers.",
    ],
    wegl: [
      "Moving reference points",
      "Measures how differently a set of points moves to cover each graph.",
    ],
    gap: ["Average node", "Compares the average of all nodes and their surroundings."],
    hgk_wl: [
      "Binned neighbourhoods",
      "Sorts the numbers into bins, then counts equal surroundings.",
    ],
    hgk_sp: [
      "Binned distances",
      "Sorts the numbers into bins, then compares distances between nodes.",
    ],
    propagation: [
      "Spreading labels",
      "Lets labels and numbers spread along edges, and compares the outcome.",
    ],
    descriptor_matching: ["Label reach", "Pairs nodes by how strongly each label reaches them."],
    graphhopper: ["Along shortest paths", "Compares nodes step by step along equally long paths."],
    graph_invariant: [
      "Nodes in equal places",
      "Compares the numbers of nodes whose surroundings agree.",
    ],
  },
  Others: {
    vertex_histogram: ["Node labels alone", "Counts the labels, and ignores how nodes are joined."],
    edge_histogram: ["Edge labels alone", "Counts the edge labels, such as kinds of bond."],
    nspdk: [
      "Pairs of neighbourhoods",
      "Counts pairs of surroundings by their distance. Good for molecules.",
    ],
    neighborhood_hash: [
      "Neighbourhood fingerprints",
      "Counts short codes for the surroundings of nodes.",
    ],
    wl_context: [
      "Neighbourhoods in context",
      "Counts surroundings together with the next larger ones.",
    ],
    wl_shortest_path: [
      "Distances between neighbourhoods",
      "Compares how far apart equal surroundings lie.",
    ],
    subgraph: ["Small labelled pieces", "Counts every piece of a few nodes."],
    subgraph_matching: [
      "Matching small pieces",
      "Counts the ways in which small pieces match. Slow on large graphs.",
    ],
    odd_st: ["Subtrees", "Counts the trees that grow outwards from each node."],
    tck_st: ["Subtrees in context", "Counts those trees together with the ones that hold them."],
    walk: ["Short walks", "Counts the sequences of labels along short walks."],
    geometric_walk: ["Walks of any length", "Counts shared walks, the longer ones for less."],
    marginalized: ["Random walks", "The chance that a random walk reads the same labels in both."],
  },
};

const WORDS = new Map(Object.values(METHOD_GROUPS).flatMap(Object.entries));

export const methodTitle = (name) => WORDS.get(name)?.[0] ?? name;
export const methodSummary = (name) => WORDS.get(name)?.[1];
