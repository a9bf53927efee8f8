"""`step` in two halves, with a ring buffer between them."""

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real
from rlsgen.reference.part import Part
from rlsgen.reference.state import EMPTY, OVERRUN, QUEUED, REJECTED, count


class Queue(Part):
    def prepare(self) -> None:
        plan = self.spec.regression.pipeline
        self._is_screened, self._largest = bool(plan.prefilter or plan.decimation), self.real(self.spec.real.largest)
        # A weight of 0 would cancel the number that stands for NaN. A negative weight is rejected.
        self._voids = bool(plan.weight) and self.spec.guard.check_inputs and not self._is_screened
        self._length = len(self.s.queue_status)
        self._entries = self.s.queue_rows.reshape(self._length, -1)

    def call_acquire(self, status: int, phi: Array, y: Array, weight: Real) -> int:
        s, head = self.s, int(self.s.queue_head[0])
        if status == REJECTED:
            count(s.rejected_signals)
        if not self.engine.is_due(status):
            return status
        if (head - int(s.queue_tail[0])) % (2 * self._length) == self._length:
            s.queue_loss[0] = OVERRUN
            count(s.overruns)
            return status | OVERRUN
        slot = head % self._length
        if not status:
            entry = np.concatenate([phi.ravel(), y.ravel(), [weight]])[: self._entries.shape[1]]
            if self._voids and not np.isfinite(entry).all():
                entry[-1] = -1
            self._entries[slot] = entry if self._is_screened else np.fmin(np.fmax(entry, -self._largest), self._largest)
        s.queue_status[slot], s.queue_loss[0] = status | s.queue_loss[0], 0
        s.queue_head[0] = (head + 1) % (2 * self._length)
        return status | QUEUED

    def call_process(self) -> int:
        s, model, tail = self.s, self.spec.regression, int(self.s.queue_tail[0])
        if tail == s.queue_head[0]:
            return EMPTY
        status, entry = int(s.queue_status[tail % self._length]), self._entries[tail % self._length].copy()
        s.queue_tail[0] = (tail + 1) % (2 * self._length)
        if status & OVERRUN:
            self.engine.stage("on_break")
        height = len(model.equations)
        phi, y, weight = np.split(entry, np.cumsum([height * (model.n + len(model.instruments)), height * model.m]))
        rows = phi.reshape(height, -1), y.reshape(height, -1)
        return self.engine.take(status & ~OVERRUN, *rows, weight[0] if model.weight else self.one)

    def call_step(self, status: int, phi: Array, y: Array, weight: Real) -> int:
        status, outcome = self.call_acquire(status, phi, y, weight), self.call_process()
        return status if outcome == EMPTY else outcome | (status & OVERRUN)
