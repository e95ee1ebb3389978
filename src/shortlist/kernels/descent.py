"""Coordinate descent on a quadratic with a group-lasso penalty.

The quadratic's column j is values[starts[j]:starts[j + 1]], at the rows `indices` unless those are
empty. Columns are either the data's, with `curvatures` by row, or a centred Hessian's, with none.
`residuals` are then the rows' slopes, or the centred gradient. The intercept is profiled out.

Each term has its own whitening, a square in `turns`, and beta = turn @ theta. The penalty is on
theta. Arrays of coefficients are outputs by columns.
"""

import numpy as np

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel
from shortlist.kernels.elementary import exp, log1p

WORK_A_CALL, SWEEPS_A_CALL = 1e9, 300


@inner
def _dot(values: Array, indices: Array, start: int, stop: int, vector: Array) -> float:
    total, first = 0.0, np.uintp(start)
    if len(indices):
        for at in range(start, stop):
            total += values[np.uintp(at)] * vector[np.uintp(indices[np.uintp(at)])]
    else:
        for i in range(stop - start):
            total += values[first + np.uintp(i)] * vector[np.uintp(i)]
    return total


@inner
def _add(
    values: Array, indices: Array, start: int, stop: int, factor: float, by_row: Array,
    vector: Array,
) -> None:  # fmt: skip
    """The column times `factor`, and times `by_row` unless that is empty."""
    first = np.uintp(start)
    if len(indices):
        for at in range(start, stop):
            row = np.uintp(indices[np.uintp(at)])
            vector[row] += factor * values[np.uintp(at)] * (by_row[row] if len(by_row) else 1.0)
    elif len(by_row):
        for i in range(stop - start):
            vector[np.uintp(i)] += factor * values[first + np.uintp(i)] * by_row[np.uintp(i)]
    else:
        for i in range(stop - start):
            vector[np.uintp(i)] += factor * values[first + np.uintp(i)]


@inner
def _moments(
    values: Array, indices: Array, start: int, stop: int, by_row: Array
) -> tuple[float, float]:
    total, squares, first = 0.0, 0.0, np.uintp(start)
    if len(indices):
        for at in range(start, stop):
            own = values[np.uintp(at)] * by_row[np.uintp(indices[np.uintp(at)])]
            total, squares = total + own, squares + own * values[np.uintp(at)]
    else:
        for i in range(stop - start):
            own = values[first + np.uintp(i)] * by_row[np.uintp(i)]
            total, squares = total + own, squares + own * values[first + np.uintp(i)]
    return total, squares


@inner
def _move_term(
    values: Array, indices: Array, starts: Array, curvatures: Array, means: Array, total: float,
    residuals: Array, pulls: Array, first: int, turn: Array, stiffness: float, lasso: float,
    ridge: float, sign: float, is_white: bool, theta: Array, beta: Array, scratch: Array,
) -> tuple[float, float]:  # fmt: skip
    """One step for a term of several columns or outputs: its squared length, and its curvature."""
    q, d, norm, moved, bend = len(theta), len(turn), 0.0, 0.0, 0.0
    slopes, steps = scratch[0], scratch[1]
    for k in range(q):
        for a in range(d):
            j = first + a
            steps[k, a] = stiffness * theta[k, j]
            slopes[k, a] = (
                residuals[k, j]
                if not len(curvatures)
                else (
                    _dot(values, indices, starts[j], starts[j + 1], residuals[k])
                    - means[j] * pulls[k]
                )
            )
        for a in range(d):
            for b in range(d):
                steps[k, b] -= turn[a, b] * slopes[k, a]
        steps[k, 0] *= steps[k, 0] * sign >= 0
        for a in range(d):
            norm += steps[k, a] ** 2
    shrink = max(1 - lasso / np.sqrt(norm + 1e-300), 0.0) / (stiffness + ridge)
    for k in range(q):
        for a in range(d):
            new = shrink * steps[k, a]
            steps[k, a], theta[k, first + a] = new - theta[k, first + a], new
            moved += steps[k, a] ** 2
    for k in range(q if moved else 0):
        for a in range(d):
            j, new = first + a, 0.0
            for b in range(d):
                new += turn[a, b] * theta[k, first + b]
            steps[k, a], beta[k, j] = new - beta[k, j], new
            _add(values, indices, starts[j], starts[j + 1], steps[k, a], curvatures, residuals[k])
            pulls[k] += steps[k, a] * means[j] * total
        for a in range(d if d > 1 and not is_white else 0):
            j = first + a
            now = (
                residuals[k, j]
                if not len(curvatures)
                else (
                    _dot(values, indices, starts[j], starts[j + 1], residuals[k])
                    - means[j] * pulls[k]
                )
            )
            bend += steps[k, a] * (now - slopes[k, a])
    return moved, bend / (moved + 1e-300)


@kernel
def descend(
    values: Array, indices: Array, starts: Array, curvatures: Array, means: Array, total: float,
    residuals: Array, pulls: Array, spans: Array, places: Array, factors: Array, signs: Array,
    turns: Array, terms: Array, lasso: float, ridge: float, tolerance: float,
    is_white: bool, theta: Array, beta: Array, intercepts: Array,
) -> tuple[float, bool]:  # fmt: skip
    """Returns the largest move of a term, in units of the loss, and whether it converged.

    `total` and `pulls` are the intercept's curvature and slopes. `means` are the columns' under
    `curvatures`, and are filled in where those are given. `is_white` says that each term's turn
    makes its curvature the identity, as in least squares.
    """
    count, widest, q = len(terms), 1, len(theta)
    stiffness, traces, work = np.empty(count), np.zeros((count, 2)), 0.0
    for i in range(count):
        first, stop = spans[terms[i]], spans[terms[i] + 1]
        own, widest = 0.0, max(widest, stop - first)
        for j in range(first, stop):
            if len(curvatures):
                weighted, squares = _moments(values, indices, starts[j], starts[j + 1], curvatures)
                means[j], own = weighted / total, squares - weighted**2 / total
            else:
                own = values[starts[j] + j]
        # That of a term of several columns is a guess, which rises as its steps show more.
        stiffness[i] = (
            max(own * turns[places[terms[i]]] ** 2, 1e-12) if stop - first == 1 else total
        )
    scratch, residual, is_whole, is_solved = np.empty((2, q, widest)), residuals[0], True, False
    for _ in range(SWEEPS_A_CALL):
        if work > WORK_A_CALL:
            break
        largest = 0.0
        for i in range(count):
            term = terms[i]
            j, d, factor = spans[term], spans[term + 1] - spans[term], factors[term]
            if not (is_whole or traces[i, 1]):
                continue
            work += q * (starts[j + d] - starts[j] + 20 + d * d)
            if d * q > 1:
                turn = turns[places[term] : places[term + 1]].reshape(d, d)
                moved, bend = _move_term(
                    values, indices, starts, curvatures, means, total, residuals, pulls, j, turn,
                    stiffness[i], lasso * factor, ridge * (factor > 0), signs[term], is_white,
                    theta, beta, scratch,
                )  # fmt: skip
                stiffness[i] = max(stiffness[i], bend if moved > 1e-24 else 0.0)
            else:
                slope, unit = (
                    residual[np.uintp(j) * np.uintp(not len(curvatures))],
                    turns[places[term]],
                )
                if len(curvatures):
                    slope = (
                        _dot(values, indices, starts[j], starts[j + 1], residual)
                        - means[j] * pulls[0]
                    )
                aim = stiffness[i] * theta[0, j] - unit * slope
                size = max(abs(aim) - lasso * factor, 0.0) * (aim * signs[term] >= 0)
                step = np.copysign(size, aim) / (stiffness[i] + ridge * (factor > 0)) - theta[0, j]
                moved = step * step
                if moved > 0:
                    theta[0, j] = theta[0, j] + step if size else 0.0
                    beta[0, j] = unit * theta[0, j]
                    _add(
                        values, indices, starts[j], starts[j + 1], unit * step, curvatures, residual
                    )
                    pulls[0] += unit * step * means[j] * total
            largest = max(largest, stiffness[i] * moved)
            traces[i, 0], traces[i, 1] = max(traces[i, 0], stiffness[i] * moved), moved
        is_solved = largest < tolerance and is_whole
        if is_solved:
            break
        # Between whole sweeps, only the terms that move are visited.
        is_whole = largest < tolerance
    size = 0.0
    for k in range(q):
        intercepts[k] -= pulls[k] / total
    for i in range(count):
        size = max(size, traces[i, 0])
    return size, is_solved


@kernel
def term_norms(
    vectors: Array, spans: Array, places: Array, signs: Array, turns: Array, norms: Array
) -> None:
    """Of each term's whitened gradient, less any part that its sign forbids it to follow."""
    if len(vectors) == 1 and len(turns) == spans[-1] == len(signs):
        for term in range(len(signs)):
            pull = turns[term] * vectors[0, term]
            norms[term] = abs(pull) if pull * signs[term] <= 0 else 0.0
        return
    for term in range(len(signs)):
        first, d, place, squares = spans[term], spans[term + 1] - spans[term], places[term], 0.0
        for k in range(len(vectors)):
            for b in range(d):
                own = 0.0
                for a in range(d):
                    own += turns[place + a * d + b] * vectors[k, first + a]
                squares += own * own * (b > 0 or own * signs[term] <= 0)
        norms[term] = np.sqrt(squares)


@kernel
def penalties(
    theta: Array, spans: Array, factors: Array, terms: Array, sizes: Array
) -> tuple[float, float]:
    """The lasso's and the ridge's. `sizes` gets the lengths of `terms`; all others are 0."""
    lasso, ridge = 0.0, 0.0
    for term in terms:
        squares = 0.0
        for k in range(len(theta)):
            for j in range(spans[term], spans[term + 1]):
                squares += theta[k, j] ** 2
        sizes[term] = np.sqrt(squares) if squares else 0.0
        lasso, ridge = (
            lasso + factors[term] * sizes[term],
            ridge + (factors[term] > 0) * squares / 2,
        )
    return lasso, ridge


@kernel
def extrapolate(
    spans: Array, terms: Array, signs: Array, ratio: float, theta: Array, beta: Array,
    earlier: Array,
) -> None:  # fmt: skip
    """Go on as from `earlier`, a theta and a beta that are then replaced; but no term past 0."""
    for term in terms:
        ahead = 0.0
        for k in range(len(theta)):
            for j in range(spans[term], spans[term + 1]):
                ahead += theta[k, j] * (theta[k, j] + ratio * (theta[k, j] - earlier[0, k, j]))
        goes_on, share = ahead > 0 or signs[term] != 0, ratio * (signs[term] == 0)
        for k in range(len(theta)):
            for j in range(spans[term], spans[term + 1]):
                own, its = theta[k, j], beta[k, j]
                theta[k, j] = goes_on * (own + share * (own - earlier[0, k, j]))
                beta[k, j] = goes_on * (its + share * (its - earlier[1, k, j]))
                earlier[0, k, j], earlier[1, k, j] = own, its


@kernel
def add_predictions(values: Array, indices: Array, starts: Array, beta: Array, eta: Array) -> None:
    nothing = values[:0]
    for k in range(len(beta)):
        own, slopes = eta[k], beta[k]
        for j in range(len(slopes)):
            if slopes[j]:
                _add(values, indices, starts[j], starts[j + 1], slopes[j], nothing, own)


@kernel
def class_losses(eta: Array, y: Array, weights: Array, slopes: Array, curvatures: Array) -> float:
    """One output is the second class's log odds. Of more, a row has its largest curvature."""
    loss, n = 0.0, len(y)
    if len(eta) == 1:
        own, slope = eta[0], slopes[0]
        for i in range(n):
            odds = exp(-abs(own[i]))
            rarer = odds / (1 + odds)
            loss += weights[i] * (log1p(odds) + max(own[i], 0.0) - y[i] * own[i])
            slope[i] = weights[i] * (1 - y[i] - rarer if own[i] > 0 else rarer - y[i])
            curvatures[i] = weights[i] * rarer * (1 - rarer)
        return loss
    for i in range(n):
        highest, total, bend, label = -np.inf, 0.0, 0.0, int(y[i])
        for k in range(len(eta)):
            highest = max(highest, eta[k, i])
        for k in range(len(eta)):
            slopes[k, i] = exp(eta[k, i] - highest)
            total += slopes[k, i]
        for k in range(len(eta)):
            chance = slopes[k, i] / total
            slopes[k, i], bend = (
                weights[i] * (chance - (k == label)),
                max(bend, chance * (1 - chance)),
            )
        loss += weights[i] * (np.log(total) + highest - eta[label, i])
        curvatures[i] = weights[i] * bend * 1.5
    return loss
