"""What a user would write instead of Graphkin: FastAPI over GraKeL and scikit-learn."""

import base64

import numpy as np
from fastapi import FastAPI
from grakel import WeisfeilerLehman, WeisfeilerLehmanOptimalAssignment
from pydantic import BaseModel
from sklearn.svm import SVC

app = FastAPI()
fitted = {}


class Graph(BaseModel):
    edges: list[tuple[int, int]]
    node_labels: list[int]
    target: int | None = None

    def for_grakel(self):
        neighbours = {node: {} for node in range(len(self.node_labels))}
        for source, target in self.edges:
            neighbours[source][target] = neighbours[target][source] = 1.0
        return [neighbours, dict(enumerate(self.node_labels))]


class Pair(BaseModel):
    a: Graph
    b: Graph


class Graphs(BaseModel):
    graphs: list[Graph]
    gram: str = ""

    def for_grakel(self):
        return [graph.for_grakel() for graph in self.graphs]


@app.get("/readyz")
async def ready():
    return {}


@app.post("/ceiling")
async def ceiling(body: Pair):
    """No service that validates its input this way can be faster."""
    return {"similarity": 0.0}


@app.post("/similarity")
async def similarity(body: Pair):  # `async` spares the hop to a thread, so it is the faster way
    kernel = WeisfeilerLehman(n_iter=3, normalize=True)
    return {"similarity": kernel.fit_transform([body.a.for_grakel(), body.b.for_grakel()])[0, 1]}


@app.post("/similarity/matrix")
async def matrix(body: Graphs):
    gram = WeisfeilerLehman(n_iter=3, normalize=True).fit_transform(body.for_grakel())
    return {"matrix": {"data": base64.b64encode(gram.tobytes()).decode()}}


@app.post("/fit")
async def fit(body: Graphs):
    """Training is not timed, so it is handed the Gram matrix, which takes GraKeL minutes."""
    kernel = WeisfeilerLehmanOptimalAssignment(n_iter=3, normalize=True)
    fitted["kernel"] = kernel.fit(body.for_grakel())
    gram = np.frombuffer(base64.b64decode(body.gram)).reshape(len(body.graphs), -1)
    targets = [graph.target for graph in body.graphs]
    fitted["svm"] = SVC(kernel="precomputed").fit(gram, targets)
    return {}


@app.post("/classify")
async def classify(body: Graphs):
    labels = fitted["svm"].predict(fitted["kernel"].transform(body.for_grakel()))
    return {"predictions": [{"label": label} for label in labels.tolist()]}
