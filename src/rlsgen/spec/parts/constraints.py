"""What restrains the estimate and its covariance after a sample is taken in."""

import math
from collections.abc import Iterator
from typing import ClassVar

from rlsgen.declarations import Field, Status
from rlsgen.problems import Problem
from rlsgen.spec.parts.hold import Hold
from rlsgen.spec.parts.part import AXIS, Oracle, Part
from rlsgen.spec.refusals import conflict, invalid_value


class Ridge(Part):
    path = "guards/ridge"
    keys = ("estimator.ridge",)
    oracle = Oracle.OF_THE_LAW
    needs_covariance = True
    laws = ("exponential",)

    def fields(self) -> Iterator[Field]:
        yield AXIS

    def refusals(self) -> Iterator[Problem]:
        if self.spec.tracking and (self.spec.estimator.forgetting == 1 or self.spec.control.forgetting):
            cause = "replaces what a fixed factor below 1 forgets"
            yield conflict(self.setting, cause, "without one, set p0 = 1 / ridge")

    def number_refusals(self) -> Iterator[Problem]:
        return self.check_magnitudes(self.setting, map(math.sqrt, self.spec.settings.ridge or ()))


class Leakage(Part):
    path = "guards/leakage"
    keys = ("estimator.leakage",)
    oracle = Oracle.NONE

    def number_refusals(self) -> Iterator[Problem]:
        return self.check_magnitudes(self.setting, [self.spec.estimator.leakage])


class Limits(Part):
    path = "guards/limits"
    keys = ("guard.theta_min", "guard.theta_max")
    oracle = Oracle.OF_THE_LAW
    flags = Status.LIMITED

    def number_refusals(self) -> Iterator[Problem]:
        settings, real = self.spec.settings, self.spec.real
        for i, name in enumerate(self.spec.regression.parameters):
            low, high = settings.theta_min[i], settings.theta_max[i]
            if not real.round(low) < real.round(high):
                cause = f"{name} needs a lower limit below its upper one, not {low:g} and {high:g}"
                yield invalid_value(self.keys[math.isnan(high)], cause, "correct one")
            elif not all(low <= theta[i] <= high for theta in settings.theta0):
                fix = f"give it a value from {low:g} to {high:g}"
                yield conflict("estimator.theta0", f"{name} starts outside its limits", fix)
        yield from self.check_estimates("guard.theta_min", settings.theta_min)
        yield from self.check_estimates("guard.theta_max", settings.theta_max)


class Bound(Part):
    """Where it acts, the difference from least squares is judged as bias."""

    name: ClassVar[str]
    keys = ("guard.p_max", "guard.p_min", "guard.condition_max")
    needs_covariance = True

    @property
    def is_chosen(self) -> bool:
        return self.spec.bound == self.name

    def method(self) -> str:
        if Hold(self.spec).is_chosen:
            return ""
        return "The covariance stays bounded while the plant idles, but sensor noise can then move the estimate."

    def refusals(self) -> Iterator[Problem]:
        if self.spec.tracking and self.name != "spectral":
            for key in self.given("guard.p_min", "guard.condition_max"):
                yield conflict(key, 'only bound = "spectral" enforces it', "change the bound, or remove the key")


class CyclicBound(Bound):
    """For what the hold does not cover, and for p_max."""

    name, path = "cyclic", "guards/cyclic"
    oracle = Oracle.OF_THE_LAW
    flags = Status.BOUNDED | Status.REPAIRED

    @property
    def is_chosen(self) -> bool:
        return super().is_chosen and (bool(self.given(*self.keys)) or not Hold(self.spec).is_chosen)

    def fields(self) -> Iterator[Field]:
        if (cyclic := self.spec.bounds.cyclic) and cyclic.leverage_max:
            yield Field("lowest", self.sizes.vector, comment="the lowest variance of each parameter so far")
        yield AXIS


class SpectralBound(Bound):
    name, path = "spectral", "guards/spectral"
    oracle = Oracle.OF_THE_LAW
    flags = Status.BOUNDED | Status.REPAIRED

    def number_refusals(self) -> Iterator[Problem]:
        return self.check_magnitudes("guard.condition_max", [math.sqrt(self.spec.guard.condition_max or 1)])


class NoBound(Bound):
    name = "none"
    oracle = Oracle.OF_THE_LAW

    def method(self) -> str:
        warning = "The covariance has NO bound: with forgetting, it overflows while the plant idles."
        return warning if self.spec.tracking else ""

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        if self.spec.tracking and self.given("guard.p_max"):
            yield conflict("guard.p_max", 'bound = "none" enforces nothing', "remove one of the two")
        if not self.spec.tracking and self.spec.guard.bound not in (None, self.name):
            yield self.lacks_covariance("guard.bound")
