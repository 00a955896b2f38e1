import re
import subprocess
import sys
from pathlib import Path

import swarmlearn

LATER = """
import numpy as np, pandas as pd
from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, PSOVSLAdalineRegressor, minimize
from swarmlearn.sysid import ARX

X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
frame = pd.DataFrame(X).rename(columns=str).assign(kind=np.where(X[:, 0] > 1, "a", "b"))
PSOMLPClassifier((5, 4), "tanh", n_jobs=2).fit(frame, X.argmax(axis=1))
PSOMLPRegressor(3, loss="quantile", optimizer="bp", max_iter=3).fit(X, X[:, :2])
PSOVSLAdalineRegressor().partial_fit(X, X[:, :2]).predict(X)
minimize(lambda x: x @ x, [(0, 9)] * 2, optimizer="pso", max_iter=5)
ARX().fit(X[1:, :2], X[:-1, 1:3].cumsum(axis=0)).simulate(X[:, :2])
"""


def test_the_command_leaves_nothing_for_later_processes_to_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    output = subprocess.check_output([sys.executable, "-m", "swarmlearn.precompile"], text=True)
    assert f"The kernels are in {tmp_path}" in output
    entries = set(tmp_path.rglob("*.nbc"))
    sources = [path.read_text("utf-8") for path in Path(swarmlearn.__file__).parent.rglob("*.py")]
    kernels = set(re.findall(r"^@kernel\ndef (\w+)", "".join(sources), re.MULTILINE))
    assert {path.name.split(".")[0] for path in entries} == kernels
    subprocess.run([sys.executable, "-W", "ignore", "-c", LATER], check=True)
    assert set(tmp_path.rglob("*.nbc")) == entries
