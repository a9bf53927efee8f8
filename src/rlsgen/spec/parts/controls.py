"""What firmware may do at run time: the [control] table."""

from collections.abc import Iterator

from rlsgen.declarations import Argument, Field, Operation, Size
from rlsgen.spec.parts.part import Oracle, Part
from rlsgen.spec.saved_format import saved_format


class Reset(Part):
    path = "control/reset"
    keys = ("control.reset",)
    oracle = Oracle.OF_THE_LAW
    needs_covariance = True

    def operations(self) -> Iterator[Operation]:
        comment = "Forget all that was learned except the estimate itself, as after a known change of the plant."
        yield Operation("reset_covariance", comment)


class Freeze(Part):
    path = "control/freeze"
    keys = ("control.freeze",)
    oracle = Oracle.OF_THE_LAW

    def fields(self) -> Iterator[Field]:
        yield Field("frozen", kind="u32", comment="1 from freeze to resume")

    def operations(self) -> Iterator[Operation]:
        yield Operation("freeze", "Stop learning and forgetting. The delay lines still advance.")
        yield Operation("resume", "Undo a freeze.")


class SetForgetting(Part):
    path = "control/set_forgetting"
    keys = ("control.forgetting",)
    oracle = Oracle.OF_THE_LAW
    needs_covariance = True
    laws = ("exponential", "directional")

    def fields(self) -> Iterator[Field]:
        yield Field("forgetting", comment="the forgetting factor in use", is_public=True)

    def operations(self) -> Iterator[Operation]:
        lowest = self.spec.settings.forgetting_min
        comment = f"Change the forgetting factor. Returns REJECTED, and changes nothing, outside {lowest:.7g} to 1."
        yield Operation.with_status("set_forgetting", comment, Argument("forgetting"))


class Save(Part):
    path = "control/save"
    keys = ("control.save",)
    oracle = Oracle.OF_THE_LAW
    refused = (
        "holds a NaN, or belongs to another model, form, precision or window. A covariance that is beyond this build's "
        "bounds starts afresh"
    )

    @property
    def length(self) -> int:
        return saved_format(self.spec).length

    def operations(self) -> Iterator[Operation]:
        block = Size((self.length,), ("SAVED_BYTES",))
        comment = "Write what has been learned as a versioned, checksummed, little-endian block."
        yield Operation.reading("save", comment, "block", block, "u8")
        yield Operation.with_status(
            "restore",
            "Start from a saved block, with empty delay lines and zero counters. Returns REJECTED, and changes "
            f"nothing, if the block is corrupt, {self.refused}.",
            Argument("block", block, kind="u8"),
        )
