"""Which method a request asks for, directly or through a model."""

import json
from typing import Any, NamedTuple, cast

from graphkin_kernels import DEFAULT_METHOD, GraphBatch, Method, NotFitted, parse_method
from graphkin_kernels.learn import Model
from graphkin_kernels.runtime import UNPROVEN, collected_warnings
from graphkin_service.api.schemas.common import MethodChoice, Provenance
from graphkin_service.engine import Engine


class Chosen(NamedTuple):
    method: Method
    model: Model | None = None
    fitted_on_request: bool = False

    def provenance(self, warnings: list[str]) -> Provenance:
        """The members of an answer that say how it was computed, and all warnings so far."""
        warnings = list(dict.fromkeys([*warnings, *collected_warnings()]))
        answer: Provenance = {"method": self.method.parameters, "warnings": warnings}
        if UNPROVEN in warnings:  # here, so that no route can call such a result exact
            cast(dict[str, Any], answer)["exact"] = False
        if self.model:
            answer["model_version"] = self.model.version
        if self.fitted_on_request:
            answer["fitted_on_request"] = True
        return answer

    def require_fitted(self, batch: GraphBatch) -> None:
        """Refuse a method that would first have to be fitted to represent `batch`."""
        if self.model is None and self.method.needs_fit(batch):
            name = self.method.name
            defaults = parse_method(name).parameters.items()
            given = dict(item for item in self.method.parameters.items() if item not in defaults)
            method = json.dumps({"name": name, **given} if given else name)
            name += " with rarity" * ("weighting" in given)
            raise NotFitted(
                "method",
                f"{name} must be fitted before its results can be compared across requests",
                f'PUT /models/my-model with {{"collection": "...", "method": {method}, '
                '"predictor": "none"}, then send "model": "my-model" instead of `method`',
            )


def choose(engine: Engine, request: MethodChoice) -> Chosen:
    """The method of the request's model, or its `method`, or else the default."""
    if request.model is not None:
        model = engine.models.get(request.model)
        return Chosen(model.method, model)
    return Chosen(request.method or parse_method(DEFAULT_METHOD))


def choose_fitting(
    engine: Engine, request: MethodChoice, batch: GraphBatch, warnings: list[str]
) -> Chosen:
    """The request's method, fitted on `batch` if it needs that. Adds to `warnings`."""
    chosen = choose(engine, request)
    if chosen.model is None and chosen.method.needs_fit(batch):
        chosen = Chosen(chosen.method.fit(batch), fitted_on_request=True)
        warnings.append(
            f"{chosen.method.name} was fitted on the graphs of this request, so its scores "
            "cannot be compared with those of another; fit a model for that"
        )
    warnings += chosen.method.warnings(batch)
    return chosen
