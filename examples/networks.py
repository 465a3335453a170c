"""Tell kinds of network apart whatever their size, and follow one network as it changes."""

import random

import networkx as nx

from graphkin import Client

KINDS = {
    "random": lambda nodes, seed: nx.gnm_random_graph(nodes, 4 * nodes, seed),
    "scale-free": lambda nodes, seed: nx.barabasi_albert_graph(nodes, 4, seed),
    "small-world": lambda nodes, seed: nx.watts_strogatz_graph(nodes, 8, 0.1, seed),
}


def network(kind, nodes, seed):
    edges = list(KINDS[kind](nodes, seed).edges)
    return {"id": f"{kind}, {nodes} nodes", "num_nodes": nodes, "edges": edges}


client = Client()
client.upsert("networks", [network(kind, size, 0) for kind in KINDS for size in (200, 600, 2000)])

for kind in KINDS:
    print(f"Nearest to a new {kind} network of 1000 nodes:")
    for hit in client.search("networks", [network(kind, 1000, 1)], k=4)[0]:
        print(f"  {hit.similarity:.2f}  {hit.id}")

print("A scale-free network against itself, with some of its edges moved:")
original = KINDS["scale-free"](1000, 2)
for percent in (1, 5, 20, 50):
    changed, count = original.copy(), original.number_of_edges() * percent // 100
    changed.remove_edges_from(random.Random(0).sample(list(original.edges), count))
    changed.add_edges_from(nx.gnm_random_graph(1000, count, seed=3).edges)
    print(f"  {client.similarity(original, changed):.2f}  {percent}%")
