"""Free runs on measured records, beside least squares and N4SID, and with a network.

Usage: python benchmarks/sysid_records.py FOLDER, where FOLDER has the records as CSV files in
plants/ and logs/. The names of inputs begin with u, and those of outputs with y.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from nfoursid.nfoursid import NFourSID
from scipy.signal import dlsim
from sysid_plants import least_squares_by_bic, measured_plant
from timing import print_header, print_row

from swarmlearn import PSOMLPRegressor
from swarmlearn.sysid import ARX
from swarmlearn.sysid.reports.diagnostics import percent_fit

SEEDS, NETWORK_SEEDS = range(3), range(5)
HALVED = "hair_dryer", "gas_furnace", "robot_arm", "cd_player_arm", "evaporator"
HALVED += "cascaded_tanks", "industrial_dryer", "tclab"
SPLITS = {"exchanger": 3000, "flutter": 512, "cstr": 5000, "steamgen": 6400}
OTHER_SPLITS = 0.4, 0.6  # The shares of a record to fit on.
N_PAST = 50  # The samples that start a network's run, as is usual for these records.


def n4sid(u, y, split):
    """Run N4SID over the record, with the order up to 10 that fits the first part best."""
    table = np.hstack([u, y])
    center, scale = table[:split].mean(axis=0), table[:split].std(axis=0)
    frame = pd.DataFrame((table - center) / scale).rename(columns=str)
    inputs, outputs = list(frame)[: u.shape[1]], list(frame)[u.shape[1] :]
    method = NFourSID(frame[:split], outputs, inputs, num_block_rows=15)
    method.subspace_identification()
    systems = (method.system_identification(rank=order)[0] for order in range(1, 11))
    runs = [dlsim((s.a, s.b, s.c, s.d, 1), frame[inputs].to_numpy())[1] for s in systems]
    runs = [center[u.shape[1] :] + scale[u.shape[1] :] * run for run in runs]
    return max(runs, key=lambda run: percent_fit(y[30:split], run[30:split]).mean())[split:]


def all_records(folder):
    for part, names in ("plants", HALVED), ("logs", SPLITS):
        for name in names:
            yield name, *measured_plant(folder / part, name)


def fits(u, y, split, seeds):
    """Give the fits after the split: of least squares, of N4SID, and of ARX for each seed."""
    past = u[:split], y[:split]
    models = [least_squares_by_bic(*past), *(ARX(random_state=s).fit(*past) for s in seeds)]
    plain, *ours = (model.simulate(u[split:], *past) for model in models)
    return [percent_fit(y[split:], run).mean() for run in (plain, n4sid(u, y, split), *ours)]


def linear(folder):
    labels = "Least squares", "N4SID", "ARX", "Spread of seeds", "Gain"
    print_header("Record", *labels, *(f"Gain at {share:.0%}" for share in OTHER_SPLITS))
    for name, u, y in all_records(folder):
        plain, subspace, *ours = fits(u, y, SPLITS.get(name, len(u) // 2), SEEDS)
        cells = [plain, subspace, np.median(ours), np.ptp(ours)]
        cells.append(np.median(ours) - max(plain, subspace))
        for share in OTHER_SPLITS:
            *peers, fit = fits(u, y, int(share * len(u)), [0])
            cells.append(fit - max(peers))
        print_row(name, *(f"{cell:.1f}" for cell in cells))


def networks(folder):
    def read(name):
        return measured_plant(folder / "logs", name)

    tanks = [np.split(each, 2) for each in measured_plant(folder / "plants", "cascaded_tanks")]
    first, second = zip(*tanks, strict=True)
    silverbox = {
        f"Silverbox {part}, mV": read(f"silverbox_test_{part}") for part in ("multisine", "arrow")
    }
    cases = [
        (first, {"Cascaded tanks": second}, 1),
        (read("emps_train"), {"EMPS, mm": read("emps_test")}, 1),
        (read("silverbox_train"), silverbox, 1000),
    ]
    print_header("Free-run RMSE", "Linear", "Network, median", "Best seed", "Worst seed")
    for training, tests, unit in cases:
        models = [
            ARX(random_state=0),
            *(ARX(regressor=PSOMLPRegressor(), random_state=s) for s in NETWORK_SEEDS),
        ]
        models = [model.fit(*training) for model in models]
        for label, (u, y) in tests.items():
            runs = (model.simulate(u[N_PAST:], u[:N_PAST], y[:N_PAST]) for model in models)
            plain, *errors = (unit * np.sqrt(np.mean((run - y[N_PAST:]) ** 2)) for run in runs)
            print_row(label, *(f"{x:.3g}" for x in (plain, *np.quantile(errors, [0.5, 0, 1]))))


def step_test(folder):
    print_header("sbhs_step, from row", "Gain", "Time constant, s", "Dead time, s")
    for first in 150, 200, 240:
        log = pd.read_csv(folder / "logs" / "sbhs_step.csv", index_col="time")[first:]
        process = ARX(random_state=0).fit(log.heater, log.temp).process_model()
        values = process.gain, process.time_constant, process.dead_time
        print_row(str(first), *(f"{value.item():.3g}" for value in values))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in linear, step_test, networks:
        table(Path(sys.argv[1]))
        print()
