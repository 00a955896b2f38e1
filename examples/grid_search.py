"""Choose an optimizer and its options inside a pipeline, with a parallel grid search."""

from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from swarmlearn import PSOMLPClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# The network scales its own inputs.
pipeline = Pipeline([("select", SelectKBest(k=20)), ("net", PSOMLPClassifier(16, random_state=0))])
grid = [
    {"net__optimizer": ["cooperative_pso"], "select__k": [10, 20]},
    {"net__optimizer": ["pso"], "net__optimizer__topology": ["global", "ring"]},
    {"net__optimizer": ["lbfgs"], "net__initializer": ["random_range", "pso"]},
]
search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X_train, y_train)

for score, params in zip(
    search.cv_results_["mean_test_score"], search.cv_results_["params"], strict=True
):
    print(f"{score:.3f}  {params}")
print(f"\nThe best scores {search.score(X_test, y_test):.3f} on the test rows.")
