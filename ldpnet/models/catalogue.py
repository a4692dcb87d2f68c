"""The built-in models, by the names that configs use."""

from ldpnet.models import convex
from ldpnet.models.base import Model
from ldpnet.models.neural import NEURAL_MODELS

MODELS: dict[str, type[Model]] = {
    "mean": convex.Mean,
    "least_squares": convex.LeastSquares,
    "logistic": convex.Logistic,
    "softmax": convex.Softmax,
    **NEURAL_MODELS,
}
