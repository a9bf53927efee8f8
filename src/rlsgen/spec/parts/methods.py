"""The consistent methods. Each is a stage of `step` that turns a measured row into the row that `update` takes."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from rlsgen.declarations import Field, Status, array
from rlsgen.problems import Problem
from rlsgen.spec.parts.front_end import sample_max
from rlsgen.spec.parts.part import Oracle, Part
from rlsgen.spec.refusals import conflict, missing, out_of_range
from rlsgen.spec.tables import MAX_NOISE_ORDER

FIRST_STAGE_MEMORY = 50
"""The shortest memory of the first stage, in samples per instrument. A shorter one fits the regressors' noise."""


class Method(Part):
    name: ClassVar[str]
    keys = ("estimator.method",)
    oracle = Oracle.NONE
    flags = Status.REJECTED
    needs_covariance = True
    leverage_rate = 1 / 50
    damping = 100.0
    """A row is divided by 1 + this times the doubt: the mean leverage above `settled_leverage`."""

    @property
    def is_chosen(self) -> bool:
        return self.spec.estimator.method == self.name

    @property
    def setting(self) -> str:
        return f'estimator.method = "{self.name}"'

    @property
    def settled_leverage(self) -> float:
        """Twice the mean leverage of steady data, which is the parameters over the memory."""
        return min(max(2 * self.spec.regression.n / self.spec.settings.memory, 1e-9), 1.0)

    @property
    def sample_max(self) -> float:
        return sample_max(self.spec)

    def fields(self) -> Iterator[Field]:
        yield Field("leverage", comment="running mean of the rows' leverage")
        yield Field("row", array(self.spec.regression.n + 1), comment="the last phi and y that step gave to update")

    def refusals(self) -> Iterator[Problem]:
        model = self.spec.regression
        if model.m > 1 or model.rows > 1 or model.has_variable_rows:
            cause = f'"{self.name}" takes one equation with one output'
            yield conflict("estimator.method", cause, "write one spec for each, or use model.prefilter")
        if model.weight:
            cause = f'"{self.name}" mixes samples that the weight tells apart'
            yield conflict("model.weight", cause, "remove it, and call gap for a sample that must not count")


class PredictionError(Method):
    """The equation's error is a moving average of white noise, whose coefficients are among the parameters."""

    doubt_max: ClassVar[float]
    """Above this doubt the noise estimates have no part in the gradient."""

    @property
    @abstractmethod
    def noise_terms(self) -> range:
        """Where those coefficients are in theta."""

    @property
    def measured(self) -> int:
        """How many of the regressors come from the signals."""
        return self.spec.regression.n - self.spec.regression.unmeasured

    @property
    def error_floor(self) -> float:
        """Variance of a white error in the equation, over the noise's. It keeps the filter's poles off the circle."""
        return 1e-10 if self.spec.precision == "float32" else 1e-16

    @property
    def reflection_max(self) -> float:
        return 1 - math.sqrt(self.error_floor)

    def fields(self) -> Iterator[Field]:
        yield from super().fields()
        order, n = len(self.noise_terms), self.measured
        yield Field("noise_lags", array(order), comment="estimates of the last noise samples, oldest first")
        yield Field("noise_slopes", array(order * (n + order)), comment="the same filter on each regressor and lag")
        yield Field("noise_factor", array(order * (order + 1) // 2), comment="their covariance, as U and D")
        if self.spec.bounds.hold:
            yield Field("least_loss", comment="1 / the filter's highest gain since peak_power was scaled")
        yield Field("noise_point", array(n), comment="the parameters that noise_lags refers to")

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        arx = self.spec.model.arx
        if not arx or not arx.na:
            cause = f'"{self.name}" needs model.arx with na of 1 or more'
            yield conflict("estimator.method", cause, 'for other models use "instrumental" or model.prefilter')
        if self.spec.model.prefilter:
            yield conflict("model.prefilter", f'"{self.name}" finds its own filter', "remove it")


class OutputError(PredictionError):
    name = "output_error"
    path = "methods/output_error"
    contraction = 2.0
    """The filter's poles are divided by 1 + this times the doubt."""
    doubt_max = 0.04

    @property
    def noise_terms(self) -> range:
        assert self.spec.model.arx
        return range(self.spec.model.arx.na)

    def method(self) -> str:
        return "step fits the model's own simulated output to the measured one (output error); update alone does not."

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        arx = self.spec.model.arx
        if arx and not arx.input:
            yield conflict("estimator.method", '"output_error" simulates from an input', 'add one, or use "armax"')
        if arx and arx.na > MAX_NOISE_ORDER:
            yield out_of_range("model.arx.na", f'is at most {MAX_NOISE_ORDER} with "output_error"', "lower it")


class Armax(PredictionError):
    name = "armax"
    path = "methods/armax"
    doubt_max = 0.5

    @property
    def noise_terms(self) -> range:
        return range(self.measured, self.spec.regression.n)

    def method(self) -> str:
        return "step minimises the prediction error of the ARMAX model; update alone does not."

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        if self.spec.model.arx and not self.spec.model.arx.nc:
            yield missing("model.arx.nc", '"armax" needs the order of its noise model', "add nc; na is a usual value")


class Instrumental(Method):
    name = "instrumental"
    path = "methods/instrumental"
    usual_share = 0.25
    """1 / (1 + the highest usual leverage of a sample in the first stage)."""

    @property
    def count(self) -> int:
        return len(self.spec.regression.instruments)

    @property
    def fitted(self) -> tuple[int, ...]:
        """The regressors that need the first stage, and at least one. An instrument would only predict itself."""
        row = self.spec.regression.pipeline.equations[0]
        instruments = [each.tree for each in row.instruments]
        return tuple(j for j, each in enumerate(row.regressors) if each.tree not in instruments) or (0,)

    @property
    def fit_size(self) -> int:
        """Row k has the fitted regressors, and the k instruments before its own."""
        return self.count * len(self.fitted) + self.count * (self.count - 1) // 2

    @property
    def forgetting(self) -> float:
        """Of the first stage. It always forgets, so that it outlives a spike."""
        shortest = FIRST_STAGE_MEMORY * self.count
        return 1 - 1 / min(max(self.spec.settings.memory, shortest), 10 * shortest)

    def method(self) -> str:
        return "step replaces the regressors by what the instruments predict of them; update alone does not."

    def fields(self) -> Iterator[Field]:
        yield from super().fields()
        count, width = self.count, len(self.fitted) + self.count
        yield Field("unusual_run", kind="u32", comment="samples in a row whose instruments had a high leverage")
        yield Field("lesson", array(width), comment="the last fitted regressors and instruments")
        yield Field("lesson_gain", array(count), comment="their gain in the first stage")
        yield Field("lesson_energy", array(count), comment="instrument_energy with them")
        yield Field("lesson_due", kind="u32", comment="1 if the first stage is to learn them")
        yield Field("instrument_energy", array(count), comment="of what is new in each instrument")
        yield Field("instrument_fit", array(self.fit_size), comment="fit to it of each later one and regressor")

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        table, n = self.spec.model, self.spec.regression.n
        if table.equations or table.state_space:
            yield conflict("estimator.method", '"instrumental" needs model.regressors or model.arx', "use one")
        elif not self.count:
            fix = "list expressions that follow the regressors and not their noise, such as a set point"
            yield missing("model.instruments", '"instrumental" needs instruments', fix)
        elif self.count < n:
            cause = f"has {self.count} for {n} parameters, which cannot determine them"
            yield conflict("model.instruments", cause, "add more; a regressor without noise is its own instrument")
        elif table.prefilter and not table.instruments:
            cause = "a filter spreads the noise to the lags that are the default instruments"
            yield conflict("model.prefilter", cause, "remove it, or name model.instruments")


class LeastSquares(Part):
    """The default: `update` takes the rows as measured."""

    oracle = Oracle.OF_THE_LAW
    is_chosen = True

    def refusals(self) -> Iterator[Problem]:
        table, method = self.spec.model, self.spec.estimator.method
        for key, is_given, needed in (
            ("model.arx.nc", table.arx and table.arx.nc, Armax.name),
            ("model.instruments", table.instruments, Instrumental.name),
        ):
            if is_given and method != needed:
                yield conflict(key, f'does not go with "{method}"', f'set estimator.method = "{needed}", or remove it')


METHODS: tuple[type[Part], ...] = (LeastSquares, OutputError, Armax, Instrumental)
