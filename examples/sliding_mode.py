"""A swarm's start for sliding-mode learning, after Xia, Han and Wang (2011).

An Adaline identifies a plant with two inputs, two outputs and delays of 10 and 8. The rule and the
plant are a reconstruction from the paper's prose. Figures are medians over 30 seeds, and the
pictures, of the first seed, are saved as sliding_mode.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sliding_mode_plant import REFERENCE, random_plant

from swarmlearn import PSOVSLAdalineRegressor, SwarmRegressor
from swarmlearn.initializers import RandomRange
from swarmlearn.optimizers import VSL

SEEDS = range(30)
RANGES = (-3, 0), (0, 3), (-3, 3)
STARTS = {"zero start": "zeros", "swarm's start": "pso"}


def records(plant, seed):
    rng = np.random.default_rng(seed)
    return plant.record(rng, 200, levels=(-3, 3)), plant.record(rng, 200, levels=(-4, 5))


def identify(training, start, seed, gain=0.02, passes=1):
    """The paper's setting: online, on raw inputs, with no intercept."""
    return PSOVSLAdalineRegressor(
        optimizer=VSL(mode="online", gain=gain, keep_trajectory=True),
        initializer=start,
        scale=False,
        fit_intercept=False,
        max_iter=passes,
        random_state=seed,
    ).fit(*training)


def measure(plant, start, seed, **options):
    """Give the training MSE and MAE of each output, the correlation, and the validation MSE."""
    (X, Y), (X_new, Y_new) = records(plant, seed)
    fit = identify((X, Y), start, seed, **options)
    errors = fit.predict(X) - Y
    correlation = np.corrcoef(fit.coef_.ravel(), plant.coef.ravel())[0, 1]
    validation = np.mean((fit.predict(X_new) - Y_new) ** 2)
    return [*np.mean(errors**2, axis=0), *np.mean(abs(errors), axis=0), correlation, validation]


def compare_starts(label, plant_for=lambda seed: REFERENCE, **options):
    zero, swarm = (
        np.array([measure(plant_for(seed), start, seed, **options) for seed in SEEDS])
        for start in STARTS.values()
    )
    cuts = np.median(100 * (1 - swarm / zero)[:, :4], axis=0)
    print_cuts(label, cuts, np.median(zero[:, 4]), np.median(swarm[:, 4]))


def print_cuts(label, cuts, *correlations):
    print(f"{label:<24}", *(f"{cut:6.1f}" for cut in cuts), *(f"{r:8.4f}" for r in correlations))


def overfit(seed):
    """Fit 30 noisy rows with 12 lags of each input, most of which the plant does not use."""
    rng = np.random.default_rng(seed)
    X, Y = REFERENCE._replace(noise=0.5).record(rng, 1041)
    lags = np.lib.stride_tricks.sliding_window_view(X[:, 2:], 12, axis=0).reshape(1030, -1)
    X, Y = np.hstack([X[11:, :2], lags]), Y[11:]
    swarm_alone = SwarmRegressor("adaline", optimizer="pso", initializer="pso", random_state=seed)
    limited = PSOVSLAdalineRegressor(
        optimizer=VSL(max_norm=0.5, keep_trajectory=True), random_state=seed
    )
    squares = [(fit.fit(X[:30], Y[:30]).predict(X) - Y) ** 2 for fit in (swarm_alone, limited)]
    return [[each[:30].mean(), each[30:].mean()] for each in squares], limited.trajectory_


print("Validation MSE after one pass from a random start: best, median and worst")
for interval in RANGES:
    errors = [measure(REFERENCE, RandomRange(interval=interval), seed)[-1] for seed in SEEDS]
    print(f"{interval!s:<8}", *(f"{error:7.3f}" for error in np.percentile(errors, [0, 50, 100])))

print("\nThe swarm's start against the zero start")
print(f"{'':<24}    MSE cut, %    MAE cut, %  Correlation: zero, swarm")
print_cuts("The paper", (98.6, 96.7, 88.4, 86.0), 0.95, 0.99)
compare_starts("Reference plant")
compare_starts("Random plants", lambda seed: random_plant(np.random.default_rng(seed), 2, 2))
compare_starts("Reference, gain 0.3", gain=0.3)
compare_starts("Reference, 20 passes", passes=20)

training, (X_new, Y_new) = records(REFERENCE, 0)
fits = {name: identify(training, start, 0) for name, start in STARTS.items()}
print("\nThe parameters [A B] of the first seed")
for name, coef in [("plant", REFERENCE.coef), *((name, fit.coef_) for name, fit in fits.items())]:
    print(f"{name:<14}", *(f"{value:6.3f}" for value in coef.ravel()))

print("\nToo many weights for the rows: training and validation MSE")
errors, paths = zip(*map(overfit, SEEDS), strict=True)
for name, medians in zip(("swarm alone", "with max_norm"), np.median(errors, axis=0), strict=True):
    print(f"{name:<14}", *(f"{error:6.3f}" for error in medians))

figure, ((ranges, surfaces), curves) = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
random_fits = {
    f"start in {list(each)}": identify(training, RandomRange(interval=each), 0) for each in RANGES
}
for name, fit in (fits | random_fits).items():
    squares = np.mean(fit.trajectory_.error**2, axis=1)
    ranges.semilogy(np.arange(19, 200), np.convolve(squares, np.ones(20) / 20, "valid"), label=name)
ranges.set(title="Learning from five starts", xlabel="row", ylabel="MSE of the last 20 rows")
ranges.legend(ncols=3, fontsize="small", loc=(0.02, 0.22))
for output, axes in enumerate(curves):
    axes.plot(Y_new[:, output], color="0.75", linewidth=4, label="plant")
    for name, fit in fits.items():
        axes.plot(fit.predict(X_new)[:, output], linewidth=1, label=name)
    axes.set(title=f"Validation of output {output + 1}, one step ahead", xlabel="row")
    norms, rms = paths[0].norm[:-1, output], paths[0].error[1:, output]
    surfaces.plot(norms, rms, ".-", color=f"C{output + 5}", label=f"output {output + 1}")
curves[0].legend(fontsize="small")
surfaces.axvline(0.5, color="black", linestyle=":", label="max_norm")
surfaces.set(title="An overfit slides to the norm limit", xlabel="norm", ylabel="training RMSE")
surfaces.legend(fontsize="small")
figure.savefig("sliding_mode.png", dpi=100)
