"""Save and restore. A block is little-endian whatever the target."""

import struct
import zlib

import numpy as np

from rlsgen.calls import Array, record_dtype
from rlsgen.reference.arithmetic import constant
from rlsgen.reference.forms.factored import Factored
from rlsgen.reference.part import Part
from rlsgen.reference.state import REJECTED
from rlsgen.spec.saved_format import Section, saved_format


class Save(Part):
    def prepare(self) -> None:
        self._saved = saved_format(self.spec)

    def _values(self, block: Array, section: Section) -> Array:
        """A view of those that the state has."""
        layout = record_dtype(self.spec, section.values).newbyteorder("<")
        names = [value.name for value in section.values if hasattr(self.s, value.name)]
        return block[section.start : section.start + layout.itemsize].view(layout)[names] if names else block[:0]

    def _is_sound(self, block: Array, section: Section) -> bool:
        values = self._values(block, section)
        is_finite = all(np.isfinite(values[name]).all() for name in values.dtype.names or ())
        return is_finite and block[section.end :].tobytes().startswith(_words(zlib.crc32(block[: section.end].data)))

    def call_save(self) -> Array:
        saved = self._saved
        block = np.zeros(saved.length, np.uint8)
        block[: saved.stable.start] = list(_words(*saved.head, saved.guard_layout))
        for section in (saved.stable, saved.guards):
            values = self._values(block, section)
            for name in values.dtype.names or ():
                values[name] = self.engine.record[name]
            block[section.end : section.end + 4] = list(_words(zlib.crc32(block[: section.end].data)))
        return block

    def call_restore(self, block: Array) -> int:
        engine, s, saved, head = self.engine, self.s, self._saved, block[:16].tobytes()
        if head == _words(*saved.head, saved.guard_layout):
            sections = [saved.stable, saved.guards]
        elif head.startswith(_words(*saved.head)):
            sections = [saved.stable]
        elif head.startswith(_words(*saved.first_head)):
            sections = [saved.first]
        else:
            return REJECTED
        if not all(self._is_sound(block, section) for section in sections):
            return REJECTED
        engine.call_init()
        if self.spec.bounds.hold:
            s.held[:] = 0
        for values in (self._values(block, section) for section in sections):
            for name in values.dtype.names or ():
                engine.record[name] = values[name]
        if sections[0] is saved.first and isinstance(engine.form, Factored):
            engine.form.reorder(s.p)

        # The block may come from a build with other limits.
        if hasattr(s, "axis"):
            s.axis %= self.spec.regression.n
        engine.stage("on_restore")
        if len(sections) == 1:
            engine.stage("on_adopt")
        if engine.form and self.settings.bound != "none":
            variances = engine.form.variances(s.p)
            if not ((variances > 0) & (variances / 2 <= constant(self.spec, self.spec.bounds.variance_max))).all():
                engine.restart_covariance()
        return 0


def _words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)
