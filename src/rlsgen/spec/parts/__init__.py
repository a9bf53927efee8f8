"""One descriptor for each model kind, form, tracking law and feature: its keys, refusals, state, calls and oracle."""

from typing import TYPE_CHECKING

from rlsgen.errors import BadInput
from rlsgen.spec.parts import constraints, controls, core, derived, diagnostics, front_end, hold, screening
from rlsgen.spec.parts.fixed import FIXED_PARTS
from rlsgen.spec.parts.forms import FORMS
from rlsgen.spec.parts.laws import LAWS
from rlsgen.spec.parts.methods import METHODS
from rlsgen.spec.parts.models import MODEL_KINDS, ModelKind, Weight
from rlsgen.spec.parts.part import Oracle, Part
from rlsgen.spec.refusals import invalid_model

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

__all__ = ["FORMS", "LAWS", "PARTS", "Oracle", "Part", "model_kind", "parts_of"]

PARTS: tuple[type[Part], ...] = (
    core.Estimate,
    front_end.FrontEnd,
    front_end.Queue,
    *FORMS.values(),
    controls.Freeze,
    *MODEL_KINDS,
    Weight,
    screening.InputCheck,
    diagnostics.Innovation,
    diagnostics.Nis,
    screening.Gate,
    screening.DeadZone,
    screening.Surprise,
    screening.Outliers,
    screening.StudentT,
    screening.Clipping,
    *LAWS,
    constraints.Ridge,
    constraints.Leakage,
    hold.Hold,
    constraints.Limits,
    constraints.CyclicBound,
    constraints.SpectralBound,
    constraints.NoBound,
    *METHODS,
    controls.Reset,
    controls.SetForgetting,
    controls.Save,
    diagnostics.Variances,
    diagnostics.Spectrum,
    derived.Noise,
    derived.Scatter,
    derived.Derived,
    diagnostics.Probe,
    diagnostics.Trusted,
    derived.TrustedValues,
    derived.Change,
    diagnostics.SelfTest,
)
"""Within each stage of an update, the parts act in this order."""


def parts_of(spec: "Spec") -> list[Part]:
    return [part for kind in (FIXED_PARTS if spec.is_fixed else PARTS) if (part := kind(spec)).is_chosen]


def model_kind(spec: "Spec") -> ModelKind:
    chosen = [part for kind in MODEL_KINDS if (part := kind(spec)).is_chosen]
    if len(chosen) != 1:
        *names, last = (kind.keys[0].removeprefix("model.") for kind in MODEL_KINDS)
        found = " and ".join(part.setting.removeprefix("model.") for part in chosen) or "no kind of model"
        raise BadInput(invalid_model("model", f"has {found}", f"give one of {', '.join(names)} or {last}"))
    [kind] = chosen
    if (spec.model.output is None) == kind.takes_output:
        cause, fix = "is missing", 'add the measured output, as in output = "y"'
        if not kind.takes_output:
            cause, fix = f"does not go with {kind.setting}", "remove it"
        raise BadInput(invalid_model("model.output", cause, fix))
    return kind
