"""The operations of a fixed32 estimator."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from rlsgen.calls import Array
from rlsgen.fixed_point import INVALID
from rlsgen.reference.fixed.arithmetic import product
from rlsgen.reference.fixed.front_end import FrontEnd
from rlsgen.reference.fixed.hold import LOGARITHMS
from rlsgen.reference.fixed.qr import QR
from rlsgen.reference.fixed.state import Words, count, wide
from rlsgen.reference.state import REJECTED
from rlsgen.spec import Spec
from rlsgen.spec.fixed.saved_format import LOG_MAX, fixed_block
from rlsgen.spec.fixed.values import FULL_SCALE


class FixedEngine:
    def __init__(self, spec: Spec, record: Array) -> None:
        self.spec, self.record, self.s = spec, record, Words(record)
        self.front_end, self._qr = FrontEnd(spec, self.s), QR(spec, self.s)
        self.operations: dict[str, Callable[..., Any]] = {
            name.removeprefix("call_"): getattr(self, name) for name in dir(self) if name.startswith("call_")
        }

    def call_init(self) -> None:
        self.record.view(np.uint8)[:] = 0
        self.record["theta"] = self.spec.formats.theta0
        self.s.gain[0], self.s.shift[0] = FULL_SCALE // 2, self.spec.fixed_constants.first_shift
        self._qr.hold.start()

    def call_update(self, phi: Array, y: Array) -> int:
        rows = np.column_stack([phi.reshape(-1, self.spec.regression.n), np.ravel(y)]).tolist()
        return self.call_step(REJECTED * any(abs(value) > FULL_SCALE for row in rows for value in row), rows)

    def call_step(self, status: int, rows: list[list[int]]) -> int:
        """Takes what the front end made of the signals."""
        if status == REJECTED:
            count(self.s.rejected)
        return status or self._qr.learn(rows)

    def call_gap(self) -> None:
        self.front_end.gap()

    def call_theta(self) -> Array:
        return np.asarray(self.s.theta)

    def call_predict(self, phi: Array) -> int:
        row = phi.tolist()
        return INVALID if max(map(abs, row)) > FULL_SCALE else sum(map(product, self.s.theta, row))

    def _is_allowed(self, theta: list[int]) -> bool:
        return all(
            each.low <= value <= each.high for each, value in zip(self.spec.formats.parameters, theta, strict=True)
        )

    def call_set_theta(self, theta: Array) -> int:
        if not self._is_allowed(theta.tolist()):
            return REJECTED
        self.record["theta"] = theta
        return 0

    def call_save(self) -> Array:
        layout = fixed_block(self.spec)
        words = [*layout.head, *(word % 2**32 for name in layout.words for word in getattr(self.s, name))]
        data = np.array(words, "<u4").tobytes()
        return np.frombuffer(data + zlib.crc32(data).to_bytes(4, "little"), np.uint8)

    def call_restore(self, block: Array) -> int:
        layout, data, words = fixed_block(self.spec), block.tobytes(), block.view("<u4")
        if tuple(words[: len(layout.head)]) != layout.head or words[-1] != zlib.crc32(data[:-4]):
            return REJECTED
        saved = np.zeros_like(self.record)
        for name, offset in layout.offsets.items():
            saved[name] = np.frombuffer(data, "<u4", layout.words[name], offset).astype(saved.dtype[name].base)
        if not self._is_reachable(Words(saved)):
            return REJECTED
        self.record[:] = saved
        return 0

    def _is_reachable(self, s: Words) -> bool:
        """Whether it has the bounds that keep an update from overflowing."""
        n, constants, starts, energy = self.spec.regression.n, self.spec.fixed_constants, self._qr.starts, s.energy[0]
        if not (FULL_SCALE // 2 <= s.gain[0] < FULL_SCALE and 1 <= s.shift[0] <= constants.most_shift):
            return False
        lengths = (
            sum((abs(s.factor[start + k - j]) >> 15) ** 2 for j, start in enumerate(starts[: k + 1]))
            for k in range(n + 1)
        )
        logarithms = [value for name in LOGARITHMS for value in getattr(s, name)]
        return (
            max(energy, self._qr.squared_weights(s.gain[0], s.shift[0])) <= constants.energy_max
            and max(lengths) <= energy + energy // 8
            and min(s.factor[start] for start in starts) >= 0
            and wide(s.residual_sum) < 2**59
            and min(s.news) >= 0
            and max(map(abs, logarithms)) <= LOG_MAX
            and s.dither[0] < 2**16
            and s.axis[0] < n
            and self._is_allowed(s.theta.tolist())
        )
