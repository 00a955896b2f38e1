import pickle

import numpy as np
import onnxruntime
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_wine

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, PSOVSLAdalineRegressor, SwarmClassifier

frame, y = load_wine(return_X_y=True, as_frame=True)
X, names, amounts = frame.to_numpy(), np.array(list("abc"))[y], frame.iloc[:, :2].to_numpy() ** 2
CASES = [
    (PSOMLPClassifier(8), names),
    (PSOMLPClassifier((8, 5), "tanh", metric="balanced_accuracy"), 7 * (X[:, 0] > 13.9)),
    (PSOMLPClassifier(6, "logistic", output_activation="logistic", loss="squared_error"), y),
    (SwarmClassifier("adaline", optimizer="lbfgs"), y),
    (PSOMLPRegressor(8), amounts[:, 0]),
    (PSOMLPRegressor(8), amounts),
    (PSOMLPRegressor(8, output_activation="logistic"), amounts[:, 0] / 300),
    (PSOVSLAdalineRegressor(), amounts[:, 0]),
    (PSOVSLAdalineRegressor(), amounts),
]


@pytest.mark.parametrize(("model", "target"), CASES)
def test_the_plain_estimator_predicts_the_same_without_this_library(model, target):
    plain = model.set_params(random_state=0).fit(frame, target).to_sklearn()
    assert b"swarmlearn" not in pickle.dumps(plain)
    if is_classifier(model):
        assert np.array_equal(plain.predict(frame), model.predict(frame))
        np.testing.assert_allclose(
            plain.predict_proba(frame), model.predict_proba(frame), atol=1e-12
        )
    else:
        np.testing.assert_allclose(plain.predict(frame), model.predict(frame), rtol=1e-9)


@pytest.mark.parametrize(("model", "target"), CASES)
def test_onnx_predicts_the_same(model, target):
    # skl2onnx lags behind new releases of scikit-learn, and then fails to import.
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    singles = X.astype(np.float32)
    graph = to_onnx(model.set_params(random_state=0).fit(X, target).to_sklearn(), singles[:1])
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    predicted, expected = session.run(None, {"X": singles})[0], model.predict(X)
    if is_classifier(model):
        assert predicted.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(
            predicted.reshape(expected.shape), expected, rtol=1e-3, atol=1e-3
        )


def test_a_model_that_scikit_learn_lacks_is_refused():
    with pytest.raises(ValueError, match="no step activation"):
        PSOMLPClassifier(5, "step", random_state=0).fit(X, y).to_sklearn()
