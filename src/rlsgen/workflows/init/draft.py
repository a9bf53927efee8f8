"""From a log to a commented spec whose estimator gives the plant's parameters on that log."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rlsgen.analysis.derived import derived_along
from rlsgen.analysis.identification import fitting
from rlsgen.analysis.identification.comparison import Comparison
from rlsgen.analysis.identification.consistent import batch_estimate
from rlsgen.analysis.identification.fitting import rounded
from rlsgen.analysis.identification.simulation import Simulation, simulate
from rlsgen.analysis.logs import Log, read_log
from rlsgen.analysis.logs.formats import file_and_part
from rlsgen.calls import Array
from rlsgen.errors import BadInput
from rlsgen.spec import Spec
from rlsgen.spec.names import is_usable_prefix
from rlsgen.support.files import Kind, protect_inputs, protect_unrelated, write_if_changed
from rlsgen.verdict import Verdict
from rlsgen.workflows.init import fit_warnings
from rlsgen.workflows.init.findings import Findings, examine
from rlsgen.workflows.init.fixed import in_fixed_point
from rlsgen.workflows.init.model import NAMED_NUMBERS, Model, Request, build_model, identifier, sampled
from rlsgen.workflows.init.outliers import outlier_proof
from rlsgen.workflows.init.physical import with_physical_values
from rlsgen.workflows.init.settle import Fit, settle, without_rounding_bias
from rlsgen.workflows.init.spec_text import spec_text

_WARM_START = (
    "An outlier comes before the estimator has learned enough to tell it, so the estimate starts from the fit."
)
_OUTLIERS_GET_THROUGH = (
    "The outlier test cannot keep these values out, so the estimator ends away from the fit. Pass NaN in their place "
    "in the firmware, and empty their cells in the log."
)
_NO_OUTLIER_TEST = (
    "The log has outliers, and fixed32 rejects only what is out of range. Screen the signals in the firmware, and "
    "empty those cells in the log."
)

SPEC_FILE = Kind("a spec such as one", re.compile(rb"(?ms).*^[ \t]*(\[+[ \t]*model[ \t]*[].]|model[ \t]*(=|\.\w+ *=))"))
"""It has a model table. It need not be valid."""


@dataclass(frozen=True)
class Draft:
    spec: Spec
    text: str
    """The spec as TOML, with the reason for each value."""
    theta: Array
    """Batch least squares behind the prefilter; if the plant changes, on the part of the log that says the most."""
    accuracy: Verdict
    decisions: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """Why the fit may not be the plant."""

    @property
    def derived(self) -> dict[str, float]:
        """The spec's derived values at `theta`."""
        values = derived_along(self.spec, self.theta).tolist() if self.spec.derived else []
        return dict(zip(self.spec.derived, values, strict=True))

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": not self.accuracy.failed,
            "derived": {name: {"value": value} for name, value in self.derived.items()},
            "spec": self.spec.as_dict(),
            "theta": self.theta,
            "decisions": self.decisions,
            "notes": self.notes,
            "warnings": self.warnings,
            "accuracy": self.accuracy.as_json(),
        }


def init(
    log: Path, request: Request, path: Path, name: str | None = None, precision: str | None = None, force: bool = False
) -> Draft:
    """Write the spec to `path`. By default it is named after that file."""
    check_new_spec(path, [log], force)
    draft = draft_spec(read_log(log), request, name or name_from(path), precision)
    write_if_changed(path, draft.text)
    return draft


def check_new_spec(path: Path, logs: Sequence[Path], force: bool) -> None:
    protect_inputs(path, [file_and_part(log)[0] for log in logs])
    if path.is_dir():
        raise BadInput(f"{path} is a folder; name a file, such as {path / 'estimator.toml'}")
    if path.exists() and not force:
        raise BadInput(f"{path} exists; choose another name, or add --force to replace it")
    protect_unrelated(path, SPEC_FILE)  # A pipe hides which file the log came from.


def name_from(path: Path) -> str:
    name = identifier(path.stem, "estimator")
    return name if is_usable_prefix(name) else f"{name}_rls"


def draft_spec(log: Log, request: Request, name: str = "estimator", precision: str | None = None) -> Draft:
    """Without a precision, it is float32 if that gets the right answer on the log."""
    with threadpool_limits(1):  # On matrices this narrow, BLAS threads only spin.
        return _draft(log, build_model(log, request), name, precision)


def _draft(log: Log, model: Model, name: str, precision: str | None) -> Draft:
    log, sample_time = sampled(log, model.signals, model.has_lags)
    bare = Spec(
        name=name,
        precision=None if precision == "fixed32" else precision,
        sample_time=sample_time,
        signals={key: header for key, header in model.signals.items() if key != header or key in NAMED_NUMBERS},
        model=model.table,
    )
    selection = log.select(bare)
    found = examine(log, bare, selection.columns)
    table = model.table | ({"prefilter": found.prefilter.as_table()} if found.prefilter.order else {})
    fit, part, outliers = Fit(found.rows(), found.noise, found.forgetting), found.richest_part, found.outliers
    theta, steady = found.theta(part), {name: values[part].copy() for name, values in found.clean.items()}
    for values in steady.values():
        values[np.isin(np.arange(part.start, part.stop), outliers.glitches)] = np.nan
    if (simulation := simulate(bare, steady, theta)) and not simulation.is_dynamic:
        simulation = simulation.behind(found.prefilter)
    warnings = fit_warnings.first_that_apply(log, bare, model, found, simulation)

    drafted = bare.replace(model=table, estimator={"forgetting": found.forgetting})
    if precision == "fixed32":
        settled = in_fixed_point(drafted, fit, np.array([theta, fit.theta]), found.clean, selection.columns)
        spec = settled.spec
        warnings += [_NO_OUTLIER_TEST] * bool(len(outliers.spoiled))
    else:
        settled = settle(drafted, fit, outliers.guard(fit, bare.regression.warm_up), precision, selection.columns)
        if len(outliers.spoiled):
            if not (robust := outlier_proof(settled, fit, selection.columns)):
                warnings.append(_OUTLIERS_GET_THROUGH)
            settled = robust or settled
        if not precision:
            settled = without_rounding_bias(settled, found.stretch, selection.columns)
        spec = with_physical_values(settled.spec, theta, part.stop - part.start)
    accuracy = settled.accuracy
    reasons = {
        "fit": _fit_sentence(log, found, simulation),
        "model": _model_reason(model),
        "prefilter": _prefilter_reason(found),
        "precision": settled.against_float32 and f"float32 cannot do it on this log: {settled.against_float32}.",
        "outliers": "" if spec.is_fixed else outliers.reason(log, bare, selection.columns),
        "start": _WARM_START if spec.estimator.theta0 else "",
    }
    notes = [*selection.notes, *_missing_constant(bare, found)]
    start = [rounded(value, 6) for value in theta]
    text = spec_text(spec, log, table, reasons, start, accuracy, warnings)
    decisions = tuple(filter(None, reasons.values()))
    return Draft(Spec.parse(text), text, theta, accuracy, decisions, tuple(notes), tuple(warnings))


def _fit_sentence(log: Log, found: Findings, simulation: Simulation | None) -> str:
    if not simulation or simulation.fit is None:
        return ""
    part = found.richest_part
    where = f"the steady part from {log.locate(np.array([part.start]))}" if found.changes else "the log"
    static = "Behind the prefilter, the model" if found.prefilter.order else "The model"
    how = "Simulated from the inputs alone, the model" if simulation.is_dynamic else static
    if simulation.fit < 0:
        return f"{how} follows {where} worse than the output's mean does."
    return f"{how} fits {where} to {simulation.fit:.1%} (1 - NRMSE)."


def _model_reason(model: Model) -> str:
    if not (choice := model.choice):
        return ""
    return (
        f"Of {choice.tried:,} choices of orders, delay, constant and noise model, this is the likeliest by BIC. "
        f"It predicts to {choice.fit.variance**0.5:.3g} rms."
    )


def _prefilter_reason(found: Findings) -> str:
    stretch, consistent = found.stretch, found.stretch.consistent
    if not consistent:
        return "No prefilter: this log does not tell the regressors from their noise, so they are taken as exact."
    if not found.prefilter.order:
        return f"No prefilter: plain least squares agrees with the {consistent.method}."
    comparison = Comparison(stretch, consistent)
    estimates = batch_estimate(stretch.samples), found.theta(stretch.span)
    plain, filtered = (comparison.gap(theta).sizes.max() for theta in estimates)
    return (
        f"Noise biases plain least squares by up to {plain:.1%} against the {consistent.method}. "
        f"Behind the prefilter, the two are within {filtered:.1%}."
    )


def _missing_constant(spec: Spec, found: Findings) -> Iterator[str]:
    part = found.richest_part
    rows = found.samples[part, 0][found.is_usable[part]]
    if spec.model.regressors and np.ptp(rows[:, :-1], axis=0).all():
        saved, left = fitting.reduced(found.prefilter(np.insert(rows, -1, 1, axis=1)))[-2:, -1] ** 2
        if saved > 0.2 * left + 1e-20 * np.sum(rows[:, -1] ** 2) and saved * (len(rows) - rows.shape[1]) > 25 * left:
            gain = 1 - (left / (left + saved)) ** 0.5
            yield f"A constant term would lower the residual by {gain:.0%}; add --constant for one."
