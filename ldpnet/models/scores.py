"""How well a model does on held-out records. scikit-learn has the same, but takes a second to load."""

import numpy as np

from ldpnet.arrays import Flags, Floats
from ldpnet.models.base import Model
from ldpnet.records import Records


def _area_under_curve(scores: Floats, positive: Flags) -> float:
    """The chance that a positive record scores above a negative one, with ties counted half."""
    negatives = np.sort(scores[~positive])
    below, not_above = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float((below + not_above).mean() / (2 * len(negatives)))


def score(model: Model, theta: Floats, test: Records, target_scale: float) -> dict[str, float]:
    """For one θ. With several classes, both balanced accuracy and AUC are means of one against the rest."""
    guesses = model.predict(theta[None], test.features)
    if guesses is None:
        return {}
    if model.task == "regression":
        return {"rmse": target_scale * float(np.sqrt(np.square(guesses[0] - test.labels).mean()))}
    right, classes = guesses[0] == test.labels, np.unique(test.labels)
    scores = {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[test.labels == label].mean() for label in classes])),
    }
    chances = model.probabilities(theta[None], test.features)
    if chances is not None and len(classes) > 1:
        areas = [_area_under_curve(chances[0, :, label], test.labels == label) for label in classes]
        scores["auc"] = float(np.mean(areas))
    return scores
