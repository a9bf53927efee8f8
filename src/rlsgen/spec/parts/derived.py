"""Derived values, their standard errors, and trust in them. None of it changes the estimate."""

import math
from collections.abc import Iterator
from functools import cached_property

from rlsgen.declarations import Argument, Field, Operation, Size, array
from rlsgen.problems import Problem
from rlsgen.spec import derived
from rlsgen.spec.parts.hold import Hold
from rlsgen.spec.parts.part import AXIS, Oracle, Part
from rlsgen.spec.refusals import conflict, invalid_value


class Noise(Part):
    """The residual's long-run variance, by batch means at several batch lengths (Flyvbjerg and Petersen's blocking)."""

    path = "diagnostics/noise"
    oracle = Oracle.OF_THE_LAW
    usual_inverse = 0.1
    """Below this 1 / d, an innovation shows the prior's error, and not the noise."""
    least_samples = 16

    @property
    def is_chosen(self) -> bool:
        return bool(self.spec.derived or self.spec.trusts_values) and self.spec.tracking is not None

    @cached_property
    def _memory(self) -> float:
        return min(max(self.spec.settings.memory, 64), 2.0**16)

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        """Powers of 4. The longest spans the filters' correlation, as far as the memory has room for it."""
        plan = self.spec.regression.pipeline
        blocks = (stage.filter.memory / self.spec.model.decimate for stage in plan.stages.values() if stage.filter)
        correlation = max(blocks, default=0) + (plan.prefilter.memory if plan.prefilter else 0)
        longest = max(min(self._memory / 8, 256), min(8 * correlation, self._memory / 2, 4096))
        return tuple(4**level for level in range(1 + round(math.log(longest, 4))))

    @property
    def weights_min(self) -> tuple[float, ...]:
        """Of a new batch. The means share the estimator's memory, but have at least eight batches."""
        return tuple(min(length / self._memory, 1 / 8) for length in self.lengths)

    def fields(self) -> Iterator[Field]:
        levels, series = len(self.lengths), len(self.spec.regression.equations)
        comment = "long-run variance of the residual; 0 until it is known"
        yield Field("noise_variance", comment=comment, is_public=True)
        yield Field("batch_sum", array((levels - 1) * series), comment="each equation's residual, summed over a batch")
        yield Field("batch_variance", array(levels * series), comment="mean square of those sums, per sample")
        yield Field("batch_weight", array(levels), comment="weight of the next batch of each length")
        yield Field("batch_clock", kind="u32", comment="samples so far, modulo the longest batch")


class Scatter(Part):
    """The covariance of the estimate itself. Under the hold, P is the background's, and winds up at rest."""

    path = "diagnostics/scatter"
    oracle = Oracle.OF_THE_LAW

    @property
    def is_chosen(self) -> bool:
        return Noise(self.spec).is_chosen

    @property
    def is_tracked(self) -> bool:
        return Hold(self.spec).is_chosen

    def fields(self) -> Iterator[Field]:
        if self.is_tracked:
            yield Field("scatter", self.sizes.triangle, comment="U and D of the covariance of theta, noise included")
            yield AXIS
            if not self.spec.settings.drift:
                comment = "what forgetting has left of each 1 / pivot since its turn"
                yield Field("kept_information", self.sizes.vector, comment=comment)


class Derived(Part):
    path = "diagnostics/derived"
    oracle = Oracle.OF_THE_LAW
    setting = "derived"

    @property
    def is_chosen(self) -> bool:
        return bool(self.spec.derived)

    def operations(self) -> Iterator[Operation]:
        size = Size((len(self.spec.derived),), ("DERIVED",))
        comment = (
            "Each derived value, its standard error and its VALUE flags. Returns all the flags together, so 0 if every "
            "value is defined, in range and has a standard error. Nothing is ever NaN. It is no part of the per-sample "
            "cost: call it outside the interrupt, on a copy of the state."
        )
        outputs = (
            Argument("value", size, is_output=True),
            Argument("standard_error", size, is_output=True),
            Argument("flags", size, kind="u32", is_output=True),
        )
        yield Operation("derived", comment, outputs, returns="u32", mutates=False)

    def refusals(self) -> Iterator[Problem]:
        if self.spec.tracking is None:
            yield self.lacks_covariance(self.setting)
        if self.spec.regression.m > 1:
            cause = "with several outputs, a parameter's name stands for one number per output"
            yield conflict(
                self.setting, cause, "use one spec per output, or model.equations with every parameter named"
            )
        else:
            _ = self.spec.derived_values


class TrustedValues(Part):
    """Trust by the standard errors that the device works out itself."""

    path = "diagnostics/trusted_values"
    keys = ("diagnostics.trusted",)
    oracle = Oracle.OF_THE_LAW
    needs_covariance = True

    @property
    def is_chosen(self) -> bool:
        return self.spec.trusts_values

    @cached_property
    def judged(self) -> list[tuple[derived.Quantity, derived.Tolerance]]:
        tolerances = derived.tolerances(self.spec)
        return list(zip(derived.quantities(self.spec, list(tolerances)), tolerances.values(), strict=True))

    def fields(self) -> Iterator[Field]:
        yield Field("last_probe", self.sizes.triangle, comment="the probe at the end of the last complete period")
        yield Field("last_probe_theta", self.sizes.theta, comment="the estimate from that period alone")
        yield Field("probe_noise", comment="noise_variance at the start of this period")

    def operations(self) -> Iterator[Operation]:
        comment = (
            "1 if the estimate is fit to use, else 0: each listed value is in range, its 95% interval is within its "
            f"tolerance, the last complete period of {self.spec.settings.trusted_window} samples confirmed it, and the "
            "samples since then agree with it. It computes those values: call it outside the interrupt, on a copy."
        )
        yield Operation("trusted", comment, returns="u32", mutates=False)

    def refusals(self) -> Iterator[Problem]:
        if self.spec.regression.m > 1:
            cause = "with several outputs, it takes only absolute tolerances on parameters, and needs estimator.noise"
            yield conflict(self.setting, cause, "give both (rlsgen init measures the noise)")
        if not self.judged:
            yield invalid_value(self.setting, "lists nothing", 'give a tolerance, as in { gain = "5%" }')

    def number_refusals(self) -> Iterator[Problem]:
        return self.check_magnitudes(self.setting, [tolerance.size for _, tolerance in self.judged])


class Change(Part):
    """Takes trust away in the middle of a period: Page's CUSUM, which is minimax for the shift that it looks for."""

    path = "diagnostics/change"
    oracle = Oracle.OF_THE_LAW

    @property
    def is_chosen(self) -> bool:
        return self.spec.trusts_values and self.spec.tracking is not None

    @cached_property
    def watched(self) -> list[tuple[derived.Quantity, derived.Tolerance]]:
        """Each quantity's code stands alone."""
        tolerances = derived.tolerances(self.spec).items()
        return [(derived.quantities(self.spec, [name])[0], tolerance) for name, tolerance in tolerances]

    @property
    def threshold(self) -> float:
        """Of a log likelihood ratio. A false alarm costs a period, and comes once in exp(this) samples at most."""
        return math.log(3000 * self.spec.settings.trusted_window)

    def fields(self) -> Iterator[Field]:
        count = len(derived.tolerances(self.spec))
        yield Field("cusum_drift", comment="three times the residual's variance at the start of this period")
        yield Field("cusum", comment="squared innovations in excess of that, summed")
        comment = "for each value, the least visible change of theta that moves it by twice its tolerance"
        yield Field("shifts", array(count * self.spec.regression.n), comment=comment)
        yield Field("stale_shifts", kind="u32", comment="how many of those are still to be renewed in this period")
        comment = "CUSUM of the log likelihood ratio of each shift, up and down, times the noise variance"
        yield Field("log_ratios", array(2 * count), comment=comment)
        yield Field("alarm", kind="u32", comment="1 from a CUSUM's alarm to the next sample")
