"""The README's calls through a client made by openapi-python-client. Prints what they answer."""

import json
import sys
import time
from pathlib import Path

from generated import Client, models
from generated.api.collections import upsert_graphs
from generated.api.compute import classify, embed, similarity
from generated.api.jobs import get_job
from generated.api.models import fit_model
from generated.api.search import search

url, name, compounds = sys.argv[1:]
client = Client(url, raise_on_unexpected_status=True)
answers = {}


def call(operation, *path, **body):
    answer = operation.sync(*path, client=client, **body)
    answers[operation.__name__.rpartition(".")[2]] = answer.to_dict()
    return answer


ethanol = models.CompactGraph(edges=[[0, 1], [1, 2]], node_labels=["C", "C", "O"])
propanol = models.CompactGraph(edges=[[0, 1], [1, 2], [2, 3]], node_labels=["C", "C", "C", "O"])
amine = models.CompactGraph(edges=[[0, 1], [1, 2], [2, 3], [2, 4]], node_labels=list("CCCCN"))
upsert = models.UpsertRequest.from_dict(json.loads(Path(compounds).read_bytes()))
query = models.StoredGraph(collection=name, id="hexan-2-one")

call(similarity, body=models.SimilarityRequest(a=ethanol, b=propanol))
call(embed, body=models.EmbedRequest(graphs=[ethanol], method=models.WL(name="wl", iterations=1)))
call(upsert_graphs, name, body=upsert)
call(search, body=models.SearchRequest(collection=name, k=3, graphs=[query]))
job = call(fit_model, name, body=models.FitRequest(collection=name))
while job.status in ("queued", "running"):
    time.sleep(0.1)
    job = call(get_job, job.id)
call(classify, body=models.PredictRequest(model=name, graphs=[amine]))
assert isinstance(call(get_job, "absent"), models.Problem)
print(json.dumps(answers))
