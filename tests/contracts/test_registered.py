import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import train_test_split

from swarmlearn import PSOMLPClassifier, registry, testing
from swarmlearn.models import MLP
from swarmlearn.optimizers import BP, PSO, VSL


def names(kind):
    return [entry.full_name for entry in registry.entries(kind)]


@pytest.mark.parametrize(
    "optimizer",
    [
        *names("optimizer"),
        PSO(inertia=(0.9, 0.4), topology="random", bounds=(-2, 2), boundary="reflect"),
        BP(batch_size=16, momentum=0.5),
        VSL(mode="online"),
    ],
    ids=str,
)
def test_optimizers(optimizer):
    testing.check_optimizer(optimizer)


@pytest.mark.parametrize("initializer", names("initializer"))
def test_initializers(initializer):
    testing.check_initializer(initializer)


@pytest.mark.parametrize(
    "model",
    [
        *names("model"),
        MLP(hidden_layer_sizes=(3, 2), activation="logistic", loss="log_loss"),
        MLP(hidden_layer_sizes=5, activation="step"),
    ],
    ids=str,
)
def test_models(model):
    testing.check_model(model)


@pytest.mark.parametrize("optimizer", names("optimizer"))
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_changing_only_the_optimizer_trains_the_default_network(optimizer, load):
    X, y = load(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = PSOMLPClassifier(optimizer=optimizer, random_state=0).fit(X_train, y_train)
    assert model.score(X_test, y_test) >= 0.9
