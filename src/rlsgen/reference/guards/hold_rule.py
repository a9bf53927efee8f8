"""The steps of a visit that judge a column. docs/guards.md states the invariant, and the reason for each test.

What the template does for one output after another is done here for all at once.
"""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, at_least, at_most, constant
from rlsgen.reference.guards.hold_values import HELD, SUSPECT, UNPROVEN, HeldValues

RISING, BORNE_OUT, SIGNIFICANT, STRONG, REAL, AS_GOOD, REFUTED, FREE, TAKEN = (1 << bit for bit in range(9))


def _any(bit: int, outputs: Array) -> int:
    return bit if outputs.any() else 0


class HoldRule(HeldValues):
    def prepare(self) -> None:
        super().prepare()
        spec, hold = self.spec, self.hold
        self._young, self._fall, self._fall_max = constant(spec, (hold.young, hold.fall, hold.fall_max))
        self._margin, self._sure, self._significant = constant(spec, (hold.margin, hold.sure, hold.significant))
        self._fit_weight, self._lasting = constant(spec, hold.fit_weight), constant(spec, hold.lasting)
        self._per_span_min, self._p0 = constant(spec, 1 / hold.span_min), constant(spec, spec.bounds.prior)
        self._anchor_weight = constant(spec, hold.dynamics.anchor_weight if hold.dynamics else 0)

    @property
    def is_young(self) -> bool:
        return bool(self.s.mean_weight[0] > self._young)

    @property
    def _has_free_input(self) -> bool:
        return bool(self.hold.dynamics and self.s.held_inputs[0] < self.hold.dynamics.inputs)

    def _is_lag(self, j: int) -> bool:
        return bool(self.hold.dynamics and self.hold.dynamics.is_lag[j])

    def _is_significant(self, j: int, term: Array) -> Array:
        s = self.s
        energy = term / (s.power[j] * self.factor.pivot(s.p, j)) if self.settings.drift else term * s.span[0]
        return np.asarray(energy > self._significant * s.residual_power)

    def _fits(self, j: int) -> tuple[Array, Array, Array]:
        """For each output: the fit of plain least squares, the value's distance from the data, and the power."""
        s, parameter = self.s, self.factor.order[j]
        value, plain = s.theta[:, parameter], (s.background_theta if s.holding[0] else s.theta)[:, parameter]
        gap, power = np.minimum(abs(value - s.own_fit[:, j]), abs(value - plain)), s.power[j]
        if self.spec.bounds.cyclic:
            seen = np.maximum(s.held_power - s.residual_power, self.zero)
            power = np.where(gap * (gap * power) > seen, (seen / gap) / gap, power)
        return plain, gap, power

    def survey_column(self, j: int) -> None:
        s, pivot = self.s, self.factor.pivot(self.s.p, j)
        per_power, before = self.per_power(pivot, s.span[0], j), s.power[j]
        lasting = s.power[j] = power = self.one / (per_power + self.factor.pivot_min)
        s.findings[0] = 0
        if power > before:
            lasting, s.findings[0] = before, RISING | BORNE_OUT if power < self._margin * before else RISING
        if self.hold.forgets_a_prior:
            is_from_data = self.frisch * (s.prior_information[0] * pivot) < self._p0[self.factor.order[j]]
            lasting = lasting if is_from_data else self.zero
        s.fall[0] = at_most(per_power * s.peak_power[j], self.largest)
        if self.settings.drift:
            filled = per_power / self.per_power(pivot, self.span_min, j)
        else:
            filled = s.span[0] * self._per_span_min
        s.lasting_power[0] = lasting * (filled if self.hold.span_decay else at_most(filled, self.one))

    def explain_output(self, j: int, output_energy: Array) -> None:
        s, residual = self.s, self.s.residual_power
        plain, _, power = self._fits(j)
        explained = plain * (plain * power)
        is_significant, is_strong = self._is_significant(j, explained), explained > self._sure * residual
        if self.spec.bounds.cyclic:
            is_significant &= output_energy > self._sure * residual
        has_share = self._sure * explained > s.output_power + output_energy
        is_real = (has_share & (explained > self.frisch * residual)) | (
            is_strong & bool(self.hold.constants or self.hold.dynamics)
        )
        s.findings[0] |= _any(SIGNIFICANT, is_significant)
        s.findings[0] |= _any(STRONG, is_significant & is_strong) | _any(REAL, is_significant & is_real)

    def sense_input(self, j: int, regressor: Real) -> None:
        s, hold, found = self.s, self.hold, int(self.s.findings[0])
        assert hold.dynamics
        move, shows = regressor - s.anchor[j], self._margin * s.residual_power
        by_value, by_fit = np.square(s.theta[:, self.factor.order[j]] * move), np.square(self._fits(j)[0] * move)
        if j >= hold.constants and not self._is_lag(j):
            is_felt = (by_fit > shows) & (bool(hold.constants) | (self._sure * by_fit > s.output_power))
            is_large = self._fall * (move * move) > s.peak_power[j] > 0
            has_moved = is_large or (found & SIGNIFICANT and (is_felt | (by_value > shows)).any())
        else:
            has_moved = not hold.constants and self.held(j) & UNPROVEN and (by_value > self._sure * shows).any()
        if self.is_young:
            s.anchor[j] = regressor
        elif has_moved:
            s.anchor[j], s.driven[0] = regressor, hold.dynamics.driven_visits
        else:
            s.anchor[j] += self._anchor_weight * move
            s.driven[0] -= bool(s.driven[0])
        is_borne_out = s.driven[0] and found & (BORNE_OUT | SIGNIFICANT)
        s.findings[0] = found | BORNE_OUT if is_borne_out else found & ~BORNE_OUT

    def _is_proven_wrong(self, j: int) -> bool:
        s, hold, residual = self.s, self.hold, self.s.residual_power
        plain, _, power = self._fits(j)
        s.mean_fit[:, j] += self._fit_weight * (plain - s.mean_fit[:, j])
        explained = s.mean_fit[:, j] * (s.mean_fit[:, j] * power)
        is_own = self._sure * (plain * (plain * power)) > s.output_power
        is_own |= bool(hold.constants) & (explained > self.frisch * residual)
        is_own |= bool(hold.dynamics and (hold.constants or s.driven[0]))
        has_lasted = ((explained * self._lasting[j] > residual) & is_own).any()
        return bool(has_lasted or (s.findings[0] & (REAL | STRONG) and not self._is_lag(j)))

    def weigh_value(self, j: int) -> None:
        s, residual, least = self.s, self.s.residual_power, self.s.least_variance[:, j]
        if self.held(j) & UNPROVEN:
            s.findings[0] |= (REFUTED | BORNE_OUT) * self._is_proven_wrong(j)
            return
        plain, gap, power = self._fits(j)
        cost, usual = gap * (gap * power), np.maximum(least, residual)
        is_beyond_noise = abs(plain * (gap * power)) > self.frisch * residual
        is_costly = cost > self._margin * residual if self.spec.bounds.cyclic else self._is_significant(j, cost)
        is_refuted = bool(s.findings[0] & REAL) & is_costly & is_beyond_noise
        if self.hold.can_feign_excitation and not self._has_free_input:
            is_refuted &= (cost > self._margin * usual) | ~self.has_shown(j)
        is_refuted |= cost / self._margin**2 > usual
        margin = self.frisch if self.hold.has_lags and s.is_behind[0] else self._margin
        is_as_good = ~is_refuted & ((residual + cost) * s.fall[0] < margin * least)
        s.findings[0] |= _any(REFUTED, is_refuted) | _any(AS_GOOD, is_as_good)

    def _is_suspect(self, j: int, found: int) -> bool:
        if self.s.rechecks[0] and (self._is_lag(j) or not self.hold.compares_falls):
            return True
        return bool(self.held(j) & SUSPECT and found & SIGNIFICANT)

    def decide_column(self, j: int) -> None:
        s, hold, was, found = self.s, self.hold, self.held(j), int(self.s.findings[0])
        is_behind = hold.has_lags and s.is_behind[0] and not was & UNPROVEN
        is_weak = j >= hold.constants and s.fall[0] > (self.frisch if is_behind else self._fall_max)
        if self._is_lag(j) and (s.is_behind[0] or not self._has_free_input) and not was & UNPROVEN:
            is_weak, found = True, found & ~AS_GOOD
        if self.is_young:
            found = 0 if was and is_weak else FREE | (found & RISING)
        elif not is_weak:
            found |= FREE if not was & HELD or found & BORNE_OUT else 0
        elif found & REFUTED and found & BORNE_OUT:
            found |= FREE | TAKEN
            if j or hold.dynamics:
                s.rechecks[0] = self.factor.n
            if hold.compares_falls:
                s.refuted_fall[0] = s.fall[0]
        elif self._is_suspect(j, found):
            found |= FREE | TAKEN
        elif found & AS_GOOD and (not was or found & BORNE_OUT):
            found |= FREE
        s.findings[0] = found
        if was and found & FREE:
            self.end_hold(j)
        elif not was and not found & FREE:
            self.begin_hold(j)

    def record_column(self, j: int) -> None:
        s, found = self.s, self.s.findings[0]
        if not found & FREE:
            if self.hold.has_lags:
                s.is_behind[0] = 1
            is_rechecked = self.hold.compares_falls and s.rechecks[0]
            if is_rechecked and (self.held(j) & UNPROVEN or s.fall[0] / self._margin < s.refuted_fall[0]):
                s.held[self.factor.order[j]] |= SUSPECT
            return
        fall, least = self.one, self.largest
        if found & TAKEN:
            fall, s.peak_power[j] = self.frisch, self.frisch * s.power[j]
        elif found & (RISING | STRONG) and s.lasting_power[0] > s.peak_power[j]:
            s.peak_power[j] = s.lasting_power[0]
        elif not self.is_young:
            fall, least = at_least(s.fall[0], self.one), s.least_variance[:, j]
        s.least_variance[:, j] = np.minimum(s.residual_power * fall, least)
