"""QR least squares: rotations fold each weighted row into [R z], and back-substitution solves R theta = z."""

from rlsgen.reference.fixed.arithmetic import product
from rlsgen.reference.fixed.hold import Hold
from rlsgen.reference.fixed.rotation import Reciprocal, rotate
from rlsgen.reference.fixed.state import Words, count, set_wide, wide
from rlsgen.reference.state import HOLDING, LIMITED
from rlsgen.spec import Spec
from rlsgen.spec.fixed.hold import UNRESOLVED
from rlsgen.spec.fixed.values import FULL_SCALE


class QR:
    def __init__(self, spec: Spec, s: Words) -> None:
        self.s, self.n, self.order = s, spec.regression.n, spec.bounds.order
        self.starts = [j * (2 * self.n + 3 - j) // 2 for j in range(self.n)]
        self.hold = Hold(spec, s, self.starts)
        self._rows, self._constants, self._formats = spec.regression.rows, spec.fixed_constants, spec.formats

    def squared_weights(self, gain: int, shift: int) -> int:
        return self._rows * (((gain >> 15) ** 2 >> 2 * shift) + 1)

    def _make_room(self) -> bool:
        """Whether the factor had to be halved."""
        s, constants = self.s, self._constants
        s.gain[0] += (s.gain[0] >> 15) * constants.growth >> 15
        if s.gain[0] >= FULL_SCALE:
            s.gain[0] >>= 1
            s.shift[0] -= 1
        s.energy[0] += self.squared_weights(s.gain[0], s.shift[0])
        if is_full := s.energy[0] > constants.energy_max:
            for i, entry in enumerate(s.factor):
                s.factor[i] = entry >> 1
            set_wide(s.residual_sum, wide(s.residual_sum) >> 2)
            s.energy[0] = -(-s.energy[0] // 4)
            s.shift[0] = min(s.shift[0] + 1, constants.last_shift)
        s.dither[0] = (s.dither[0] + constants.dither_step) % 2**16
        return bool(is_full)

    def _take_row(self, row: list[int]) -> list[Reciprocal]:
        s, n = self.s, self.n
        weight, shift, dither = s.gain[0] >> 15, s.shift[0] - 1, s.dither[0]
        x = [((weight * row[i] >> 15) + (2**shift >> 1)) >> shift for i in (*self.order, n)]
        reciprocals = [rotate(s.factor, start, x, j, dither) for j, start in enumerate(self.starts)]
        set_wide(s.residual_sum, wide(s.residual_sum) + (x[n] >> 1) ** 2)
        for j in range(n):
            s.news[j] = max(s.news[j], abs(x[j]))
        return reciprocals

    def _settle(self, parameter: int, pivot: int, rest: int, reciprocal: Reciprocal) -> int:
        s, limits = self.s, self._formats.parameters[parameter]
        is_rounding = pivot >> s.shift[0] < self._constants.pivot_min
        s.held[parameter] = s.held[parameter] & ~UNRESOLVED | UNRESOLVED * is_rounding
        if s.held[parameter]:
            return HOLDING
        fit = reciprocal.of(rest) if abs(rest) < pivot else rest * FULL_SCALE
        s.theta[parameter] = min(max(fit, limits.low), limits.high)
        return 0 if s.theta[parameter] == fit else LIMITED

    def learn(self, rows: list[list[int]]) -> int:
        """Each row is the regressors in the order of the parameters, and then the output."""
        s, n = self.s, self.n
        was_halved = self._make_room()
        for row in rows:
            reciprocals = self._take_row(row)
        status, solved, later = 0, list[int](), 0
        for j in reversed(range(n)):
            parameter, (pivot, *entries, z) = self.order[j], s.factor[self.starts[j] : self.starts[j] + n + 1 - j]
            rest = (z >> self._formats.prediction_shift) - sum(map(product, solved, entries))
            if j == s.axis[0]:
                judged = pivot, reciprocals[j].shift, rest, later
            status |= self._settle(parameter, pivot, rest, reciprocals[j])
            solved.insert(0, s.theta[parameter])
            if s.held[parameter]:
                later = min(later + abs(rest - product(s.theta[parameter], pivot)), 2**31)
        if not was_halved:
            self.hold.judge(*judged)
            self.hold.next_turn()
        if status & LIMITED:
            count(s.limited)
        return status
