"""One small fitted estimator of each kind. Run this file to store them in a new format's folder."""

import pickle
from pathlib import Path

import numpy as np
import skops.io
from scipy.signal import lfilter

from swarmlearn import (
    PSOMLPClassifier,
    PSOMLPRegressor,
    PSOVSLAdalineRegressor,
    SwarmClassifier,
    SwarmRegressor,
)
from swarmlearn.estimators.storage import FORMAT_VERSION
from swarmlearn.sysid import ARX

# No random numbers, whose streams may change between releases of NumPy.
X = np.sin(np.arange(240.0) ** 2).reshape(120, 2) * [1, 3] + [0, 10]
y = lfilter([0, 1, 0.5], [1, -0.6], X[:, 0]) + X[:, 1] + 0.05 * np.cos(np.arange(120.0) ** 3)
labels = np.where(X[:, 0] > 0.5, "high", "low")
SHORT = {"max_iter": 3, "n_iter_no_change": None, "random_state": 0}


def fitted():
    return {
        "mlp_classifier": PSOMLPClassifier(4, metric="balanced_accuracy", **SHORT).fit(X, labels),
        "mlp_regressor": PSOMLPRegressor((4, 3), early_stopping=True, **SHORT).fit(X, y),
        "swarm_classifier": SwarmClassifier("adaline", optimizer="pso", **SHORT).fit(X, labels),
        "swarm_regressor": SwarmRegressor("adaline", optimizer="bp", **SHORT).fit(X, y),
        "stream": PSOVSLAdalineRegressor(random_state=0)
        .fit(X[:60], y[:60])
        .partial_fit(X[60:], y[60:]),
        "arx": ARX(random_state=0).fit(X[:90], y[:90]).partial_fit(X[90:], y[90:]),
    }


def outputs(model):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def go_on(model):
    """Train a little more, from the stored state."""
    if hasattr(model, "partial_fit"):
        return model.partial_fit(X[:20], y[:20])
    return model.set_params(warm_start=True).fit(X, labels if hasattr(model, "classes_") else y)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir()
    models = fitted()
    for name, model in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    skops.io.dump(models["stream"], folder / "stream.skops", compression=8)
    np.savez_compressed(
        folder / "outputs.npz", **{name: outputs(each) for name, each in models.items()}
    )
