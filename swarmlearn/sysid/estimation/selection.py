"""A local search over plants and noise models, each fitted by the prediction-error method."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.integrators import has_slow_pole
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.estimation.proposals import proposals, with_equation
from swarmlearn.sysid.estimation.starts import Start, coupled_starts
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.utils.arrays import Floats

MAX_NOISE_ORDER = 3
"""Of C and of D. It covers a drift together with a resonance."""

_NOISE_PRICE = 2  # Times the AIC's. Low, since too plain a noise model biases a fit in a loop.
_TREND_PRICE = 2  # Parameters. Any slow disturbance looks like a trend over a single record.
_SLOW_NOISE = [-0.5], [-0.95]  # C and D of a slow disturbance under sensor noise, to start from.
_DRIFT = [-0.95], [-0.995]  # The same for a faint drift, from which the other is too far.
_TEMPER = 4  # Twice the BIC's own, since few of the alternatives are ever fitted.
_LEAST_ODDS = 0.02  # A less likely alternative adds nothing to the uncertainty.
_WITHIN_REACH = 3  # Prices of a parameter, which a change of lags may still make up for.
_KEPT_STARTS = 2  # Of each group, to score again with other noise models.
_MAX_MOVES = 6  # Of the structure. It bounds the time.


@dataclass
class Selection:
    """Finds the candidate of lowest information criterion, among the structures of ``space``."""

    predictor: Predictor
    space: OrderSpace

    def __post_init__(self) -> None:
        # The extended BIC. Each pair of signals is one more chance of a spurious lag.
        self.price = np.log(self.predictor.counts.max() * self.space.largest.nb.size**2)
        self._fitted: list[tuple[float, Candidate]] = []

    def alternatives(self, best: Estimate) -> list[tuple[float, Equations]]:
        """List the best fit of each other structure tried, with its odds against ``best``."""
        lowest = self.criterion(best)
        kinds = {}
        for loss, (structure, equations, *_) in sorted(self._fitted, key=lambda each: -each[0]):
            odds = min(np.exp((lowest - loss) / _TEMPER), 1)
            kinds[self.space.join(structure).tobytes()] = odds, equations
        kinds.pop(self.space.join(best.candidate.structure).tobytes(), None)
        return [each for each in kinds.values() if each[0] > _LEAST_ODDS]

    def criterion(self, estimate: Estimate) -> float:
        return estimate.deviance + self._penalty(estimate)

    def _penalty(self, estimate: Estimate) -> float:
        """Charge the plant's parameters as the BIC does, and the others at the AIC's rate."""
        structure, _, noise, at_rest, _ = estimate.candidate
        n_outputs, n_local = len(structure.na), len(estimate.prediction.transients)
        n_plant = self.space.n_parameters(self.space.join(structure)).sum()
        n_plant += n_outputs * (_TREND_PRICE * noise.has_trend + (not at_rest))
        if self.predictor.may_be_at_rest and not at_rest:
            n_plant += structure.na.max(axis=1).sum()
        n_noise = _NOISE_PRICE * n_outputs * sum(noise.orders)
        n_nuisance = n_noise + n_local * len(self.predictor.spans)
        return float(self.price * n_plant + 2 * n_nuisance)

    def search(self, starts: list[list[Start]], is_on_output: bool) -> Estimate:
        """Choose the noise model for the best start, then the plant, and then the noise again."""
        n_outputs = self.predictor.record.n_outputs
        at_rest = is_on_output and self.predictor.may_be_at_rest
        white = NoiseModel.white(n_outputs, is_on_output)
        ranked = [self._ranked(group, white, at_rest) for group in starts]
        best = self._fit(min((group[0] for group in ranked), key=self.criterion))
        starts = [
            [each.candidate[:2] for each in group[:_KEPT_STARTS]] + given[:1]
            for group, given in zip(ranked, starts, strict=True)
        ]
        everything = [start for group in starts for start in group]
        slow = NoiseModel.of(n_outputs, *_SLOW_NOISE, is_on_output)
        best = self._better(best, self.best_start(everything, slow, False))
        trend = white._replace(has_trend=True)
        if is_on_output:  # Else a drift can pass for the response to a step.
            best = self._better(best, self.best_start(everything, trend, at_rest))
        best = self.with_best_noise(best)
        best = self.with_best_plant(best, starts)
        if (final := self.with_best_noise(best)) is not best:
            best = self.with_best_plant(final, starts)
        return self._without_false_integrator(best, starts) if is_on_output else best

    def _without_false_integrator(self, best: Estimate, starts: list[list[Start]]) -> Estimate:
        """Try a trend in place of a slow pole, which a zero may cancel to stand in for a drift."""
        record = self.predictor.record
        is_slow = partial(has_slow_pole, n_samples=record.longest_experiment)
        if not is_slow(best.candidate.equations):
            return best
        trend = NoiseModel.white(record.n_outputs)._replace(has_trend=True)
        groups = ([start for start in group if not is_slow(start[1])] for group in starts)
        at_rest = self.predictor.may_be_at_rest
        if not (fits := [self._fit(self.best_start(g, trend, at_rest)) for g in groups if g]):
            return best
        other = self.with_best_noise(self.with_best_structure(min(fits, key=self.criterion)))
        is_better = self.criterion(other) < self.criterion(best) + _TREND_PRICE * self.price
        return other if is_better else best

    def challenged(self, best: Estimate, starts: list[Start]) -> Estimate:
        """Search on from some more starts, if they lead to a fit that is better by a parameter."""
        goal = self.criterion(best) - self.price
        reach = _WITHIN_REACH * self.price
        rival = self._fit(self.best_start(starts, *best.candidate[2:]), goal + reach)
        ours, theirs = (self.space.join(each.candidate.structure) for each in (best, rival))
        if (ours != theirs).any() and self.criterion(rival) < goal + reach:
            rival = self.with_best_structure(rival)
        if self.criterion(rival) >= goal:
            return best
        final = self.with_best_noise(rival)
        return final if final is rival else self.with_best_structure(final)

    def recoupled(self, best: Estimate) -> Estimate:
        """Try, for each of several outputs, an equation of low order that reads all of them."""
        record, space, before = self.predictor.record, self.space, best
        if record.n_outputs == 1 or not best.candidate.noise.is_on_output:
            return best
        run = record._replace(signals=best.prediction.run)
        fits = coupled_starts(run, self.predictor.start, space, best.candidate.structure)
        for i in np.flatnonzero(space.is_searched).tolist() if fits else ():
            changed = [
                with_equation(space, best.candidate, i, space.join(s)[i], rows[i], intercepts[i])
                for s, (rows, intercepts) in fits
            ]
            start = min(map(self._evaluate, changed), key=self.criterion)
            if (
                space.join(start.candidate.structure) != space.join(best.candidate.structure)
            ).any():
                best = self._better(best, start)
        return best if best is before else self.with_best_structure(best)

    def with_best_plant(self, best: Estimate, starts: list[list[Start]]) -> Estimate:
        """Try the best start of each group with this noise model, and then nearby structures."""
        reach = _WITHIN_REACH * self.price
        fits = [best]
        for group in starts:
            goal = min(map(self.criterion, fits)) + reach
            fits.append(self._fit(self.best_start(group, *best.candidate[2:]), goal))
        first, *others = sorted(fits, key=self.criterion)
        rivals = [
            e for e in others if (e.candidate.structure.na != first.candidate.structure.na).any()
        ]
        best = self.with_best_structure(first)
        if rivals and self.criterion(rivals[0]) < self.criterion(best) + reach:
            best = min(best, self.with_best_structure(rivals[0]), key=self.criterion)
        return best

    def with_best_noise(self, best: Estimate) -> Estimate:
        """Try other orders of the noise, a trend, and the other way to start."""
        n_outputs = self.predictor.record.n_outputs

        def tried(noise: NoiseModel, at_rest: bool | None = None) -> Estimate:
            at_rest = best.candidate.at_rest if at_rest is None else at_rest
            candidate = best.candidate._replace(noise=noise, at_rest=at_rest)
            if not noise.is_invertible():
                return best
            return self._better(best, self._evaluate(candidate, best.prediction.variances))

        noise = best.candidate.noise
        if noise.is_on_output and self.predictor.may_be_at_rest:
            best = tried(noise, not best.candidate.at_rest)
        if noise.is_on_output:
            best = tried(noise.with_orders(0, 0)._replace(has_trend=not noise.has_trend))
        noise = best.candidate.noise
        if any(noise.orders):
            best = tried(noise.with_orders(0, 0))
            best = tried(noise._replace(has_trend=not noise.has_trend))
        else:
            slow = NoiseModel.of(n_outputs, *_SLOW_NOISE, noise.is_on_output)
            best = tried(slow._replace(has_trend=noise.has_trend))
            best = tried(NoiseModel.of(n_outputs, *_DRIFT, noise.is_on_output))
        if best.candidate.noise.orders == (1, 1):
            best = tried(best.candidate.noise.with_orders(0, 1))
        for _ in range(MAX_NOISE_ORDER):
            noise = best.candidate.noise
            ma, ar = noise.orders
            for orders in ((ma, ar + 1), (ma + 1, ar), (ma + 1, ar + 1)) if ma or ar else ():
                if max(orders) <= MAX_NOISE_ORDER:
                    best = tried(noise.with_orders(*orders))
            if best.candidate.noise is noise:
                break
        return best

    def with_best_structure(self, best: Estimate) -> Estimate:
        """Change the orders and delays of one equation after another, while that pays."""
        for _ in range(_MAX_MOVES):
            before = best
            for output in np.flatnonzero(self.space.is_searched).tolist():
                for candidate in proposals(self.predictor, self.space, best, output, self.price):
                    start = self._evaluate(candidate, best.prediction.variances)
                    if (better := self._better(best, start)) is not best:
                        best = better
                        break
            if best is before:
                break
        return best

    def best_start(
        self, starts: list[Start], noise: NoiseModel, at_rest: bool, max_radius: float | None = None
    ) -> Estimate:
        return self._ranked(starts, noise, at_rest, max_radius)[0]

    def _ranked(self, starts: list[Start], *rest: Any) -> list[Estimate]:
        return sorted(
            (self._evaluate(Candidate(*start, *rest)) for start in starts), key=self.criterion
        )

    def _evaluate(self, candidate: Candidate, variances: Floats | None = None) -> Estimate:
        if not pem.is_admissible(self.predictor, candidate):
            candidate = candidate._replace(
                equations=candidate.equations.stabilized(candidate.max_radius)
            )
        return pem.evaluate(self.predictor, candidate, variances)

    def _fit(self, start: Estimate, goal: float = np.inf) -> Estimate:
        """Fit a start, but give up once the criterion cannot reach ``goal``."""
        if not np.isfinite(start.deviance):
            return start
        penalty = self._penalty(start)
        fitted = pem.minimize(self.predictor, start, goal=goal - penalty)
        self._fitted.append((fitted.deviance + penalty, fitted.candidate))
        return fitted

    def _better(self, best: Estimate, start: Estimate) -> Estimate:
        """Fit a start, and return it if it beats the best. In a near tie the simpler one wins."""
        is_simpler = self._penalty(start) < self._penalty(best)
        goal = self.criterion(best) + (1 if is_simpler else -1)
        fitted = self._fit(start, goal)
        return fitted if self.criterion(fitted) < goal else best
