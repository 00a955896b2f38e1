"""The runs of a comparison, their statistics, and the table that shows them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from swarmlearn.core import Floats
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.storage import Stored
from swarmlearn.utils.validation import suggest

_MARKS = {1: "+", 0: "=", -1: "-"}


@dataclass(eq=False)
class Trial(Stored):
    """One run of one optimizer on one problem.

    Parameters
    ----------
    value : float
        Its result. Lower is better, and inf means that it found no finite value.
    n_evals : int, default=0
        The evaluations that it used.
    seconds : float, default=0.0
        The time that it took.
    eval_curve, loss_curve : ndarray of shape (n_gains,)
        The evaluations at which its best value so far changed, and that value.
    """

    value: float
    n_evals: int = 0
    seconds: float = 0.0
    eval_curve: Ints = field(default_factory=lambda: np.empty(0, np.int64), repr=False)
    loss_curve: Floats = field(default_factory=lambda: np.empty(0), repr=False)


@dataclass(eq=False, repr=False)
class Comparison(Stored):
    """What `~swarmlearn.compare` returns. Printing it gives a Markdown table.

    Parameters
    ----------
    optimizers, problems : list of str
        Their names. The table sets the first optimizer against each of the others.
    trials : nested list of Trial, of shape (n_problems, n_optimizers, n_runs)
        Every run.
    max_evals : list of int
        Each problem's budget.
    seeds : list of int
        Each run's seed, which is the same for every optimizer and problem.
    significance : float, default=0.05
        The false discovery rate: the expected share of wins and losses that are due to chance.
    """

    optimizers: list[str]
    problems: list[str]
    trials: list[list[list[Trial]]]
    max_evals: list[int]
    seeds: list[int]
    significance: float = 0.05

    @cached_property
    def values(self) -> Floats:
        """Each run's result, in shape (n_problems, n_optimizers, n_runs)."""
        return np.array([[[run.value for run in runs] for runs in row] for row in self.trials])

    @property
    def medians(self) -> Floats:
        """The median result, in shape (n_problems, n_optimizers)."""
        return np.asarray(np.median(self.values, axis=2))

    @property
    def ranks(self) -> Floats:
        """The rank of each median on its problem. 1 is the best, and ties share their mean rank."""
        return np.asarray(stats.rankdata(self.medians, axis=1))

    @property
    def mean_ranks(self) -> Floats:
        """Each optimizer's mean rank over the problems."""
        return np.asarray(self.ranks.mean(axis=0))

    @cached_property
    def p_values(self) -> Floats:
        """Each pair's p-value on each problem, in shape (n_problems, n_optimizers, n_optimizers).

        They come from the two-sided Mann–Whitney U test, and are adjusted all together by the
        Benjamini–Hochberg procedure.
        """
        n_optimizers = len(self.optimizers)
        adjusted = np.ones((len(self.problems), n_optimizers, n_optimizers))
        if n_optimizers > 1:
            raw = [[_p_value(*pair) for pair in combinations(row, 2)] for row in self.values]
            first, second = np.triu_indices(n_optimizers, 1)
            adjusted[:, first, second] = stats.false_discovery_control(raw, axis=None).reshape(
                len(raw), -1
            )
        return np.minimum(adjusted, adjusted.transpose(0, 2, 1))

    @property
    def outcomes(self) -> Ints:
        """1 where the first of a pair is significantly better, −1 where it is worse, or else 0.

        The shape is that of `p_values`.
        """
        first, second = self.values[:, :, None, :, None], self.values[:, None, :, None, :]
        lead = (first < second).sum(axis=(3, 4)) - (first > second).sum(axis=(3, 4))
        return np.where(self.p_values <= self.significance, np.sign(lead), 0)

    @property
    def friedman_p_value(self) -> float:
        """The p-value of Friedman's test that all optimizers rank alike over the problems.

        For two optimizers it is that of the sign test.
        """
        ranks = self.ranks
        n_decided = int(np.ptp(ranks, axis=1).astype(bool).sum())
        if not n_decided:
            return 1.0
        if len(self.optimizers) == 2:
            return float(stats.binomtest(int((ranks[:, 0] == 1).sum()), n_decided).pvalue)
        return float(stats.friedmanchisquare(*ranks.T).pvalue)

    def curves(self, problem: str, evaluations: ArrayLike) -> Floats:
        """Give each run's best value after some numbers of evaluations.

        Parameters
        ----------
        problem : str
            The problem's name.
        evaluations : array-like of shape (n_counts,)
            The numbers of evaluations.

        Returns
        -------
        ndarray of shape (n_optimizers, n_runs, n_counts)
            With inf before a run's first finite value. A run that ended early keeps its last.
        """
        if problem not in self.problems:
            hint = suggest(str(problem), self.problems)
            raise ValueError(f"There is no problem {problem!r}. {hint}")

        def curve(run: Trial) -> Floats:
            n_gains = np.searchsorted(run.eval_curve, np.ravel(evaluations), side="right")
            return np.append(np.inf, run.loss_curve)[n_gains]

        row = self.trials[self.problems.index(problem)]
        return np.array([[curve(run) for run in runs] for runs in row])

    def to_records(self) -> list[dict[str, Any]]:
        """List the runs, as ``pandas.DataFrame`` and ``csv.DictWriter`` take them.

        Returns
        -------
        list of dict
            Each run's problem, optimizer, seed, value, n_evals and seconds.
        """
        return [
            {"problem": problem, "optimizer": optimizer, "seed": seed}
            | {"value": run.value, "n_evals": run.n_evals, "seconds": run.seconds}
            for problem, row in zip(self.problems, self.trials, strict=True)
            for optimizer, runs in zip(self.optimizers, row, strict=True)
            for seed, run in zip(self.seeds, runs, strict=True)
        ]

    def __repr__(self) -> str:
        outcomes = self.outcomes[:, 1:, 0]
        rows = [["Problem", *self.optimizers]]
        for name, medians, ranks, against_first in zip(
            self.problems, self.medians, self.ranks, outcomes, strict=True
        ):
            marks = ["", *(f" {_MARKS[outcome]}" for outcome in against_first)]
            cells = zip(_distinguishable(medians), ranks, marks, strict=True)
            rows.append([name, *(f"{median} ({rank:g}){mark}" for median, rank, mark in cells)])
        rows.append(["Mean rank", *(f"{rank:.2f}" for rank in self.mean_ranks)])
        lines = [f"Medians of {len(self.seeds)} runs, with their ranks."]
        if len(self.optimizers) > 1:
            counts = ("/".join(str(sum(each == key)) for key in _MARKS) for each in outcomes.T)
            rows.append(["+/=/-", "", *counts])
            lines += [
                f"+ is better than {self.optimizers[0]} and - is worse, by Mann-Whitney tests at a "
                f"false discovery rate of {self.significance:g}.",
                f"That all rank alike over the problems has p = {self.friedman_p_value:.2g}.",
            ]
        return "\n".join([*_markdown(rows), "", *lines])


def _p_value(first: Floats, second: Floats) -> float:
    ranks = stats.rankdata([*first, *second])  # The same test, and safe from infinities.
    return float(stats.mannwhitneyu(*np.split(ranks, 2)).pvalue) if np.ptp(ranks) else 1.0


def _distinguishable(numbers: Floats) -> list[str]:
    """Write numbers with three digits, or with as many as it takes to tell them apart."""
    for digits in range(3, 18):
        texts = [f"{number:.{digits}g}" for number in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


def _markdown(rows: list[list[str]]) -> list[str]:
    rows = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
