"""The number formats, and the ranges that keep every intermediate value of a floating-point update inside them."""

import math
import struct
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Precision:
    name: str
    c_type: str
    dtype: str
    """NumPy's name for that type."""
    value_dtype: str
    """Of the values that Python takes and gives."""
    struct_code: str
    epsilon: float
    """The gap between 1 and the next number."""
    largest: float
    smallest_normal: float
    variance_range: tuple[float, float]
    """Where a spec's variances must lie."""
    energy_max: float
    """The most that a sample's squared regressors and outputs may sum to."""
    wide_energy_max: float
    """The same under the hold, which limits each pivot as the sample goes in."""
    pivot_range: tuple[float, float]
    """Under the hold. Regressors from 1e-12 to 1e13 fit, with room to grow between two visits."""

    @property
    def size(self) -> int:
        return struct.calcsize(self.struct_code)

    def round(self, value: float) -> float:
        if self.value_dtype == "float64":
            return value
        if abs(value) > self.largest:
            return math.copysign(math.inf, value)
        return float(struct.unpack(self.struct_code, struct.pack(self.struct_code, value))[0])


PRECISIONS = {
    "float32": Precision(
        name="float32",
        c_type="float",
        dtype="float32",
        value_dtype="float32",
        struct_code="f",
        epsilon=2.0**-23,
        largest=(2 - 2.0**-23) * 2.0**127,
        smallest_normal=2.0**-126,
        variance_range=(1e-24, 1e26),
        energy_max=1e24,
        wide_energy_max=1e30,
        pivot_range=(1e-36, 1e32),
    ),
    "float64": Precision(
        name="float64",
        c_type="double",
        dtype="float64",
        value_dtype="float64",
        struct_code="d",
        epsilon=2.0**-52,
        largest=1.7976931348623157e308,
        smallest_normal=2.0**-1022,
        variance_range=(1e-90, 1e90),
        energy_max=1e120,
        wide_energy_max=1e120,
        pivot_range=(1e-160, 1e140),
    ),
}
PRECISIONS["fixed32"] = replace(
    PRECISIONS["float64"], name="fixed32", c_type="int32_t", dtype="int32", struct_code="i", epsilon=2.0**-24
)
"""Its own limits are in `spec.formats`. Its epsilon is about one count of a weighted row, at a usual memory."""
