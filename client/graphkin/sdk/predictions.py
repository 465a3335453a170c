"""The calls that apply a model to graphs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphkin.sdk.answers import ask_for_each
from graphkin.sdk.chunks import Fields, Graph
from graphkin.sdk.results import Answer, Predictions
from graphkin.sdk.session import Session

if TYPE_CHECKING:
    from graphkin.sdk.arrays import Values


def classify(
    session: Session,
    model: str,
    graphs: Iterable[Graph],
    *,
    explain: bool = False,
    fields: Fields = None,
) -> Predictions:
    """For each graph, its class, the probability of every class, and whether it is `in_domain`.

    `explain` adds each node's contribution. A model of several targets gives them in `targets`.
    """
    body = {"model": model, "explain": explain or None}
    return _predictions(ask_for_each(session, "/classify", graphs, fields, body))


def predict(
    session: Session,
    model: str,
    graphs: Iterable[Graph],
    *,
    coverage: float | None = None,
    explain: bool = False,
    fields: Fields = None,
) -> "Values | Any":
    """Each graph's value under a regression model, with its `interval` at `coverage` (0.9).

    `explain` adds each node's contribution. A model of several targets gives what `classify` does.
    """
    from graphkin.sdk.arrays import Values

    body = {"model": model, "coverage": coverage, "explain": explain or None}
    found = _predictions(ask_for_each(session, "/predict", graphs, fields, body))
    return found if found and found[0].targets else Values.of(found)


def _predictions(answers: list[Answer]) -> Predictions:
    found = Predictions(each for answer in answers for each in answer.predictions)
    found.contributions_exact = answers[0].contributions_exact
    return found.described_by(answers)
