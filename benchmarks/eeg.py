"""EEGNet with and without the quantizer, beside CSP + LDA, on the same held-out runs. Needs ldpnet[eeg].

Intervals are 95 % Wilson intervals over the held-out trials.
"""

import warnings

import click
import mne
import numpy as np
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import ldpnet
from ldpnet.data.eeg import CHANNELS, MotorImagery
from ldpnet.planning.arguments import interpret
from ldpnet.planning.prepare import prepare


def eegnet(settings: dict[str, object]) -> np.ndarray:
    """Whether each agent gets each held-out trial right."""
    setup = prepare(*interpret("eeg", settings))
    result, test = ldpnet.run("eeg", settings=settings | {"monitor.evaluations": 1}), setup.problem.test
    return setup.config.model.predict(result.theta, test.features) == test.labels


def csp_and_lda(data: MotorImagery, subject: int) -> np.ndarray:
    train, test = data.split_trials(subject)
    signals = [part.features.reshape(len(part), len(CHANNELS), -1) for part in (train, test)]
    pipeline = make_pipeline(mne.decoding.CSP(n_components=4), LinearDiscriminantAnalysis())
    return pipeline.fit(signals[0], train.labels).predict(signals[1]) == test.labels


def row(label: str, *outcomes: np.ndarray) -> None:
    cells = []
    for right in outcomes:
        low, high = binomtest(round(right.sum()), len(right)).proportion_ci(method="wilson")
        cells.append(f"{right.mean():.0%} ({low:.0%} to {high:.0%})")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


@click.command()
def main() -> None:
    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    mechanisms = ({}, {"mechanism": "none"})
    print("| Task | Quantized | Unquantized | CSP + LDA |\n|---|---|---|---|")
    # Agent i has subject i + 1, and is scored on that subject's trials.
    own = [eegnet(more).reshape(5, 5, -1)[range(5), range(5)] for more in mechanisms]
    own.append(np.array([csp_and_lda(MotorImagery(), subject) for subject in range(1, 6)]))
    for index in range(5):
        row(f"Left/right, subject {index + 1}", *(right[index] for right in own))
    row("Left/right, all five", *(right.ravel() for right in own))
    task = {"data.task": "fists_feet", "data.subjects": [1]}
    shared = [eegnet(task | more).mean(axis=0) for more in mechanisms]
    row(
        "Fists/feet, subject 1 split over five agents",
        *shared,
        csp_and_lda(MotorImagery(task="fists_feet"), 1),
    )


if __name__ == "__main__":
    main()
