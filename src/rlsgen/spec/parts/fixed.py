"""The parts of a fixed32 estimator: QR least squares in integers, its hold, its front end, and its saved block."""

from collections.abc import Iterator
from dataclasses import replace

from rlsgen.declarations import Field, Operation, Status, array
from rlsgen.problems import Problem
from rlsgen.spec.expressions import Block, walk
from rlsgen.spec.fixed.constants import LONGEST_MEMORY, SHORTEST_FORGETTING
from rlsgen.spec.fixed.saved_format import fixed_block
from rlsgen.spec.parts.controls import Save
from rlsgen.spec.parts.core import Estimate
from rlsgen.spec.parts.front_end import FrontEnd
from rlsgen.spec.parts.laws import Exponential
from rlsgen.spec.parts.models import Arx, Equations, Regressors
from rlsgen.spec.parts.part import Oracle, Part
from rlsgen.spec.refusals import conflict, invalid_model, invalid_value, out_of_range

_SUPPORTED = {
    "model": {"output", "regressors", "arx", "equations", "parameters", "prefilter", "decimate", "predictor"},
    "estimator": {"forgetting", "theta0", "noise"},
    "control": {"save"},
}
_THE_DEFAULTS = {"estimator.tracking": "exponential", "guard.bound": "cyclic"}
_REASONS = {
    "derived": "their gradients and standard errors need floating point",
    "diagnostics": "they need floating point",
    "intermediates": "it has no stages before the rows",
    "guard": "its only guards are the ranges and the hold",
    "estimator": "it has only the default estimator, with forgetting and without a prior",
    "control": "of the controls it has only save and restore",
    "model": "its rows are unweighted regressors of one output",
}
_INSTEAD = {
    "intermediates": "write them out in the model",
    "guard.theta_min": "use ranges.parameters",
    "guard.theta_max": "use ranges.parameters",
}
_FUNCTIONS = {"sign", "min", "max"}


def unsupported(key: str, reason: str, instead: str = "remove it") -> Problem:
    return conflict(key, f"is not available in fixed32: {reason}", f'{instead}, or use precision = "float32"')


class FixedEstimate(Estimate):
    def fields(self) -> Iterator[Field]:
        n = self.spec.regression.n
        yield Field("theta", self.sizes.theta, comment="the estimate", is_public=True)
        yield Field("factor", array(n * (n + 3) // 2), comment="[R z] of the weighted rows' QR factors, row by row")
        yield Field("gain", comment="the newest sample's weight is gain / 2^(30 + shift)")
        yield Field("shift", kind="u32", comment="see gain")
        yield Field("energy", kind="u32", comment="the sum of the rows' squared weights, in 2^-30")
        yield Field("dither", kind="u32", comment="what this sample adds before it rounds down, in 2^-16")

    flags = Status.REJECTED | Status.LIMITED

    def operations(self) -> Iterator[Operation]:
        formats, invalid = self.spec.formats, f"{self.spec.name.upper()}_INVALID"
        steps = {"phi": formats.regressor_steps, "y": (formats.output_step,), "theta": formats.parameter_steps}
        comments = {
            "update": "Take in one sample whose regressors you have built, in the formats above. This and step include "
            "the guards. Returns REJECTED for a value beyond 2^30 in size.",
            "predict": f"The prediction for one row of regressors; {invalid} if one is beyond 2^30 in size.",
            "set_theta": "Replace the estimate. A parameter keeps the new value only while it is held. Returns "
            "REJECTED, and changes nothing, for a value outside its range.",
        }
        for operation in super().operations():
            yield replace(
                operation,
                comment=comments.get(operation.name, operation.comment),
                arguments=tuple(replace(each, steps=steps[each.name]) for each in operation.arguments),
                returned_steps=(formats.prediction_step,) * (operation.returns == "real"),
            )

    def method(self) -> str:
        return "Recursive least squares in 32-bit integers, by Givens rotations of the QR factors. It has no prior."

    def unmet_needs(self) -> Iterator[Problem]:
        spec, model = self.spec, self.spec.regression
        for table, reason in _REASONS.items():
            given = spec.as_dict().get(table, {})
            for name in sorted(given.keys() - _SUPPORTED.get(table, set())):
                if given[name] != _THE_DEFAULTS.get(key := f"{table}.{name}"):
                    yield unsupported(key, reason, _INSTEAD.get(key) or _INSTEAD.get(table, "remove it"))
        if model.m > 1 and not spec.model.state_space:
            yield unsupported("model.output", "it estimates one output", "write one spec for each")
        if model.unmeasured:
            yield unsupported("model.arx.nc", _REASONS["estimator"])
        blocks = {node.function for each in model.expressions for node in walk(each.tree) if isinstance(node, Block)}
        for name in sorted(model.functions - _FUNCTIONS | blocks):
            reason = "its expressions have + - * /, whole powers, abs, sign, min and max"
            yield unsupported(f"model: {name}()", reason, "compute it in the firmware, and pass it as a signal")

    def number_refusals(self) -> Iterator[Problem]:
        settings, longest = self.spec.settings, LONGEST_MEMORY // self.spec.regression.rows
        if settings.forgetting < SHORTEST_FORGETTING:
            yield invalid_value("estimator.forgetting", f"must be at least {SHORTEST_FORGETTING} in fixed32", "")
        elif settings.forgetting < 1 and round(settings.memory) > longest:
            cause = f"the longest memory in fixed32 is {longest:,} samples"
            yield out_of_range("estimator.forgetting", cause, "shorten it, use model.decimate, or write forgetting = 1")
        _ = self.spec.formats


class FixedFrontEnd(FrontEnd):
    def fields(self) -> Iterator[Field]:
        yield from (field for field in super().fields() if field.name != "prefilter")
        if prefilter := self.spec.formats.prefilter:
            model = self.spec.regression
            size = model.rows * (model.n + 1) * len(prefilter.next_state)
            yield Field("prefilter", array(size), comment="the prefilter's state for each entry of the rows")

    def operations(self) -> Iterator[Operation]:
        steps = tuple(signal.step for signal in self.spec.formats.signals.values())
        for operation in super().operations():
            yield replace(
                operation,
                comment=operation.comment.replace("that is not finite", "out of range"),
                arguments=tuple(replace(each, steps=steps) for each in operation.arguments),
            )

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        signals = self.spec.regression.signals
        if len({name.upper() for name in signals}) < len(signals):
            cause = "two signals have the same name apart from letter case, and so the same macros"
            yield invalid_model("model", cause, "rename one, and map it under [signals]")


class FixedHold(Part):
    oracle = Oracle.OF_THE_LAW
    is_chosen = True

    def method(self) -> str:
        return (
            "A parameter that the signals stop exciting keeps its value, and the status has HOLDING, while the others "
            "go on tracking. One that would leave its range stays at the edge, and the status has LIMITED."
        )

    def fields(self) -> Iterator[Field]:
        vector = self.sizes.vector
        yield Field("held", vector, kind="u32", comment="not 0 for a parameter that is held", is_public=True)
        yield Field("residual_sum", array(2), kind="u32", comment="weighted squared residuals, low word first")
        yield Field("news", vector, comment="each column's largest new part since its last turn")
        yield Field("peak_power", vector, comment="log of each column's highest excitation so far")
        yield Field("least_variance", vector, comment="log of the lowest variance of its fit since that peak")
        yield Field("rechecks", kind="u32", comment="turns in which held values are suspect, as one was refuted")
        yield Field("round", kind="u32", comment="in this round: 1 if a column is held, 2 if an input is free")
        yield Field("age", kind="u32", comment="updates so far, until there are enough to judge by")
        yield Field("axis", kind="u32", comment="the column whose turn is next")


class FixedSave(Save):
    refused = "or belongs to another model or to other formats"

    @property
    def length(self) -> int:
        return fixed_block(self.spec).length


FIXED_PARTS: tuple[type[Part], ...] = (
    *(FixedEstimate, FixedFrontEnd, Regressors, Arx, Equations),
    *(Exponential, FixedHold, FixedSave),
)
