"""The hold's rule, on logarithms. docs/fixed-point.md states it."""

import operator
from functools import reduce
from typing import NamedTuple

from rlsgen.reference.fixed.arithmetic import logarithm, near_logarithm, product, sum_logarithm
from rlsgen.reference.fixed.state import Words, wide
from rlsgen.spec import Spec
from rlsgen.spec.fixed.hold import OCTAVE, UNRESOLVED

HELD, UNPROVEN = 1, 2
BEHIND, DRIVEN = 1, 2
LOGARITHMS = ("peak_power", "least_variance")


class Evidence(NamedTuple):
    span: int
    energy: int
    fall: int
    power: int
    residual: int
    usual: int
    noise: int
    explained: int
    cost: int
    significant: int


def _power_of(size: int, dropped_bits: int = 0) -> int:
    return 2 * (logarithm(abs(size) >> dropped_bits) + OCTAVE * dropped_bits)


class Hold:
    def __init__(self, spec: Spec, s: Words, starts: list[int]) -> None:
        self.s, self.n, self.order, self.rule = s, spec.regression.n, spec.bounds.order, spec.fixed_rule
        self._outputs = [start + self.n - j for j, start in enumerate(starts)][min(self.rule.constants, self.n - 1) :]
        self._prediction_shift = spec.formats.prediction_shift
        self._may_be_unproven = self.rule.starts_held or spec.control.save

    def start(self) -> None:
        for j, parameter in enumerate(self.order):
            self.s.peak_power[j] = self.rule.first_peaks[j]
            self.s.held[parameter] = (HELD | UNPROVEN) * (self.rule.starts_held and j >= self.rule.constants)

    def _measure(self, j: int, pivot: int, shift: int, rest: int, later: int) -> Evidence:
        s, rule = self.s, self.rule
        energy = near_logarithm(s.energy[0] << 4) - 4 * OCTAVE
        span = energy + 30 * OCTAVE - 2 * (logarithm(s.gain[0]) - OCTAVE * s.shift[0])
        power = 2 * (near_logarithm(pivot << shift) - OCTAVE * shift)
        residual = max(sum_logarithm(wide(s.residual_sum)) - 2 * OCTAVE * self._prediction_shift, rule.rounding + span)
        noise = max(residual, _power_of(later, 2))
        return Evidence(
            span,
            energy,
            fall=s.peak_power[j] + energy - power,
            power=power,
            residual=residual,
            usual=max(residual, s.least_variance[j] + energy),
            noise=noise,
            explained=_power_of(rest, 1),
            cost=_power_of(rest - product(s.theta[self.order[j]], pivot), 1),
            significant=noise + rule.significant - span,
        )

    def _has_share(self, rest: int) -> bool:
        largest = reduce(operator.or_, (abs(self.s.factor[i]) for i in self._outputs))
        return bool(abs(rest) > largest >> (self._prediction_shift + 3))

    def _is_refuted(self, j: int, e: Evidence, rest: int, is_unproven: bool) -> bool:
        rule = self.rule
        is_significant, is_correlated = e.explained > e.significant, rule.is_filtered or j >= rule.first_lag
        is_share = is_significant and self._has_share(rest)
        shows = is_significant and e.explained > e.residual + rule.frisch
        if is_unproven:
            is_clear = is_significant and e.explained > e.residual + rule.sure
            return is_clear or (is_share and (shows or not is_correlated))
        is_real = shows and (is_share or e.explained > e.usual + rule.frisch + rule.margin)
        is_wrong = is_real and e.cost > (e.usual + rule.margin if is_correlated else e.residual)
        return e.cost > e.significant and (is_wrong or e.cost > e.usual + 2 * rule.margin)

    def judge(self, pivot: int, shift: int, rest: int, later: int) -> None:
        s, rule, j = self.s, self.rule, self.s.axis[0]
        parameter, news, is_suspect = self.order[j], s.news[j] >> 1, s.rechecks[0] > 0
        was = s.held[parameter] & (HELD | UNPROVEN)
        is_unproven = self._may_be_unproven and was > HELD
        s.news[j] = 0
        s.rechecks[0] -= is_suspect
        if j == 0:
            s.round[0] = 0
        if is_unproven and s.age[0] < rule.unproven_young:
            return
        if s.age[0] < rule.young or j < rule.constants:
            return

        e, is_behind = self._measure(j, pivot, shift, rest, later), s.round[0] & BEHIND
        is_borne_out = _power_of(news) + e.span + rule.slack > e.power and news < pivot - (pivot >> 2)
        is_weak = e.fall > (rule.frisch if is_behind and not is_unproven else rule.fall_max)
        is_free, is_taken, is_significant = is_borne_out or not was, False, e.explained > e.significant
        fail_together = max(e.cost, e.noise) > rule.margin + (
            e.usual if rule.is_filtered and not is_unproven else e.residual
        )
        if j in rule.inputs and (was or is_weak) and is_borne_out and is_significant and fail_together:
            is_taken, s.rechecks[0] = True, self.n
        elif rule.inputs and j >= rule.first_lag and not s.round[0] & DRIVEN:
            is_free = False
        elif not is_weak:
            pass
        elif is_borne_out and self._is_refuted(j, e, rest, is_unproven):
            is_taken = True
            if j:
                s.rechecks[0] = self.n
        elif is_suspect and (is_significant or rule.inputs):
            is_taken = True
        else:
            variance = max(e.noise, e.cost, (e.noise + e.cost >> 1) + 9 * OCTAVE // 8) + e.fall
            allowed = s.least_variance[j] + e.energy + (rule.frisch if is_behind else rule.margin)
            is_free = is_free and variance < allowed and not is_unproven
        if is_free or is_taken:
            s.held[parameter] &= UNRESOLVED
            s.round[0] |= DRIVEN * (j in rule.inputs)
            self._record(j, e, is_taken or is_unproven, is_borne_out)
        else:
            s.held[parameter] |= HELD
            s.round[0] |= BEHIND

    def _record(self, j: int, e: Evidence, is_taken: bool, is_borne_out: bool) -> None:
        s, residual = self.s, e.residual - e.energy
        lasting = e.power - e.energy - max(self.rule.span_min - e.span, 0)
        if is_taken or (is_borne_out and lasting > s.peak_power[j]):
            s.peak_power[j], s.least_variance[j] = lasting, residual
        else:
            s.least_variance[j] = min(s.least_variance[j], residual + max(e.fall, 0))

    def next_turn(self) -> None:
        s = self.s
        s.axis[0] = (s.axis[0] + 1) % self.n
        s.age[0] += s.age[0] < self.rule.unproven_young
