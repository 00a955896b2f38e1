"""The per-sample form of sliding-mode learning, for a linear model."""

from typing import NamedTuple

import numpy as np

from swarmlearn.kernels.jit import Floats, helper, kernel

GAINS = np.array([0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 1.0])
N_LEARNERS = len(GAINS)
STEADY, SCOUT = 0, N_LEARNERS - 1
MASS, NOVELTY, POWER, RANK = range(4)
LEVEL, AGE, EVIDENCE, ALARMS, SURPRISE, SEEN = range(6)
T = np.array([1e-4, 3.0, 2.0, 1e3, 0.02, 0.01, 1.0, 1.0, 0.0, 0.0])


class Rule(NamedTuple):
    gain: float
    width: float
    kappa: float
    level_rate: float
    reach_rate: float
    intercept: bool
    adapts: bool


class Stream(NamedTuple):
    weights: Floats
    learners: Floats
    trust: Floats
    tallies: Floats
    limits: Floats
    moments: Floats
    precision: Floats
    peaks: Floats
    counts: Floats


@helper
def _refresh(s: Stream) -> None:
    G, P, q = s.moments, s.precision, len(s.moments)
    mass = s.counts[MASS]
    keep = min(1.0, 200.0 * q / mass)
    power = 0.0
    for i in range(q):
        s.peaks[i] = max(s.peaks[i], G[i, i])
        for j in range(q):
            P[i, j] = G[i, j] / mass
            G[i, j] *= keep
        power += P[i, i]
        P[i, i] = P[i, i] * (1 + 1e-10) + 1e-150
    for k in range(q):
        pivot = 1 / P[k, k]
        P[k, k] = 1.0
        for j in range(q):
            P[k, j] *= pivot
        for i in range(q):
            if i != k:
                f = P[i, k]
                P[i, k] = 0.0
                for j in range(q):
                    P[i, j] -= f * P[k, j]
    s.counts[MASS], s.counts[NOVELTY], s.counts[POWER] = mass * keep, 0.0, power


@helper
def _direct(s: Stream, z: Floats, k: Floats) -> float:
    h = 0.0
    for i in range(len(z)):
        t = 0.0
        for j in range(len(z)):
            t += s.precision[i, j] * z[j]
        k[i] = t
        h += t * z[i]
    return h


@kernel
def refresh(s: Stream) -> None:
    _refresh(s)


@kernel
def learn(
    s: Stream,
    rule: Rule,
    X: Floats,
    Y: Floats,
    shares: Floats,
    out: Floats,
    path: Floats,
    scratch: Floats,
    T: Floats,
) -> None:
    q, p = len(s.moments), X.shape[1]
    z, k, e = scratch[0, :q], scratch[1, :q], scratch[2]
    z[q - 1] = 1.0
    for row in range(len(X)):
        share = shares[row]
        for j in range(p):
            z[j] = min(max(X[row, j], -1e50), 1e50)
        h = _direct(s, z, k)
        if rule.adapts and share > 0:
            novel = not share * h < 0.1 * s.counts[MASS]
            w = share
            if novel:
                for j in range(q):
                    if s.peaks[j] > 0 and w * z[j] ** 2 > 100 * s.peaks[j]:
                        w = 100 * s.peaks[j] / z[j] ** 2
            for i in range(q):
                for j in range(q):
                    s.moments[i, j] += w * z[i] * z[j]
            s.counts[MASS] += share
            s.counts[NOVELTY] += share * max(h, q)
            if novel or s.counts[NOVELTY] > 0.25 * q * s.counts[MASS]:
                _refresh(s)
                h = _direct(s, z, k)
        d = float(q)
        if rule.gain >= 0:
            h, d = 0.0, s.counts[POWER]
            for j in range(q):
                k[j] = z[j]
                h += z[j] * z[j]
        for o in range(Y.shape[1]):
            W, trust, t = s.learners[o], s.trust[o], s.tallies[o]
            y = min(max(Y[row, o], -1e50), 1e50)
            guess = 0.0
            for m in range(N_LEARNERS):
                a = 0.0
                for j in range(q):
                    a += W[j, m] * z[j]
                e[m] = y - a
                guess += trust[m] * a
            out[row, o] = guess
            if share <= 0:
                continue
            square = (y - guess) ** 2
            layer = rule.width**2 * t[LEVEL] if t[LEVEL] > 0 and t[SEEN] > q else np.inf
            t[AGE] += share
            t[SEEN] += 1
            if rule.gain >= 0:
                step = (
                    min(share * rule.gain, 1.0)
                    * e[0]
                    * (1.0 if square <= layer else layer / square)
                    / max(h, d, 1e-300)
                )
                for j in range(q):
                    for m in range(N_LEARNERS):
                        W[j, m] += step * k[j]
            else:
                noise = T[1] * t[LEVEL] + 1e-200
                total = 0.0
                for m in range(SCOUT):
                    trust[m] *= min((noise + square) / (noise + e[m] ** 2), 1e3) ** 2
                    total += trust[m]
                for m in range(SCOUT):
                    trust[m] = trust[m] / total * (1 - SCOUT * T[0]) + T[0]
                t[EVIDENCE] *= (noise + square) / (noise + e[SCOUT] ** 2)
                for m in range(N_LEARNERS):
                    omega = 1.0 if m == SCOUT or e[m] ** 2 <= layer else layer / e[m] ** 2
                    span = (
                        max(h, t[AGE] / share)
                        if m == STEADY
                        else max(h, d) / min(share * GAINS[m], 1.0)
                    )
                    step = omega * e[m] / span
                    for j in range(q):
                        W[j, m] += step * k[j]
                t[ALARMS] *= 0.998
                if t[EVIDENCE] > T[2] * min(1 + t[ALARMS] * T[6], T[3]) ** T[7] and square > layer:
                    for j in range(q):
                        for m in range(1, SCOUT):
                            W[j, m] = W[j, SCOUT]
                    trust[STEADY] = T[0]
                    for m in range(1, SCOUT):
                        trust[m] = (1 - T[0]) / (SCOUT - 1)
                    t[LEVEL] = max(t[LEVEL], T[4] * min(square, t[SURPRISE]))
                    t[EVIDENCE], t[SURPRISE] = 1.0, 0.0
                elif square <= layer:
                    t[ALARMS] += t[SURPRISE] > 9 * layer
                    t[EVIDENCE], t[SURPRISE] = 1.0, 0.0
                    for j in range(q):
                        W[j, SCOUT] = W[j, SCOUT - 1]
                else:
                    t[EVIDENCE] = max(t[EVIDENCE], 1.0)
                    t[SURPRISE] = max(t[SURPRISE], square)
            rate = max(rule.level_rate, 1 / t[SEEN])
            t[LEVEL] += rate * (min(square, layer) / rule.kappa - t[LEVEL])
    for o in range(Y.shape[1]):
        for j in range(q):
            a = 0.0
            for m in range(N_LEARNERS):
                a += s.trust[o, m] * s.learners[o, j, m]
            s.weights[o, j] = a
