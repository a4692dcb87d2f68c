"""The built-in models and metrics, by the names that configs use."""

from ldpnet.models import convex, metrics
from ldpnet.models.base import Model
from ldpnet.models.neural import NEURAL_MODELS

MODELS: dict[str, type[Model]] = {
    "mean": convex.Mean,
    "least_squares": convex.LeastSquares,
    "logistic": convex.Logistic,
    "softmax": convex.Softmax,
    **NEURAL_MODELS,
}
METRICS: dict[str, type[metrics.Metric]] = {
    "consensus_error": metrics.ConsensusError,
    "gap": metrics.Gap,
    "squared_distance": metrics.SquaredDistance,
    "accuracy": metrics.Accuracy,
    "test_loss": metrics.TestLoss,
    "heterogeneity": metrics.Heterogeneity,
}
