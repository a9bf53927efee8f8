"""The default guard: two-path least squares, which holds a parameter that the data no longer excite."""

from collections.abc import Iterator

from rlsgen.declarations import Field, Status, array
from rlsgen.spec.parts.forms import FORMS
from rlsgen.spec.parts.part import Oracle, Part


class Hold(Part):
    """While nothing is held, the estimate is least squares."""

    path = "guards/hold"
    oracle = Oracle.OF_THE_LAW
    flags = Status.REJECTED | Status.BOUNDED | Status.REPAIRED

    @property
    def is_chosen(self) -> bool:
        """Ridge, leakage and directional forgetting are other answers to a rest, and P itself has no pivots."""
        spec = self.spec
        has_other_answer = spec.tracking == "directional" or self.given("estimator.ridge", "estimator.leakage")
        return spec.bound == "cyclic" and FORMS[spec.estimator.form].is_factored and not has_other_answer

    def method(self) -> str:
        return (
            "A parameter that the signals stop exciting keeps its value, and the status has HOLDING, while the others "
            "go on tracking. P then shows only what the recent samples say."
        )

    def fields(self) -> Iterator[Field]:
        sizes, per_output, hold = self.sizes, array(self.spec.regression.m), self.spec.bounds.hold
        assert hold
        yield Field("held", sizes.vector, kind="u32", comment="not 0 for a parameter that is held", is_public=True)
        yield Field("holding", kind="u32", comment="how many parameters are held", is_public=True)
        yield Field("background_theta", sizes.theta, comment="plain least squares, while a parameter is held")
        yield Field("own_fit", sizes.theta, comment="each column's fit then, given the held ones in later columns")
        yield Field("residual_power", per_output, comment="running mean of the squared normalised innovation")
        yield Field("output_power", per_output, comment="running mean of the squared output")
        yield Field("mean_weight", comment="weight of the next row in those means")
        yield Field("span", comment="samples in the estimator's memory")
        yield Field("column", kind="u32", comment="the column of p whose turn it is")
        yield Field("visit_sample", kind="u32", comment="which sample of its visit is next; beyond the last, a pause")
        yield Field("findings", kind="u32", comment="what this visit has found so far")
        yield Field("fall", comment="the column's peak power over its power")
        yield Field("lasting_power", comment="its power, as far as the last visit bears it out")
        yield Field("power", sizes.vector, comment="excitation of each column of p at its last visit")
        yield Field("peak_power", sizes.vector, comment="its highest so far")
        yield Field("least_variance", sizes.theta, comment="lowest residual_power * fall since that peak")
        yield Field("rechecks", kind="u32", comment="visits left in which a held value is suspect")
        if hold.compares_falls:
            yield Field("refuted_fall", comment="how weak the data were that last refuted a held value")
        if hold.has_unproven:
            yield Field("mean_fit", sizes.theta, comment="long mean of each column's fit, while it is unproven")
        if hold.has_lags:
            yield Field("is_behind", kind="u32", comment="1 if an earlier column is held")
        if hold.dynamics:
            yield Field("anchor", sizes.vector, comment="where each column's regressor last came to rest")
            yield Field("driven", kind="u32", comment="visits left in which an input counts as moving")
            yield Field("held_inputs", kind="u32", comment="how many of the held parameters are those of inputs")
        if self.spec.bounds.cyclic:
            yield Field("held_power", per_output, comment="running mean of the squared innovation of theta itself")
        if hold.forgets_a_prior:
            yield Field("prior_information", comment="what forgetting has left of 1 / p0, as a fraction")
