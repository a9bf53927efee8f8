"""What a run says about the data, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from rlsgen.analysis.accuracy import causes
from rlsgen.analysis.diagnosis.survey import Survey
from rlsgen.analysis.logs.table import locate
from rlsgen.calls import Array
from rlsgen.interface import Status
from rlsgen.support.wording import counted, listed

WIND_UP = 1e3
COLLAPSE = 1e4
"""Factors by which a variance rises above, or falls below, its lowest value so far."""
GLITCH_SIZE, GLITCH_SHARE = 10, 0.1
"""Samples pass for glitches if at most this share of the log comes within this factor of their size."""
NOTABLE_CORRELATION = 0.1
"""In a long log, far smaller ones are significant but harmless."""
NOISE_MISMATCH = 2.0
FEWEST_INNOVATIONS = 30

_EVENTS = {
    Status.REJECTED: "rejected as missing, not finite or too large",
    Status.SKIPPED: "skipped by the dead zone or the excitation gate",
    Status.OUTLIER: "dropped as outliers",
    Status.LIMITED: "held back by a limit",
}


def explain(survey: Survey) -> list[str]:
    parts = (_events, _spikes, _noise, _identifiability, _excitation, _covariance, _whiteness)
    return [sentence for part in parts for sentence in part(survey)]


def _events(survey: Survey) -> Iterator[str]:
    if survey.not_finite_from:
        yield f"T{causes.not_finite(survey.spec, survey.not_finite_from)[1:]}."
    if events := [f"{survey.flags[flag]:,} {event}" for flag, event in _EVENTS.items() if survey.flags[flag]]:
        yield f"Of {survey.samples:,} samples: {listed(events)}."
    if not survey.used:
        yield "No sample was used, so the estimate is still theta0."


def _spikes(survey: Survey) -> Iterator[str]:
    if not survey.spikes:
        return
    spec = survey.spec
    found = [
        f"{spec.column(name)!r} has {counted(len(at), 'spike')} in {locate(at + 1, 'row', 8)}."
        for name, at in survey.spikes.items()
    ]
    if spec.guard.outlier_sigmas or spec.guard.student_t:
        fix = "The outlier guard can miss those that come before the estimate has settled"
    else:
        fix = "One spike can bend the whole estimate; set guard.outlier_sigmas, as rlsgen init does"
    yield f"{' '.join(found)} {fix}. NaN in a spike's place always keeps it out."


def _noise(survey: Survey) -> Iterator[str]:
    """Whether the stated noise, on which the standard errors rest, is what the innovations show."""
    stated, fit = survey.spec.settings.noise, survey.whole_log
    if not stated or not fit or survey.variances is None:
        return
    if survey.counts[survey.is_recent].sum() < FEWEST_INNOVATIONS:
        return
    recent, whole = survey.innovation_rms(survey.is_recent), survey.innovation_rms()
    is_exact = fit.can_tell_noise & fit.is_noise_free
    for i, noise in enumerate(stated):
        # A dead zone lets only the large innovations through.
        if recent[i] > NOISE_MISMATCH * max(noise, survey.spec.guard.dead_zone or 0) and not is_exact[i]:
            seen, verdict = recent[i], "small. Look for spikes, a change in the plant or a missing term, or raise it"
        elif (seen := max(recent[i], whole[i])) * NOISE_MISMATCH < noise and not is_exact[i]:
            verdict = "large. Lower it"
        else:
            continue
        which = f" of output {i + 1}" if len(stated) > 1 else ""
        yield (
            f"The innovations{which} are {seen:.3g} rms, which contradicts estimator.noise = {noise:.3g}. The +/- "
            f"figures rest on that noise, so they are too {verdict}."
        )


def _identifiability(survey: Survey) -> Iterator[str]:
    if not (fit := survey.whole_log):
        return
    combinations = fit.combinations()
    sentence = combinations.describe(survey.theta[0] if len(survey.theta) == 1 and not survey.not_finite_from else None)
    if not combinations.is_complete:
        sentence += " Drop a regressor, or record a log in which they vary independently."
    yield sentence
    if reason := causes.beyond_precision(fit):
        yield f"T{reason[1:]}."
    if survey.variances is not None and not _is_diffuse(survey):
        is_held = fit.is_small & (survey.variances.min(axis=0) > np.array(survey.spec.settings.p0) / 10)
        if small := causes.names(survey.spec, is_held):
            yield f"The regressors of {small} are too small to outweigh the prior; {causes.set_scale(fit)}."


def _is_diffuse(survey: Survey) -> bool:
    hold = survey.spec.bounds.hold
    return bool(hold and hold.is_diffuse)


def _excitation(survey: Survey) -> Iterator[str]:
    spec = survey.spec
    if not survey.used:
        return
    if not spec.bounds.hold:
        yield "This estimator holds no parameter at rest, so rests are not located; rlsgen verify tests for harm."
        return
    if not survey.lost:
        yield "No parameter was held for want of excitation."
        return
    longest = sorted(sorted(survey.lost, key=lambda rows: rows[0] - rows[1])[:3])
    places = [f"{first:,} to {last:,}" for first, last in longest]
    if more := len(survey.lost) - len(longest):
        places.append(f"{more:,} more {'stretch' if more == 1 else 'stretches'}")
    share = sum(last - first + 1 for first, last in survey.lost) / survey.samples
    names = causes.names(spec, np.array([bool(rows) for rows in survey.held_rows]))
    sentence = f"The estimator held {names} for want of excitation, in rows {listed(places)} ({share:.0%} of the log)."
    if survey.held.any():
        sentence += f" It ends holding {causes.names(spec, survey.held)}; a held +/- dates from the last excitation."
    yield sentence


def _covariance(survey: Survey) -> Iterator[str]:
    if (variances := survey.variances) is None or not survey.used:
        return
    is_sound = np.isfinite(variances) & (variances > 0)
    ratios = _against_usual(survey, np.where(variances > 0, variances, np.nan))
    found = [*_wind_up(survey, variances, ratios), *_collapse(survey, ratios)]
    if repairs := survey.flags[Status.REPAIRED]:
        fix = "look for absurd samples" if survey.spec.settings.is_factored else 'use estimator.form = "ud"'
        found.append(f"Rounding damaged the covariance, which was repaired on {counted(repairs, 'sample')}; {fix}.")
    elif not is_sound.all():
        row = survey.ends[np.argmin(is_sound.all(axis=1))]
        found.append(f"By row {row:,} a variance is no longer positive and finite; use the default form and guards.")
    yield from found or ([] if survey.lost else ["The covariance neither winds up nor collapses."])


def _against_usual(survey: Survey, variances: Array) -> Array:
    """Each variance over the lowest before it. A collapse sets no new low, or recovery would look like wind-up."""
    p0 = np.array(survey.spec.bounds.prior)
    usual, has_collapsed, ratios = p0, np.zeros(len(p0), bool), np.ones_like(variances)
    for index, (row, is_settled) in enumerate(zip(variances, np.cumsum(survey.counts) > survey.counts, strict=True)):
        # Leaving the prior is not a collapse, however steep.
        leverage = usual * survey.powers[max(index - 1, 0)]
        has_left = (leverage > 0) & (leverage < COLLAPSE) if _is_diffuse(survey) else usual < p0 / 100
        has_collapsed |= is_settled & has_left & _stands_out(survey.powers, index) & (row * COLLAPSE < usual)
        usual = np.where(has_collapsed, usual, np.fmin(usual, row))
        ratios[index] = row / usual
    return ratios


def _stands_out(powers: Array, index: int) -> bool:
    """Whether a regressor is far larger in this stretch than in most. If it stays so, the excitation has begun."""
    alike = np.count_nonzero(powers * GLITCH_SIZE**2 >= powers[index], axis=0)
    return bool(alike.min() <= max(GLITCH_SHARE * len(powers), 1))


def _wind_up(survey: Survey, variances: Array, ratios: Array) -> Iterator[str]:
    if survey.lost:
        return  # P is meant to grow while parameters are held.
    bounded = survey.flags[Status.BOUNDED]
    is_wound = (ratios > WIND_UP) | (variances > 10 * np.array(survey.spec.bounds.prior))
    if is_wound.any():
        held = f"the bound acted on {counted(bounded, 'sample')}" if bounded else "no bound acted"
        growth = np.nanmax(ratios)
        yield (
            f"The covariance of {_where(survey, is_wound, 'winds up')}"
            f"{f', by a factor of up to {growth:.0e}' if math.isfinite(growth) else ''}; {held}."
        )
    elif bounded:
        yield f"The covariance bound acted on {counted(bounded, 'sample')}, to prevent wind-up."


def _where(survey: Survey, is_meant: Array, event: str) -> str:
    row = survey.ends[np.argmax(is_meant.any(axis=1))]
    return f"{causes.names(survey.spec, np.asarray(is_meant.any(axis=0)))} {event} by row {row:,}"


def _collapse(survey: Survey, ratios: Array) -> Iterator[str]:
    if (is_low := ratios * COLLAPSE < 1).any():
        yield (
            f"The covariance of {_where(survey, is_low, 'collapses')}: far larger samples outweigh all others for as "
            "long as they are remembered. If they are glitches, reject them before they reach the estimator."
        )
    settings, count = survey.spec.settings, len(ratios)
    if math.isfinite(settings.memory) or settings.drift:
        return
    fifths = [slice(count * part // 5, count * (part + 1) // 5) for part in range(5)]
    levels = np.array([survey.innovation_rms(fifth) for fifth in fifths])
    lowest = np.fmin.accumulate(np.where(levels > 0, levels, np.nan))  # An idle stretch sets no standard.
    rises = np.nan_to_num(levels / lowest)
    if survey.counts.sum() >= 100 and rises.max() > 2:
        row = survey.ends[fifths[int(np.argmax(rises.max(axis=1) > 2))].stop - 1]
        yield (
            f"Nothing is forgotten, so the covariance collapses and the estimate stops adapting, while the residuals "
            f"grow {rises.max():.2g} times by row {row:,}. If the plant changes, set estimator.forgetting below 1."
        )


def _whiteness(survey: Survey) -> Iterator[str]:
    result, fit = survey.whiteness, survey.whole_log
    if not fit:
        return
    if fit.can_tell_noise and fit.is_noise_free.all():
        yield "The model fits the data to round-off, so there is no noise to test for whiteness."
    elif not result.lag:
        yield "There are too few residuals to test for whiteness."
    elif result.is_white:
        yield "The residuals are white, as they are when the model explains all but the noise."
    elif abs(result.correlation) < NOTABLE_CORRELATION:
        yield f"The residuals are nearly white (largest correlation {result.correlation:.2g}, at lag {result.lag})."
    elif survey.spec.model.prefilter or survey.spec.estimator.method in ("output_error", "instrumental"):
        reason = "as model.prefilter makes them" if survey.spec.model.prefilter else "which estimator.method allows"
        yield (
            f"The residuals are correlated ({result.correlation:.2f} at lag {result.lag}), {reason}. "
            f"The +/- figures are up to {survey.colour:.2g} times wider for it."
        )
    else:
        yield (
            f"The residuals are not white (correlation {result.correlation:.2f} at lag {result.lag}). The +/- figures "
            f"are up to {survey.colour:.2g} times wider for it, but leave out the bias that it causes with lagged "
            "outputs or feedback. Add lags or regressors, or shorten the memory if the plant changes."
        )
