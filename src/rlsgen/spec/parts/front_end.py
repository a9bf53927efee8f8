"""The front end's state, operations and refusals."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rlsgen.declarations import Argument, Field, Operation, Status, array
from rlsgen.errors import suggestion
from rlsgen.problems import Problem
from rlsgen.spec.expressions import Constant, Negative, walk
from rlsgen.spec.parts.part import Oracle, Part
from rlsgen.spec.refusals import invalid_key, invalid_model, out_of_range

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec


def sample_max(spec: "Spec") -> float:
    """The most that the sizes of what enters a filter may add up to: what `update` would refuse stays out."""
    return spec.real.round(math.sqrt(spec.bounds.energy_max / max(1, *spec.bounds.energy_weights)))


class FrontEnd(Part):
    """Turns signals into rows."""

    oracle = Oracle.OF_THE_LAW
    is_chosen = True

    @property
    def flags(self) -> Status:
        return Status.REJECTED if self.spec.regression.pipeline.has_filters else Status(0)

    @property
    def sample_max(self) -> float:
        return sample_max(self.spec)

    def fields(self) -> Iterator[Field]:
        model, plan = self.spec.regression, self.spec.regression.pipeline
        for name, lag in plan.lags.items():
            if lag:
                label = plan.stages[name].label if name in plan.stages else name
                yield Field(f"past_{name}", array(lag), comment=f"delay line of {label}, newest first")
        if plan.depth:
            yield Field("filled", kind="u32", comment="valid samples in the delay lines")
        for name, stage in plan.screened_stages.items():
            yield Field(f"run_{name}", kind="u32", comment=f"valid samples in a row of {stage.label}")
            if stage.filter:
                yield Field(f"filter_{name}", array(stage.filter.size), comment=f"state of the {stage.label}")
                yield Field(f"primed_{name}", kind="u32", comment=f"whether the {stage.label} has had a sample")
        if slow := plan.decimation:
            yield Field("phase", kind="u32", comment="calls so far in this interval")
            yield Field("sums", array(len(slow.terms)), comment="each term, summed over this interval")
            spec = self.spec
            if spec.control.queue or spec.diagnostics.trusted is not None or spec.estimator.method != "least_squares":
                yield Field("waited", kind="u32", comment="calls since an update was made or missed")
            if slow.held:
                yield Field("early_sums", array(len(slow.held)), comment="the sums of the inputs, summed again")
            if slow.depth:
                yield Field("intervals", kind="u32", comment="valid intervals in the delay lines")
            for name, lag in slow.lags.items():
                if lag:
                    yield Field(f"slow_{name}", array(lag), comment="delay line of intervals, newest first")
        if plan.prefilter:
            size = len(model.equations) * (model.n + len(model.instruments) + model.m) * plan.prefilter.size
            yield Field("prefilter", array(size), comment="the prefilter's state for each regressor, then each output")
        if plan.recovery:
            yield Field("recovery", kind="u32", comment="rows until the prefilter has shed the last break")

    def operations(self) -> Iterator[Operation]:
        model = self.spec.regression
        comment = "Build the regressors from one sample of the signals, and update."
        if slow := model.pipeline.decimation:
            comment += f" One call in {slow.factor} updates; the others return DECIMATED."
        if model.warm_up:
            comment += (
                f" The first {model.warm_up} after a start, a gap or a signal that is not finite only fill the delay"
                " lines."
            )
        if rows := model.pipeline.recovery:
            comment += f" After a gap or a rejected signal, {rows} more updates wait for the prefilter."
        yield Operation.with_status("step", comment, Argument("signals", array(len(model.signals)), is_signals=True))
        yield Operation("gap", "Say that a sample was missed, so that no update uses a wrong lag. The estimate stays.")

    def refusals(self) -> Iterator[Problem]:
        spec, model = self.spec, self.spec.regression
        for name in spec.signals:
            if name not in model.signals:
                yield invalid_key(f"signals.{name}", "the model uses no such signal", suggestion(name, model.signals))
        for name in model.signals:
            if name.isupper() and name.startswith((f"{spec.name.upper()}_", "FLT_", "DBL_")):
                cause = f"the signal {name!r} could be a macro in C"
                yield invalid_model("model", cause, "use another name, and map it under [signals]")
        for row in model.equations:
            for output in row.outputs:
                if any(term.tree in (output.tree, Negative(output.tree)) for term in row.regressors):
                    cause = f"the output {output.text!r} is among its own regressors"
                    yield invalid_model("model", cause, "give that one a lag, as in y[-1]")

    def number_refusals(self) -> Iterator[Problem]:
        spec = self.spec
        in_stages = (node for stage in spec.regression.pipeline.stages.values() for node in walk(stage.tree))
        for node in (*spec.regression.nodes(), *in_stages):
            if isinstance(node, Constant) and node.value and not 0 < abs(spec.real.round(node.value)) < math.inf:
                cause = f"the constant {node.value:g} is out of range in {spec.precision}"
                yield out_of_range("model", cause, "change it, or use float64")


class Queue(Part):
    """Splits `step` between an interrupt and a task. Each field of the state has one writer: Lamport's ring buffer."""

    path = "control/queue"
    keys = ("control.queue",)
    oracle = Oracle.OF_THE_LAW

    def fields(self) -> Iterator[Field]:
        model, length = self.spec.regression, self.spec.control.queue or 0
        values = len(model.equations) * (model.n + len(model.instruments) + model.m) + bool(model.weight)
        yield Field("queue_rows", array(length * values), comment="each entry's regressors, outputs and any weight")
        comment = "0 for an entry with rows, or why it has none; with OVERRUN if the one before it was lost"
        yield Field("queue_status", array(length), kind="u32", comment=comment)
        yield Field("queue_head", kind="u32", comment="entries that acquire has put in, modulo twice the length")
        yield Field("queue_tail", kind="u32", comment="entries that process has taken out, likewise")
        yield Field("queue_loss", kind="u32", comment="OVERRUN if the last entry was lost")
        yield Field("overruns", kind="u32", comment="entries lost to a full queue; saturates", is_public=True)
        comment = "samples that acquire flagged REJECTED; saturates"
        yield Field("rejected_signals", kind="u32", comment=comment, is_public=True)

    def operations(self) -> Iterator[Operation]:
        spec = self.spec
        often = f"One call in {spec.model.decimate}" if spec.model.decimate > 1 else "Each call"
        comment = (
            f"The interrupt's half of step: take one sample of the signals. {often} leaves an entry for process, and "
            f"sets QUEUED. If {spec.control.queue} are waiting, it drops the new one, and sets OVERRUN instead."
        )
        signals = Argument("signals", array(len(spec.regression.signals)), is_signals=True)
        yield Operation.with_status("acquire", comment, signals)
        yield Operation.with_status(
            "process",
            "The task's half of step: update with the oldest entry, and return the status that step would have. "
            "Returns EMPTY, and changes nothing, if none is waiting.",
        )
