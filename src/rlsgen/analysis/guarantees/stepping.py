"""`step` and `gap`: which calls update, and that each of those equals `update` on the row that the spec states."""

from collections.abc import Iterator
from copy import copy
from itertools import islice

import numpy as np

from rlsgen.analysis.guarantees.bench import Bench, Untestable, condition, learned, require, require_near, spreads
from rlsgen.analysis.guarantees.direct_rows import DirectRows, recovery_calls
from rlsgen.calls import Array, calls_of, update_calls
from rlsgen.estimator import Estimator
from rlsgen.interface import Status

UPDATES = 12
"""That are compared, before a break and again after it."""
ROUNDINGS = 256
"""Of the rows, by which two updates may differ."""
FILTER_RESOLUTION = 1e-12
"""The roots of a prefilter's coefficients are rounded to 12 digits."""
NO_UPDATE = Status.WARMING_UP | Status.DECIMATED | Status.REJECTED
RANGES = ((-1.5, 1.5), (0.5, 1.5), (0.1, 0.9), (20, 60), (250, 350), (1e-3, 3e-3))
"""Of the signals. The first two that stay in the domain of every expression are used."""


def step(bench: Bench) -> None:
    is_screened = bench.spec.guard.check_inputs or bench.model.pipeline.has_filters
    _check(bench, "a bad signal" if is_screened else None)


def gap(bench: Bench) -> None:
    estimator = bench.trained()
    before = learned(estimator)
    estimator.gap()
    require(learned(estimator) == before, "it changes theta or P")
    _check(bench, "a gap", ranges=1)


def _check(bench: Bench, event: str | None, ranges: int = 2) -> None:
    cases = list(islice(_cases(bench, event), ranges))
    if not cases:
        raise Untestable("no built-in signals stay in the domain of the model's expressions")
    for signals, rows, blur in cases:
        _follow(bench, signals, rows, blur, event)


def _before_event(bench: Bench) -> int:
    return bench.model.warm_up + UPDATES * bench.spec.model.decimate + 1


def _cases(bench: Bench, event: str | None) -> Iterator[tuple[Array, Array, Array]]:
    """Signals with the event among them, their rows, and what rounding may do to each column of those."""
    spec, model, half = bench.spec, bench.model, _before_event(bench)
    count = 2 * half + 1 + recovery_calls(spec) * bool(event)
    for low, high in RANGES:
        signals = bench.rounded(bench.random.uniform(low, high, (count, len(model.signals))))
        signals *= 2.0 ** np.ceil(np.log2(max(1, 2 * bench.gate.max())))
        missing = signals.copy()
        if event:
            missing[half], signals[half, -1] = np.nan, np.nan
        try:
            rows, jittered = (DirectRows(spec, missing, jitter).table() for jitter in (0, bench.epsilon))
        except FloatingPointError:
            continue
        yield signals, rows, np.fmax.reduce(np.abs(jittered - rows), axis=(0, 1), initial=0)


def _follow(bench: Bench, signals: Array, rows: Array, blur: Array, event: str | None) -> None:
    spec, n, half = bench.spec, bench.model.n, _before_event(bench)
    is_due, calls = ~np.isnan(rows.sum(axis=(1, 2))), calls_of(spec, "step", signals=signals)
    sizes = np.fmax.reduce(np.abs(rows), axis=(0, 1), initial=0)
    sizes = np.where(sizes > 0, sizes, 1)
    # Well-conditioned rows of the same size go first, so that the update does not amplify the rows' rounding.
    estimator = Bench(spec, sizes=sizes[:n]).trained()
    resolution = max(bench.epsilon, FILTER_RESOLUTION * bool(spec.model.prefilter))
    share, start = ROUNDINGS * (resolution + np.max(blur / sizes)), 0
    for k in sorted({*np.flatnonzero(is_due).tolist(), half, len(calls) - 1}):
        waiting = estimator.replay(calls[start:k], keep=()).status
        is_waiting = waiting & np.uint32(Status.WARMING_UP | Status.DECIMATED) != 0
        require(is_waiting, f"{_place(start + int(np.argmin([*is_waiting, False])), half, event)} updates too early")
        start, twin = k + 1, copy(estimator)
        if k == half and event == "a gap":
            estimator.gap()
            continue
        status = Status(int(estimator.replay(calls[k:start], keep=()).status[0]))
        place = _place(k, half, event)
        if not is_due[k]:
            require(status & NO_UPDATE and learned(estimator) == learned(twin), f"{place} updates, and must not")
        else:
            require(not status & (Status.WARMING_UP | Status.DECIMATED), f"{place} should update, and is {status.name}")
            if spec.estimator.method == "least_squares":  # The others make rows of their own; methods.py judges those.
                _compare(bench, estimator, twin, rows[k], sizes, share, place)


def _compare(
    bench: Bench, stepped: Estimator, twin: Estimator, row: Array, sizes: Array, share: float, place: str
) -> None:
    model, before = bench.model, bench.estimate(twin)
    padded = np.zeros((1, model.rows, model.n + model.m))
    padded[0, : len(row)] = row
    twin.replay(update_calls(bench.spec, padded[..., : model.n], padded[..., model.n :], rows=np.array([len(row)])))
    expected = bench.estimate(twin)
    if not np.isfinite(expected).all():
        return
    p = twin.covariance.astype(float) if bench.settings.has_covariance else np.eye(model.n)
    share *= condition(p)
    terms = sizes[model.n :] + (np.abs(before) + np.abs(expected)) @ sizes[: model.n]
    allowed = share * np.outer(terms, 1 / sizes[: model.n])
    require_near(
        bench.estimate(stepped), expected, allowed, f"its rows are not the model's: after {place}, a parameter"
    )
    if bench.settings.has_covariance:
        allowed = share * spreads(p)
        require_near(stepped.covariance, p, allowed, f"its rows are not the model's: after {place}, an entry of P")


def _place(k: int, half: int, event: str | None) -> str:
    if event and k >= half:
        return f"call {k - half:,} after {event}" if k > half else f"the call with {event}"
    return f"call {k + 1:,}"
