"""Newton's method for logistic, multinomial and Poisson losses, with an optional L2 penalty.

X has one row for each variable, and its row 0 is all ones. With q equations, parameter
j * q + a belongs to column j and equation a. Only the Hessian's lower triangle counts.

`accumulate` reads rows and `advance` takes a step. `fit_subsets` alternates them in memory;
solvers/newton.py alternates them over row sources.

A small Newton decrement proves convergence only if the step moves no row's predictor far. A row
that is running off to a certain outcome can hide the others: it has next to no loss, but an
extreme value gives it nearly all of the curvature. So an outcome whose weighted chance is under
`floor` counts as impossible. Any row that is left, and would move far, shows in the decrement.
"""

import math

import numpy as np

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel
from shortlist.kernels.elementary import exp, log1p
from shortlist.kernels.limits import UNLIKELY

BLOCK = 512
MEMORY = 12
"""Secant pairs that correct an old Hessian before a new one is computed."""
MAX_EVALUATIONS = 200
TOLERANCE = 1e-14
NEARLY_CONVERGED = 1e-9
ALIASED_PIVOT = 1e-11
FLOOR_IN_TOLERANCES = 10
STALE_CURVATURE = 100
"""An old Hessian proves nothing once a column's curvature has fallen by this factor."""

# Slots of a fit's `state`. KNOWN counts the leading columns whose Hessian need not be computed.
LOSS, DECREMENT, EVALUATIONS, PAIRS, KNOWN, FLOOR, STATUS, N_SLOTS = range(8)
RUNNING, CONVERGED, FAILED = range(3)
# Rows of a fit's `vectors`.
TRIAL, ACCEPTED, GRADIENT, STEP, SHIFTS = range(5)
CHANGES = SHIFTS + MEMORY
N_VECTORS = CHANGES + MEMORY


@inner
def _dot(a: Array, b: Array, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += a[i] * b[i]
    return total


@inner
def _add_multiple(target: Array, factor: float, source: Array, length: int) -> None:
    for i in range(length):
        target[i] += factor * source[i]


@inner
def _set_multiple(target: Array, factor: float, source: Array, length: int) -> None:
    for i in range(length):
        target[i] = factor * source[i]


@inner
def _kept(chance: float, weight: float, floor: float, happened: bool) -> float:
    return chance if happened | (chance > UNLIKELY) | (weight * chance > floor) else 0.0


@inner
def _link(
    is_poisson: bool, y: Array, w: Array, floor: float, means: Array, scratch: Array
) -> float:
    """Turn linear predictors into means, in place, and return the loss."""
    loss, first = 0.0, means[0]
    if is_poisson:
        for i in range(len(y)):
            mean = exp(first[i])
            loss += w[i] * (mean - y[i] * first[i])
            first[i] = _kept(mean, w[i], floor, y[i] > 0)
    elif len(means) == 1:
        for i in range(len(y)):
            t = first[i]
            small, miss = exp(-abs(t)), max(t if y[i] == 0 else -t, 0.0)
            loss += w[i] * (miss + log1p(small))
            first[i] = (1.0 if t > 0 else small) / (1 + small)
        # Inside the loop above, this would wait for the series.
        for i in range(len(y)):
            first[i] = first[i] if _kept(abs(first[i] - y[i]), w[i], floor, False) else y[i]
    else:
        top, total, kept = scratch[0], scratch[1], scratch[2]
        for i in range(len(y)):
            top[i] = 0.0
        for a in range(len(means)):
            for i in range(len(y)):
                top[i] = max(top[i], means[a, i])
        for i in range(len(y)):
            total[i] = exp(-top[i])
            kept[i] = _kept(total[i], w[i], floor, y[i] == 0)
            loss += w[i] * top[i] * (y[i] == 0)
        for a in range(len(means)):
            for i in range(len(y)):
                loss += w[i] * (top[i] - means[a, i]) * (y[i] == a + 1)
                odds = exp(means[a, i] - top[i])
                means[a, i] = _kept(odds, w[i], floor, y[i] == a + 1)
                total[i] += odds
                kept[i] += means[a, i]
        for i in range(len(y)):
            loss += w[i] * math.log(total[i])
        for a in range(len(means)):
            for i in range(len(y)):
                means[a, i] /= kept[i]
    return loss


@inner
def _four(X: Array, columns: Array, j: int, rows: slice) -> tuple[Array, Array, Array, Array]:
    """Columns j to j + 3; past the end, the last again. Four at a time share their loads."""
    last = len(columns) - 1
    a, b = X[columns[j], rows], X[columns[min(j + 1, last)], rows]
    return a, b, X[columns[min(j + 2, last)], rows], X[columns[min(j + 3, last)], rows]


@inner
def _add_predictor(X: Array, columns: Array, rows: slice, beta: Array, eta: Array) -> None:
    for j in range(0, len(columns), 4):
        x0, x1, x2, x3 = _four(X, columns, j, rows)
        left = len(columns) - j
        b0, b1 = beta[j], beta[j + 1] if left > 1 else 0.0
        b2, b3 = beta[j + 2] if left > 2 else 0.0, beta[j + 3] if left > 3 else 0.0
        for i in range(len(x0)):
            eta[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]


@inner
def _add_slopes(
    X: Array, columns: Array, rows: slice, errors: Array, v: Array, gradient: Array, diagonal: Array
) -> None:
    for j in range(0, len(columns), 4):
        x0, x1, x2, x3 = _four(X, columns, j, rows)
        g0 = g1 = g2 = g3 = d0 = d1 = d2 = d3 = 0.0
        for i in range(len(x0)):
            e = errors[i]
            g0, g1, g2, g3 = g0 + e * x0[i], g1 + e * x1[i], g2 + e * x2[i], g3 + e * x3[i]
        for i in range(len(x0) if len(diagonal) else 0):
            u, a, b, c, d = v[i], x0[i], x1[i], x2[i], x3[i]
            d0, d1, d2, d3 = d0 + u * a * a, d1 + u * b * b, d2 + u * c * c, d3 + u * d * d
        for k in range(min(4, len(columns) - j)):
            gradient[j + k] += (g0, g1, g2, g3)[k]
            if len(diagonal):
                diagonal[j + k] += (d0, d1, d2, d3)[k]


@inner
def _tile(X: Array, columns: Array, j: int, k: int, start: int, v: Array, out: Array) -> None:
    """Weighted products of columns j to j + 2 with k to k + 3, in as few loads as fit registers."""
    a0, a1, a2, _ = _four(X, columns, j, slice(start, start + len(v)))
    b0, b1, b2, b3 = _four(X, columns, k, slice(start, start + len(v)))
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = 0.0
    for i in range(len(v)):
        u0, u1, u2 = a0[i] * v[i], a1[i] * v[i], a2[i] * v[i]
        s00, s01, s02, s03 = s00 + u0 * b0[i], s01 + u0 * b1[i], s02 + u0 * b2[i], s03 + u0 * b3[i]
        s10, s11, s12, s13 = s10 + u1 * b0[i], s11 + u1 * b1[i], s12 + u1 * b2[i], s13 + u1 * b3[i]
        s20, s21, s22, s23 = s20 + u2 * b0[i], s21 + u2 * b1[i], s22 + u2 * b2[i], s23 + u2 * b3[i]
    out[0], out[1], out[2], out[3] = s00, s01, s02, s03
    out[4], out[5], out[6], out[7] = s10, s11, s12, s13
    out[8], out[9], out[10], out[11] = s20, s21, s22, s23


@inner
def _add_curvature(
    X: Array,
    columns: Array,
    known: int,
    start: int,
    v: Array,
    a: int,
    b: int,
    hessian: Array,
    tile: Array,
) -> None:
    count = len(columns)
    q = len(hessian) // count
    for j0 in range(known, count, 3):
        for k0 in range(0, min(j0 + 3, count), 4):
            _tile(X, columns, j0, k0, start, v, tile)
            for j in range(j0, min(j0 + 3, count)):
                for k in range(k0, min(k0 + 4, j + 1)):
                    hessian[j * q + a, k * q + b] += tile[(j - j0) * 4 + k - k0]
                    if a != b:
                        hessian[j * q + b, k * q + a] += tile[(j - j0) * 4 + k - k0]


@kernel
def accumulate(
    X: Array, y: Array, w: Array, offset: Array, is_poisson: bool, first_row: int, last_row: int,
    columns: Array, beta: Array, known: int, floor: float,
    gradient: Array, diagonal: Array, hessian: Array,
) -> float:  # fmt: skip
    """The loss of these rows. Sets the gradient, any diagonal and the Hessian past `known`."""
    q = len(beta) // len(columns)
    means, scratch = np.empty((q, BLOCK)), np.empty((3, BLOCK))
    for i in range(len(diagonal)):
        diagonal[i] = 0.0
    for i in range(len(beta)):
        gradient[i] = 0.0
        for j in range(len(beta) if i >= known * q else 0):
            hessian[i, j] = 0.0
    loss, share = 0.0, 0.0 if is_poisson else 1.0
    for start in range(first_row, last_row, BLOCK):
        stop = min(start + BLOCK, last_row)
        n, ys, ws = stop - start, y[start:stop], w[start:stop]
        for a in range(q):
            _set_multiple(means[a], 1.0, offset[start:stop], n)
            _add_predictor(X, columns, slice(start, stop), beta[a::q], means[a])
        loss += _link(is_poisson, ys, ws, floor, means, scratch)
        v, errors = scratch[0, :n], scratch[2, :n]
        for a in range(q):
            mean = means[a]
            for i in range(n):
                errors[i] = ws[i] * (mean[i] - (ys[i] if is_poisson else 1.0 * (ys[i] == a + 1)))
                v[i] = ws[i] * mean[i] * (1 - share * mean[i])
            _add_slopes(X, columns, slice(start, stop), errors, v, gradient[a::q], diagonal[a::q])
            for b in range(a if known < len(columns) else -1, -1, -1):
                for i in range(n if b < a else 0):
                    v[i] = -ws[i] * mean[i] * means[b, i]
                _add_curvature(X, columns, known, start, v, a, b, hessian, scratch[1])
    return loss


@kernel
def predict(X: Array, columns: Array, first_row: int, beta: Array, eta: Array) -> None:
    """For a loss that is not one of ours: add the columns' effects to `eta`."""
    for start in range(0, len(eta), BLOCK):
        rows = slice(first_row + start, first_row + min(start + BLOCK, len(eta)))
        _add_predictor(X, columns, rows, beta, eta[start : start + BLOCK])


@kernel
def add_slopes(
    X: Array, columns: Array, first_row: int, slopes: Array, curvatures: Array, sums: Array
) -> None:
    """For such a loss: add to the gradient and the diagonal, which are the rows of `sums`."""
    rows = slice(first_row, first_row + len(slopes))
    _add_slopes(X, columns, rows, slopes, curvatures, sums[0], sums[1])


@inner
def _penalise(penalty: Array, beta: Array, known: int, gradient: Array, hessian: Array) -> float:
    """With several equations, as if each class had its own coefficients, which sum to zero."""
    q = len(beta) // len(penalty)
    coupling, loss = (1 / (q + 1) if q > 1 else 0.0), 0.0
    for j in range(len(penalty)):
        for a in range(j * q, j * q + q):
            for b in range(j * q, j * q + q):
                entry = penalty[j] * ((a == b) - coupling)
                gradient[a] += entry * beta[b]
                loss += entry * beta[a] * beta[b] / 2
                if j >= known:
                    hessian[a, b] += entry
    return loss


@inner
def _factorise(hessian: Array, factor: Array) -> None:
    """Cholesky with reciprocal pivots. An aliased direction gets 0, so it never moves."""
    for j in range(len(hessian)):
        pivot = hessian[j, j] - _dot(factor[j], factor[j], j)
        scale = 1 / math.sqrt(pivot) if pivot > ALIASED_PIVOT * hessian[j, j] + 1e-200 else 0.0
        factor[j, j] = scale
        for i in range(j + 1, len(hessian)):
            factor[i, j] = (hessian[i, j] - _dot(factor[i], factor[j], j)) * scale


@inner
def _direction(hessian: Array, factor: Array, vectors: Array, pairs: int) -> bool:
    """The Newton step under the factor and the secant pairs since, by BFGS's two loops.

    Returns whether there is a slope along a direction that the factor has given up.
    """
    step, d = vectors[STEP], len(factor)
    amounts = np.empty(MEMORY)
    _set_multiple(step, -1.0, vectors[GRADIENT], d)
    for m in range(pairs - 1, -1, -1):
        amounts[m] = _dot(vectors[SHIFTS + m], step, d)
        _add_multiple(step, -amounts[m], vectors[CHANGES + m], d)
    is_stuck = False
    for i in range(d):
        slope = step[i] - _dot(factor[i], step, i)
        step[i] = slope * factor[i, i]
        if factor[i, i] == 0:
            is_stuck |= slope**2 > ALIASED_PIVOT**2 * hessian[0, 0] * hessian[i, i]
    for i in range(d - 1, -1, -1):
        step[i] *= factor[i, i]
        _add_multiple(step, -step[i], factor[i], i)
    for m in range(pairs):
        _add_multiple(
            step, amounts[m] - _dot(vectors[CHANGES + m], step, d), vectors[SHIFTS + m], d
        )
    return is_stuck


@inner
def _remember(vectors: Array, gradient: Array, pairs: int) -> int:
    """Store the last move and the gradient's change, scaled so that their product is 1."""
    shift, change, d = vectors[SHIFTS + pairs], vectors[CHANGES + pairs], len(gradient)
    for i in range(d):
        shift[i] = vectors[TRIAL, i] - vectors[ACCEPTED, i]
        change[i] = gradient[i] - vectors[GRADIENT, i]
    product = _dot(shift, change, d)
    if not product > 0:
        return pairs
    _set_multiple(shift, 1 / math.sqrt(product), shift, d)
    _set_multiple(change, 1 / math.sqrt(product), change, d)
    return pairs + 1


@kernel
def advance(
    loss: float, gradient: Array, diagonal: Array, hessian: Array, factor: Array, penalty: Array,
    intercepts: Array, vectors: Array, state: Array, reuses_hessian: bool,
) -> None:  # fmt: skip
    """Take in what `accumulate` found at the trial point, and set the next one.

    state[LOSS] starts as the loss at `intercepts`, to which a worse warm start falls back.
    """
    trial, d, known = vectors[TRIAL], len(gradient), int(state[KNOWN])
    is_first = state[DECREMENT] == np.inf
    loss += _penalise(penalty, trial, known, gradient, hessian)
    state[EVALUATIONS] += 1
    state[KNOWN] = 0
    if state[EVALUATIONS] >= MAX_EVALUATIONS:
        _set_multiple(trial, 1.0, vectors[ACCEPTED], d)
        state[STATUS] = FAILED
        return
    if not loss <= state[LOSS] + 1e-12 * (1 + abs(state[LOSS])):
        for i in range(d):
            if is_first:
                trial[i] = intercepts[i] if i < len(intercepts) else 0.0
            else:
                trial[i] = vectors[ACCEPTED, i] + (trial[i] - vectors[ACCEPTED, i]) / 4
        state[LOSS] = np.inf if is_first else state[LOSS]
        return
    if is_first or known < len(penalty):
        _factorise(hessian, factor)
        state[PAIRS] = 0
    else:
        state[PAIRS] = _remember(vectors, gradient, int(state[PAIRS]))
    _set_multiple(vectors[ACCEPTED], 1.0, trial, d)
    _set_multiple(vectors[GRADIENT], 1.0, gradient, d)
    is_stuck = _direction(hessian, factor, vectors, int(state[PAIRS]))
    _add_multiple(trial, 1.0, vectors[STEP], d)
    decrement = -_dot(gradient, vectors[STEP], d)
    # The more a Hessian costs, the slower the progress that is put up with.
    is_quick = decrement < state[DECREMENT] * min(0.5, 0.02 + d * 0.004)
    if reuses_hessian and is_quick and state[PAIRS] < MEMORY:
        state[KNOWN] = len(penalty)
    state[LOSS], state[DECREMENT] = loss, decrement
    state[FLOOR] = max(state[FLOOR], FLOOR_IN_TOLERANCES * TOLERANCE * abs(loss))
    if decrement < TOLERANCE * (1 + abs(loss)) and (len(diagonal) or not known):
        is_stale = known > 0 and is_stuck
        for i in range(known * len(intercepts)):
            is_stale |= hessian[i, i] > STALE_CURVATURE * (
                diagonal[i] + penalty[i // len(intercepts)]
            )
        if is_stale:
            # The step is not to be trusted either.
            _set_multiple(trial, 1.0, vectors[ACCEPTED], d)
            state[KNOWN] = 0
        else:
            state[STATUS] = FAILED if is_stuck else CONVERGED


@kernel
def begin(
    columns: Array,
    warm_positions: Array,
    warm_hessian: Array,
    hessian: Array,
    state: Array,
    null_loss: float,
) -> None:
    """Reset the state, and copy the Hessian of the leading columns that a neighbour had."""
    q, known = len(hessian) // len(columns), 0
    while known < len(columns) and warm_positions[columns[known]] >= 0:
        known += 1
    for i in range(known * q):
        row = warm_positions[columns[i // q]] * q + i % q
        for j in range(i + 1):
            column = warm_positions[columns[j // q]] * q + j % q
            hessian[i, j] = warm_hessian[max(row, column), min(row, column)]
    state[LOSS], state[DECREMENT], state[EVALUATIONS] = null_loss, np.inf, 0
    state[KNOWN], state[STATUS] = known, RUNNING
    state[FLOOR] = FLOOR_IN_TOLERANCES * TOLERANCE * (1 + abs(null_loss))


@kernel
def fit_subsets(
    X: Array, y: Array, weights: Array, offset: Array, is_poisson: bool, penalties: Array,
    intercepts: Array, null_losses: Array, all_columns: Array, starts: Array, first: int, last: int,
    warm_positions: Array, warm_hessian: Array, betas: Array, losses: Array, converged: Array,
    last_hessian: Array,
) -> None:  # fmt: skip
    """Fit some subsets under each row of `weights`, each fold starting from the one before.

    betas[0] holds the starting values on entry.
    """
    q, state = intercepts.shape[1], np.empty(N_SLOTS)
    for subset in range(first, last):
        columns = all_columns[starts[subset] : starts[subset + 1]]
        d, at = len(columns) * q, starts[subset] * q
        hessian = last_hessian if subset == len(losses) - 1 else np.empty((d, d))
        factor, vectors = np.empty((d, d)), np.empty((N_VECTORS, d))
        gradient, penalty, trial = np.empty(d), np.empty(len(columns)), vectors[TRIAL]
        room = np.empty(d)
        _set_multiple(trial, 1.0, betas[0, at:], d)
        for fold in range(len(weights)):
            for j in range(len(columns)):
                penalty[j] = penalties[fold, columns[j]]
            begin(columns, warm_positions, warm_hessian, hessian, state, null_losses[fold])
            if fold:
                state[KNOWN] = len(columns)
            while state[STATUS] == RUNNING:
                # Only the last pass with an old Hessian needs the diagonal, to check that Hessian.
                is_near = state[DECREMENT] < NEARLY_CONVERGED * (1 + abs(state[LOSS]))
                diagonal = room[: d if is_near and state[KNOWN] else 0]
                loss = accumulate(
                    X, y, weights[fold], offset, is_poisson, np.int64(0), len(y),
                    columns, trial, int(state[KNOWN]), state[FLOOR], gradient, diagonal, hessian,
                )  # fmt: skip
                advance(
                    loss, gradient, diagonal, hessian, factor, penalty, intercepts[fold],
                    vectors, state, d > 4,
                )  # fmt: skip
            _set_multiple(betas[fold, at:], 1.0, trial, d)
            losses[subset, fold], converged[subset, fold] = state[LOSS], state[STATUS] == CONVERGED
