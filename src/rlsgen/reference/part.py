"""What the reference's parts have in common. A part defines the hooks that its template does, and `call_NAME` for each
operation that it adds. docs/architecture.md lists the hooks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rlsgen.calls import Array
from rlsgen.reference.arithmetic import Real, total

if TYPE_CHECKING:
    from rlsgen.reference.engine import Engine
    from rlsgen.reference.forms.form import Form


@dataclass(slots=True)
class Sample:
    """What the stages of one update share."""

    x: Array
    """The regressors, [rows, n]."""
    z: Array
    """The outputs, [rows, m]."""
    weight: Real = None
    rows: int | None = None
    """How many of the rows are present, where that varies."""
    e: Array = None  # type: ignore[assignment]
    """The innovations, [rows, m]."""
    surprise: Real = None
    forgetting: Real = None
    axis: int = 0
    status: int = 0
    given: Array = None  # type: ignore[assignment]
    """The regressors as they reached `update`."""

    def regressor_energy(self, i: int) -> Real:
        return total(np.square(self.x[:, i]), self.x.dtype.type(0))

    def scale(self, root: Real) -> None:
        self.x, self.z = root * self.x, root * self.z


class Part:
    def __init__(self, engine: "Engine") -> None:
        self.engine, self.spec, self.settings, self.s = engine, engine.spec, engine.spec.settings, engine.s
        self.real = np.dtype(self.spec.precision).type
        self.zero, self.one = self.real(0), self.real(1)
        self.prepare()

    def prepare(self) -> None:
        """Work out its constants."""

    @property
    def form(self) -> "Form":
        assert self.engine.form, "the spec refuses this part where there is no covariance"
        return self.engine.form
