"""What every descriptor states."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar

from rlsgen.declarations import Field, Operation, Status
from rlsgen.problems import Problem
from rlsgen.spec.refusals import conflict, missing, out_of_range

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec
    from rlsgen.spec.regression import Sizes

AXIS = Field("axis", kind="u32", comment="the parameter, or column of p, whose turn is next")


class Oracle(Enum):
    """What an estimate with this part is judged against."""

    OF_THE_LAW = auto()
    """Least squares on the rows that were used, weighted as the tracking law says."""
    EXPONENTIAL = auto()
    WINDOW = auto()
    RANDOM_WALK = auto()
    NONE = auto()
    """There is no batch equivalent."""


class Part(ABC):
    """One model kind, form, tracking law or feature. It holds facts about the part, and none of its mathematics."""

    path: ClassVar[str | None] = None
    """It has templates/PATH.j2, and a class of this one's name in reference/PATH.py."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The spec's keys that belong to it. By default, setting any of them chooses it."""
    needs_covariance: ClassVar[bool] = False
    needs_noise: ClassVar[bool] = False
    laws: ClassVar[tuple[str, ...]] = ()
    """The only tracking laws that it goes with, if it does not go with all."""

    def __init__(self, spec: "Spec") -> None:
        self.spec = spec

    @property
    @abstractmethod
    def oracle(self) -> Oracle:
        """There is no default: an estimator that is not least squares must not be judged as if it were."""

    @property
    def is_chosen(self) -> bool:
        return bool(self.given(*self.keys))

    @property
    def setting(self) -> str:
        """How a message names it."""
        return self.given(*self.keys)[0]

    @property
    def flags(self) -> Status:
        """Those that it raises and that have a counter."""
        return Status(0)

    @property
    def reweights(self) -> bool:
        """Whether it scales a sample after its innovation is known."""
        return False

    def fields(self) -> Iterable[Field]:
        return ()

    def operations(self) -> Iterable[Operation]:
        return ()

    def method(self) -> str:
        """Its sentence under "Method" in the header, if any."""
        return ""

    def refusals(self) -> Iterable[Problem]:
        """From the keys alone. `spec.settings` may not resolve until these pass."""
        return ()

    def number_refusals(self) -> Iterable[Problem]:
        return ()

    def unmet_needs(self) -> Iterator[Problem]:
        spec, law = self.spec, self.spec.tracking
        for key in self.given(*self.keys):
            if law is None and self.needs_covariance:
                yield self.lacks_covariance(key)
            elif law and self.laws and law not in self.laws:
                yield wrong_law(key, self.laws, law)
            elif self.needs_noise and spec.estimator.noise is None:
                yield lacks_noise(key)

    def lacks_covariance(self, key: str) -> Problem:
        cause = f'form = "{self.spec.estimator.form}" has no covariance to apply it to'
        return conflict(key, cause, 'remove it, or use form = "ud"')

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that differ from their defaults."""
        places = ((key, getattr(self.spec, key.split(".")[0]), key.split(".")[1]) for key in keys)
        return [key for key, table, name in places if getattr(table, name) != type(table).model_fields[name].default]

    @property
    def sizes(self) -> "Sizes":
        return self.spec.regression.sizes

    def check_magnitudes(self, key: str, values: Iterable[float | None]) -> Iterator[Problem]:
        """For numbers that an update squares, or multiplies by a regressor."""
        largest = math.sqrt(self.spec.real.energy_max)
        if any(value and math.isfinite(value) and not 1 / largest <= value <= largest for value in values):
            cause = f"is too large or too small for {self.spec.precision}"
            yield out_of_range(key, cause, "change the signal's unit, or use float64")

    def check_estimates(self, key: str, values: Iterable[float]) -> Iterator[Problem]:
        largest = math.sqrt(self.spec.real.energy_max)
        if any(math.isfinite(value) and abs(value) > largest for value in values):
            cause = f"must be at most {largest:g} in size in {self.spec.precision}"
            yield out_of_range(key, cause, "change the signal's unit")


def wrong_law(key: str, laws: Iterable[str], law: str) -> Problem:
    return conflict(key, f"goes with {' or '.join(laws)} tracking, and this spec has {law}", "use one law at a time")


def lacks_noise(key: str) -> Problem:
    return missing(key, "judges innovations against the noise", "add estimator.noise (rlsgen init measures it)")
