import os

os.environ["SCIPY_ARRAY_API"] = "1"  # Before SciPy loads, or scikit-learn skips one of its checks.
os.environ["MPLBACKEND"] = "Agg"

from hypothesis import HealthCheck, settings

# No deadline, because the first example may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
