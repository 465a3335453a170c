"""Many graphs are predicted in chunks on threads, which share the model's scorers."""

import numpy as np
import pytest

from graphkin_kernels import GraphBatch
from tests.learn.samples import PREDICTORS, batch_of, model_of


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_each_of_many_graphs_is_classified_as_it_is_among_few(predictor):
    model, few = model_of(predictor, 3), batch_of(3, seed=1)
    classes, probabilities = model.classify(few)
    found = model.classify(GraphBatch.concatenate([few] * 50))
    assert found[0] == classes * 50
    np.testing.assert_allclose(found[1], np.tile(probabilities, (50, 1)), atol=1e-12)
