"""Similarities and embeddings."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from graphkin_kernels.explain import Score
from graphkin_service.api.schemas.common import (
    ETHANOL,
    PROPANOL,
    Encoding,
    ManyGraphs,
    MethodChoice,
    OneGraph,
    PackedArray,
    Provenance,
    WithGraphs,
    example,
)


class Computed(Provenance):
    exact: Annotated[bool, Field(description="If false, scores are estimates, or unproven")]


class SimilarityRequest(MethodChoice, WithGraphs):
    model_config = example({"a": ETHANOL, "b": PROPANOL})

    a: OneGraph
    b: OneGraph
    normalize: bool = Field(True, description="Scale so that a graph scores 1 with itself")


class SimilarityAnswer(Score, Computed):
    pass


class MatrixRequest(MethodChoice, WithGraphs):
    model_config = example({"graphs": [ETHANOL, PROPANOL], "method": "wl_oa"})

    graphs: ManyGraphs
    others: ManyGraphs | None = Field(None, description="The columns; by default `graphs` again")
    normalize: bool = True
    output: Literal["similarity", "distance"] = Field(
        "similarity", description="A distance is the method's own, or one derived from its score"
    )
    encoding: Encoding = "float"


class MatrixAnswer(Computed):
    matrix: list[list[float]] | PackedArray


class EmbedRequest(MethodChoice, WithGraphs):
    model_config = example({"graphs": [ETHANOL], "method": {"name": "wl", "iterations": 1}})

    graphs: ManyGraphs
    normalize: bool = Field(False, description="Scale each embedding to Euclidean length 1")
    encoding: Encoding = "float"
    dimensions: int | None = Field(
        None, ge=1, le=2**20, description="Fold sparse maps into dense vectors of this length"
    )


class SparseEmbedding(TypedDict):
    indices: list[int] | PackedArray
    values: list[float] | PackedArray


class CacheUse(TypedDict):
    hits: int
    misses: int


class EmbedAnswer(Computed):
    embeddings: list[SparseEmbedding | list[float] | PackedArray]
    comparator: str
    feature_version: str
    cache: CacheUse
