"""A tuning in words and tables, for the terminal, the report and the spec's comments alike."""

import math
from collections.abc import Iterator, Sequence

from rlsgen.support.wording import counted, listed
from rlsgen.workflows.tune.candidates import LAWS
from rlsgen.workflows.tune.ranking import Entry, relative_losses

HEADER = ("law", "form", "setting", "memory", "error", "settling", "scatter", "guards", "remark")
LEGEND = (
    "memory: samples that the estimate rests on. error: rms error of predictions. settling: samples to follow a\n"
    "change. scatter: how much the worst derived value, or without any the worst parameter, varies while the plant\n"
    "is steady. guards: how often they acted."
)


def table_row(entry: Entry) -> tuple[str, ...]:
    candidate, settling = entry.candidate, entry.settling
    remarks = [
        "diverged" * entry.has_diverged,
        "fails accuracy" * bool(entry.accuracy and entry.accuracy.failed),
        {None: "", True: "fits", False: "over budget"}[entry.fits],
    ]
    return (
        candidate.law,
        candidate.form_name,
        candidate.setting,
        "-" if math.isnan(candidate.memory) else "all" if math.isinf(candidate.memory) else f"{candidate.memory:,.0f}",
        "-" if entry.has_diverged else f"{entry.error:.4g}",
        "-" if settling is None else f"{settling:,.0f}" if math.isfinite(settling) else "never",
        "-" if entry.has_diverged else _percent(entry.scatter),
        _guard_activity(entry) or "-",
        ", ".join(filter(None, remarks)),
    )


def shortlist(recommended: Entry, current: Entry, entries: Sequence[Entry], forms: Sequence[Entry]) -> list[Entry]:
    """A spread of exponential memories, the best of each other law, and the forms."""
    chosen = [recommended, current, *forms, *(entry for entry in entries if entry.accuracy)]
    for law in LAWS:
        if of_law := sorted(_of_law(entries, law), key=lambda entry: entry.candidate.memory):
            chosen.append(min(of_law, key=lambda entry: entry.error))
            if law == LAWS[0]:
                chosen += of_law[:: -(len(of_law) // 6 + 1)]
    return in_order(list({id(entry): entry for entry in chosen}.values()))


def in_order(entries: Sequence[Entry]) -> list[Entry]:
    laws = (*LAWS, "gradient")
    return sorted(entries, key=lambda entry: (laws.index(entry.candidate.law), entry.candidate.memory))


def reasons_for(chosen: Entry, current: Entry, entries: Sequence[Entry], forms: Sequence[Entry]) -> list[str]:
    if chosen.has_diverged:
        return ['Every candidate diverged. Turn the guards on (guard.bound = "cyclic", guard.check_inputs = true).']
    return [
        *_derived(chosen),
        " ".join(_prediction(chosen, current, entries)),
        _settling(chosen, entries),
        *([] if chosen.derived_scatter else [_variance(chosen)]),
        f"Guards: {_guard_activity(chosen) or 'none acted'}.",
        *_budget(forms),
    ]


def _of_law(entries: Sequence[Entry], law: str) -> list[Entry]:
    return [entry for entry in entries if entry.candidate.law == law]


def _prediction(chosen: Entry, current: Entry, entries: Sequence[Entry]) -> Iterator[str]:
    given = "diverges" if current.has_diverged else f"has {current.error:.4g}"
    yield f"Prediction error: {chosen.error:.4g} rms" + ("." if chosen is current else f"; the spec as given {given}.")
    losses, errors = relative_losses(entries)
    index = int(losses.argmin())
    lowest, above = entries[index], next(loss for loss, entry in zip(losses, entries, strict=True) if entry is chosen)
    above -= losses[index]
    if above < 0.002:
        yield f"None of the {len(entries)} candidates has a lower loss."
        return
    failures = [entry for entry in _of_law(entries, lowest.candidate.law) if entry.accuracy and entry.accuracy.failed]
    if above <= errors[index]:
        why = "that is within one standard error, so the simpler and steadier setting wins"
    elif failed := min(failures, key=lambda entry: entry.error, default=None):
        assert failed.accuracy
        which = "it" if failed is lowest else f"{failed.candidate.setting}, which is near it,"
        why = f"{which} fails against least squares: {failed.accuracy.problems[0].cause}"
    elif lowest.fits is False:
        why = "it is over the budget"
    elif not lowest.is_sound:
        why = "its covariance needed repair"
    elif lowest.candidate.form != chosen.candidate.form:
        why = "a lower loss is no reason to change the form"
    else:
        why = "the budget, the options or the log's rests rule it out"
    saved = _percent(above / (above + losses[index]))
    yield f"Of {len(entries)} candidates, {lowest.candidate.label} has a loss {saved} lower, but {why}."


def _settling(chosen: Entry, entries: Sequence[Entry]) -> str:
    if chosen.settling is None:
        text = "Settling: not measured, as no abrupt change was found; small or gradual ones escape the search."
        if not math.isinf(chosen.candidate.memory):
            return text
        finite = [entry for entry in _of_law(entries, LAWS[0]) if entry.is_sound and entry.candidate.memory < math.inf]
        steady = [entry for entry in finite if entry.scatter <= chosen.scatter + 0.05]
        cheap = [entry for entry in steady if entry.error <= 1.01 * chosen.error]
        text += " A factor of 1 will not follow a later change"
        if not cheap:
            return f"{text}."
        fastest = min(cheap, key=lambda entry: entry.candidate.memory)
        return f"{text}; if the plant may drift, {fastest.candidate.setting} costs at most 1% in error."
    rows = [f"{row:,}" for log in chosen.logs for row in log.changes]
    changes = f"the change at row {rows[0]}" if len(rows) == 1 else f"the changes at rows {listed(rows, 5)} (median)"
    if len(chosen.logs) > 1:
        changes = f"a change (median of {len(rows):,} in {len(chosen.logs):,} logs)"
    if math.isinf(chosen.settling):
        return f"Settling: it never gets 90% of the way after {changes}; following such changes does not pay here."
    step = chosen.candidate.spec.update_time
    seconds = f" ({chosen.settling * step:.3g} s)" if step else ""
    return f"Settling: {counted(round(chosen.settling), 'sample')}{seconds} to get 90% of the way after {changes}."


def _derived(chosen: Entry) -> Iterator[str]:
    shares = [
        f"{name} {f'scatters by {_percent(share)}' if math.isfinite(share) else 'is undefined at times'}"
        for name, share in chosen.derived_scatter.items()
    ]
    if shares:
        yield f"Derived values: between changes, {listed(shares, len(shares))}."


def _variance(chosen: Entry) -> str:
    names = chosen.candidate.spec.regression.parameters
    deviations = [f"{name} {value**0.5:.2g}" for name, value in zip(names, chosen.variances.max(axis=0), strict=True)]
    return (
        f"Parameter variance: between changes the worst parameter scatters by {_percent(chosen.scatter)} "
        f"(standard deviations: {listed(deviations)})."
    )


def _budget(forms: Sequence[Entry]) -> Iterator[str]:
    target = forms[0].candidate.spec.budget.target
    has_two_laws = len({entry.candidate.law for entry in forms} & set(LAWS)) > 1
    for fits, heading in ((True, "Within"), (False, "Over"), (None, "Not fully checked against")):
        names = [
            f"{entry.candidate.law} " * has_two_laws + f"{entry.candidate.form_name} ({entry.budget.summary})"
            for entry in forms
            if entry.budget and entry.fits is fits
        ]
        if names:
            yield f"{heading} the budget on {target}: {', '.join(names)}."
    if all(entry.fits is False for entry in forms):
        yield 'No form fits; raise the budget, drop a parameter, or try optimize = "size" for flash.'


def _guard_activity(entry: Entry) -> str:
    samples = sum(log.samples for log in entry.logs)
    return ", ".join(f"{flag} {_percent(count / samples)}" for flag, count in entry.guards.items() if count)


def _percent(share: float) -> str:
    if math.isinf(share):
        return "undefined"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
