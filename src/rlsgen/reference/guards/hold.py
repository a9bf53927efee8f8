"""Two-path least squares. Plain least squares always runs; while a parameter is held it runs in the background, and
theta is its fit given the held values. The columns of the factor take turns. One that is not steady gets a visit,
whose steps are spread over several samples so that no call is long. `HoldRule` has the steps that judge it."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, constant, total
from rlsgen.reference.guards.hold_rule import HoldRule
from rlsgen.reference.part import Sample
from rlsgen.reference.state import BOUNDED, HOLDING, REJECTED, REPAIRED, innovations


class Hold(HoldRule):
    def prepare(self) -> None:
        super().prepare()
        spec, hold = self.spec, self.hold
        decay, unit = hold.span_decay or 0, hold.span_min if hold.span_decay else 1
        self._usual_inverse, self._sound_inverse = constant(spec, (1 / (1 + hold.fall), hold.sound_inverse))
        self._per_variance_max, self._per_leverage_max = constant(spec, (1 / hold.variance_max, 1 / hold.leverage_max))
        self._steady_middle, self._steady_band = constant(spec, (hold.steady_fall / unit, hold.steady_band / unit))
        self._span_decay, self._span_gain = constant(spec, (decay, (1 - decay) * hold.span_min))
        self._weight_min, self._weight_settled = constant(spec, (hold.weight_min, hold.weight_settled))
        self._samples, self._energy_max = constant(spec, (len(hold.visit), spec.bounds.energy_max))
        self._forgets = not self.settings.drift and self.settings.forgetting_min < 1

    def _restart(self) -> int:
        self.engine.restart_estimate()
        self.engine.restart_covariance()
        self.on_init()
        return REJECTED | REPAIRED

    def _refit(self, o: int, checksum: Real) -> Real:
        """Set theta to the background's fit given the held parameters."""
        s, factor, fit = self.s, self.factor, self.s.own_fit[o]
        fit[:] = s.background_theta[o, factor.order]
        for j in reversed(range(factor.n)):
            parameter, end = factor.order[j], factor.triangle.diagonal[j]
            if not s.held[parameter]:
                s.theta[o, parameter] = fit[j]
                checksum += fit[j] if j else self.zero
            elif j:
                fit[:j] += s.p[end - j : end] * factor.unit_step(s.p, s.theta[o, parameter] - fit[j], j)
        return checksum + fit[0]

    def _bound_column(self, j: int, energy: Real) -> int:
        s, hold, factor = self.s, self.hold, self.factor
        pivot, (plain, weighted) = factor.pivot(s.p, j), factor.columns(s.p)
        variance = total(plain[:j, j] * weighted[:j, j], pivot)
        excess = variance * self._per_variance_max + (pivot * energy) * self._per_leverage_max
        if hold.keeps_p0 and (not hold.forgets_a_prior or s.prior_information[0] > 0.5) and excess > 1:
            excess = at_most(excess, pivot / factor.kept_pivots[j])
        if not excess > 1:
            return 0
        factor.divide_column(s.p, j, excess)
        return 0 if self.is_young else BOUNDED

    def _average(self, j: int, output_energy: Array) -> None:
        s = self.s
        s.rechecks[0] -= bool(s.rechecks[0])
        if self.hold.has_lags and not j:
            s.is_behind[0] = 0
        if self.hold.span_decay:
            s.span[0] = self._span_decay * s.span[0] + self._span_gain
        if s.mean_weight[0] > self._weight_min:
            s.mean_weight[0] /= self.one + self._samples * s.mean_weight[0]
        s.output_power += (self._samples * s.mean_weight[0]) * (output_energy - s.output_power)
        s.residual_power[:] = np.maximum(s.residual_power, s.output_power * (s.mean_weight[0] * self._per_leverage_max))

    def _next_column(self) -> None:
        self.s.column[0] = (self.s.column[0] + 1) % self.factor.n

    def _is_steady(self, j: int) -> bool:
        s, pivot = self.s, self.factor.pivot(self.s.p, j)
        per_power = pivot if self.hold.span_decay else self.per_power(pivot, at_least(s.span[0], self.span_min), j)
        return bool(abs(per_power * s.peak_power[j] - self._steady_middle) < self._steady_band)

    def _take_step(self, step: str, j: int, sample: Sample) -> int:
        s, parameter = self.s, self.factor.order[j]
        if step == "bound":
            sample.status |= self._bound_column(j, sample.regressor_energy(parameter))
        elif step == "average":
            if not self.factor.pivot(s.p, j) >= self.factor.pivot_min:
                return self._restart()
            self._average(j, self._output_energy(sample))
        elif step == "survey":
            self.survey_column(j)
        elif step == "explain":
            self.explain_output(j, self._output_energy(sample))
        elif step == "sense_input":
            rows = sample.x if self.spec.regression.weight else sample.given
            self.sense_input(j, rows[0, parameter] if len(sample.x) else s.anchor[j])
        elif step == "weigh":
            self.weigh_value(j)
        elif step == "decide":
            self.decide_column(j)
        else:
            self.record_column(j)
            self._next_column()
            s.visit_sample[0] = 0 if s.holding[0] or s.mean_weight[0] > self._weight_settled else len(self.hold.visit)
        return 0

    def _output_energy(self, sample: Sample) -> Array:
        return np.array([total(np.square(y), self.zero) for y in sample.z.T])

    def on_restart_estimate(self) -> None:
        self.s.background_theta[:] = self.s.theta

    def on_restart(self) -> None:
        s = self.s
        s.residual_power[:] = s.output_power[:] = s.span[0] = s.visit_sample[0] = s.rechecks[0] = 0
        s.mean_weight[0] = 1
        if self.spec.bounds.cyclic:
            s.held_power[:] = 0
        if self.hold.has_lags:
            s.is_behind[0] = 0
        if self.hold.forgets_a_prior:
            s.prior_information[0] = 1
        super().on_restart()

    def on_restore(self) -> None:
        s = self.s
        s.column %= self.factor.n
        if s.holding[0] or s.visit_sample[0] > self.hold.pause:
            s.visit_sample %= len(self.hold.visit)

    def on_predict(self, sample: Sample) -> None:
        s = self.s
        if not self.hold.span_decay:
            s.span[0] = (sample.forgetting * s.span[0] if self._forgets else s.span[0]) + self.one
        if self._forgets and self.hold.forgets_a_prior:
            left = s.prior_information[0]
            s.prior_information[0] = sample.forgetting * left if left > self.factor.pivot_min else 0

    def on_row(self, sample: Sample, r: int, inverse: Real) -> int:
        s, e = self.s, sample.e[r]
        if not inverse >= self._usual_inverse:
            return 0 if inverse >= self._sound_inverse else self._restart()
        s.residual_power += s.mean_weight[0] * (e * (inverse * e) - s.residual_power)
        if self.spec.bounds.cyclic:
            misses = np.square(innovations(s.theta, sample.x[r], sample.z[r]))
            s.held_power += s.mean_weight[0] * (np.fmin(misses, self._energy_max) - s.held_power)
        return 0

    def on_finish(self, sample: Sample) -> int:
        s, visit = self.s, self.hold.visit
        j, place, checksum = int(s.column[0]), int(s.visit_sample[0]), total(s.residual_power)
        if s.holding[0]:
            for o in range(len(s.theta)):
                checksum = self._refit(o, checksum)
            sample.status |= HOLDING
        else:
            checksum = total(s.theta.ravel(), checksum)
        if not np.isfinite(checksum):
            return self._restart()
        if place > len(visit):
            s.visit_sample[0] -= 1
        elif place == len(visit) and self._is_steady(j):
            self._next_column()
            s.visit_sample[0] = self.hold.pause
        elif place == len(visit) > 1:
            s.visit_sample[0] = 0
        else:
            place %= len(visit)
            s.visit_sample[0] = place + 1
            for step in visit[place]:
                if restart := self._take_step(step, j, sample):
                    return restart
        return 0
