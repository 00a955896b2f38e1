"""Train a 4-6-3 network on Iris with PSO, and compare it with both kinds of backpropagation.

The experiment of Qin, Liao and Zhao, "A neural network training algorithm based on particle swarm
optimization", Journal of Henan Normal University (Natural Science) 35(3), 2007.
"""

from time import perf_counter

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

from swarmlearn import PSOMLPClassifier, plot
from swarmlearn.initializers import RandomRange
from swarmlearn.optimizers import BP, PSO, AdaptiveBP

N_SPLITS = 30
OPTIMIZERS = {
    "PSO": PSO(n_particles=20, inertia=(0.9, 0.4), c1=2, c2=2, max_velocity=1),
    "BP": BP(learning_rate=10),
    "Adaptive BP": AdaptiveBP(),
}


def experiment(optimizer, seed):
    """Train on one half of the flowers. Give the model, its MSE, its test accuracy and the time."""
    X, y = load_iris(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=seed
    )
    scaler = MinMaxScaler((-1, 1)).fit(X_train)
    X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    network = PSOMLPClassifier(
        hidden_layer_sizes=(6,),
        activation="logistic",
        output_activation="logistic",
        loss="squared_error",
        alpha=0,
        optimizer=optimizer,
        initializer=RandomRange(interval=(-1, 1)),
        max_iter=500,
        n_iter_no_change=None,
        scale=False,
        random_state=seed,
    )
    started = perf_counter()
    network.fit(X_train, y_train)
    seconds = perf_counter() - started
    return network, 2 * network.loss_, network.score(X_test, y_test), seconds  # loss_ is MSE / 2.


def main():
    print(f"Iris, {N_SPLITS} splits, 500 iterations. The first run compiles for some seconds.\n")
    print(
        f"{'':12}{'Median training MSE':>21}{'Mean test accuracy':>20}{'Evaluations':>13}{'ms':>6}"
    )
    typical = {}
    for name, optimizer in OPTIMIZERS.items():
        networks, errors, accuracies, seconds = zip(
            *(experiment(optimizer, seed) for seed in range(N_SPLITS)), strict=True
        )
        typical[name] = networks[np.argsort(errors)[N_SPLITS // 2]]
        print(
            f"{name:12}{np.median(errors):21.2g}{np.mean(accuracies):20.3f}"
            f"{typical[name].n_evals_:13,}{1000 * np.median(seconds):6.0f}"
        )
    ax = plot.loss_curves(typical)
    ax.set(title="Iris: each optimizer's median run", ylabel="Half the training MSE")
    ax.figure.savefig("iris.png", dpi=110)
    print("\nThe error curves are in iris.png.")


if __name__ == "__main__":
    main()
