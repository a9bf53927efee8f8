"""The tables of a spec: each key with its type, range and meaning. Rules between keys are in `rules`."""

from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field

MAX_PARAMETERS = 64
MAX_OUTPUTS = 32
MAX_ROWS = 32
MAX_WINDOW = 100_000
MAX_FILTER_ORDER = 16
MAX_DECIMATION = 1000
MAX_QUEUE = 64
"""Twice this fits a byte, so that an 8-bit core reads and writes a position in the queue whole."""
MAX_DERIVED = 64
MAX_NOISE_ORDER = 8

Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Factor = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(gt=0)]
Order = Annotated[int, Field(ge=0, le=MAX_PARAMETERS)]
Delay = Annotated[int, Field(ge=0)]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=40)]
Regressors = Annotated[list[str], Field(min_length=1, max_length=MAX_PARAMETERS)]

T = TypeVar("T")
PerParameter: TypeAlias = list[T] | dict[str, T] | T
"""One value for all parameters, a list with one each, or a table by parameter name."""

Form = Literal["ud", "standard", "sqrt", "joseph", "nlms", "gradient"]
Method = Literal["least_squares", "output_error", "armax", "instrumental"]
Tracking = Literal["exponential", "directional", "adaptive", "window", "random_walk"]
Bound = Literal["cyclic", "spectral", "none"]
TargetName = Literal[
    "cortex-m4f", "cortex-m0", "cortex-m0plus", "cortex-m3", "cortex-m7", "cortex-m33", "rv32imac", "rv32imafc"
]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Memory(Table):
    samples: Positive | None = Field(None, description="The memory as a number of samples")
    seconds: Positive | None = Field(None, description="The memory in seconds; needs sample_time")


class Arx(Table):
    input: Identifier | Annotated[list[Identifier], Field(max_length=MAX_PARAMETERS)] = Field(
        default_factory=list, description="The input signal, or several"
    )
    na: Order = Field(description="Number of past outputs")
    nb: Order | list[Order] = Field(0, description="Number of input terms: one number, or one per input")
    nk: Delay | list[Delay] = Field(1, description="Input delay in samples: one number, or one per input")
    constant: bool = Field(False, description="Add a constant term")
    nc: int = Field(0, ge=0, le=MAX_NOISE_ORDER, description='Number of past noise samples, for method = "armax"')


class Equation(Table):
    output: str = Field(description="The left-hand side")
    regressors: Regressors = Field(description='One expression per parameter; "0" where a parameter is absent')


class StateSpace(Table):
    states: list[Identifier] = Field(min_length=1, max_length=MAX_OUTPUTS, description="The measured states x")
    inputs: list[Identifier] = Field(default_factory=list, max_length=MAX_PARAMETERS, description="The inputs u")
    trajectories: int = Field(1, ge=1, le=MAX_ROWS, description="The most rows that one update takes")


Coefficients = Annotated[list[Number], Field(min_length=1, max_length=MAX_FILTER_ORDER + 1)]


class Prefilter(Table):
    lowpass: Positive | None = Field(None, description="Cut-off in hertz; needs sample_time")
    highpass: Positive | None = Field(None, description="Cut-off in hertz; needs sample_time")
    order: Annotated[int, Field(ge=1, le=MAX_FILTER_ORDER)] | None = Field(
        None, description="Poles for each cut-off; 1 by default"
    )
    a: Coefficients | None = Field(None, description="The denominator, in rising powers of the delay")
    b: Coefficients | None = Field(None, description="The numerator; by default a gain that passes constants unchanged")


class ModelTable(Table):
    output: str | Annotated[list[str], Field(min_length=1, max_length=MAX_OUTPUTS)] | None = Field(
        None, description="The measured output, or several that share the regressors"
    )
    regressors: Regressors | None = Field(None, description="One expression per parameter")
    arx: Arx | None = Field(None, description="Shorthand for y[k] = -a1 y[k-1] - ... + b0 u[k-nk] + ... + c")
    equations: Annotated[list[Equation], Field(min_length=1, max_length=MAX_ROWS)] | None = Field(
        None, description="Several equations that share the parameters"
    )
    state_space: StateSpace | None = Field(None, description="x(k+1) = A(k) x(k) + B(k) u(k)")
    instruments: Regressors | None = Field(
        None, description='For method = "instrumental": expressions that follow the regressors and not their noise'
    )
    parameters: list[Identifier] | None = Field(None, description="A name for each parameter")
    weight: str | None = Field(None, description="An expression for each sample's weight, zero or more")
    prefilter: Prefilter | None = Field(None, description="A filter that step applies to regressors and outputs alike")
    decimate: int = Field(1, ge=1, le=MAX_DECIMATION, description="Calls of step per update; lags count updates")
    predictor: bool = Field(False, description="Only the next sample matters: verify does not check for bias")


class EstimatorTable(Table):
    method: Method = Field("least_squares", description="What step minimises; the others remove the bias of noise")
    form: Form = Field("ud", description="How the covariance is held, or a gradient law that has none")
    tracking: Tracking | None = Field(
        None, description="The tracking law; by default exponential, or the one that window, drift or smoothness imply"
    )
    forgetting: Factor | Memory = Field(1.0, description="The forgetting factor, or a memory")
    forgetting_min: Factor | Memory | None = Field(
        None, description="The lowest factor that adaptive forgetting or set_forgetting may use"
    )
    window: Count | Memory | None = Field(None, description="Length of the sliding window")
    drift: PerParameter[NotNegative] | None = Field(
        None, description="Random walk: variance added per step, in units of the noise variance"
    )
    smoothness: Positive | None = Field(None, description="Random walk: 1 / drift")
    smoothness_range: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None = Field(
        None, description="Adapt the smoothness to the innovations, within [lowest, highest]"
    )
    p0: PerParameter[Positive] | None = Field(
        None, description="Initial variance, in units of the noise variance; by default the data alone decide"
    )
    theta0: PerParameter[Number] | list[list[Number]] = Field(
        0.0, description="Initial estimate; with several outputs, optionally one list per output"
    )
    scale: PerParameter[Positive] | None = Field(
        None, description="Typical size of each regressor; p0, drift, ridge, the bounds and the gains refer to it"
    )
    noise: Positive | list[Positive] | None = Field(
        None, description="Standard deviation of the output noise: one number, or one per output"
    )
    ridge: Positive | None = Field(None, description="Information kept on every axis, toward theta0")
    leakage: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="Share of the way to theta0 that the estimate moves per update"
    )
    step_size: PerParameter[Positive] | None = Field(None, description="Gain of nlms (below 2) or gradient")
    regularizer: Positive = Field(1e-6, description="Added to the regressor energy in nlms")


class GuardTable(Table):
    bound: Bound | None = Field(None, description="Covariance bound; cyclic unless p_min or condition_max is set")
    check_inputs: bool = Field(True, description="Reject samples that are not finite or could overflow")
    p_max: Positive | None = Field(None, description="Largest eigenvalue of the covariance")
    p_min: Positive | None = Field(None, description="Smallest eigenvalue of the covariance (spectral)")
    condition_max: Annotated[float, Field(ge=1, allow_inf_nan=False)] | None = Field(
        None, description="Largest condition number of the covariance (spectral)"
    )
    theta_min: PerParameter[float] | None = Field(None, description="Lower parameter limits; -inf for none")
    theta_max: PerParameter[float] | None = Field(None, description="Upper parameter limits; inf for none")
    dead_zone: Positive | None = Field(None, description="Skip a sample whose innovation is smaller than this")
    excitation_min: PerParameter[Positive] | None = Field(
        None, description="Skip a sample unless one of these regressors reaches its threshold"
    )
    innovation_max: Positive | None = Field(None, description="Clip the innovation to this size")
    outlier_sigmas: Positive | None = Field(None, description="Drop a sample this many standard deviations off")
    outlier_run: int = Field(
        8, ge=1, le=1_000_000, description="After this many outliers in a row the plant has changed: accept them"
    )
    student_t: Annotated[float, Field(ge=1, le=1e6)] | None = Field(
        None, description="Degrees of freedom of Student-t weights"
    )


class DerivedTable(Table):
    value: str = Field(description="An expression of the parameters, constants and earlier derived values")
    unit: str = Field("", max_length=40, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", description="Shown beside the value")
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = Field(
        None, description="[low, high]: outside it the value is flagged; -inf or inf for no limit"
    )


class ControlTable(Table):
    reset: bool = Field(False, description="Generate reset_covariance")
    freeze: bool = Field(False, description="Generate freeze and resume")
    forgetting: bool = Field(False, description="Generate set_forgetting; needs estimator.forgetting_min")
    save: bool = Field(False, description="Generate save and restore")
    queue: int | None = Field(
        None, ge=2, le=MAX_QUEUE, description="Generate acquire and process: how many updates may wait between them"
    )


class DiagnosticsTable(Table):
    innovation: bool = Field(False, description="Keep the last innovation, raw and normalised")
    variances: bool = Field(False, description="Generate variances")
    eigenvalues: bool = Field(False, description="Generate spectrum: extreme eigenvalues and condition number")
    trusted: PerParameter[Positive | str] | None = Field(
        None, description='Generate trusted: a tolerance, such as 0.01 or "5%", for each parameter or derived value'
    )
    trusted_window: Count | Memory | None = Field(None, description="How recent the excitation must be for trusted")
    self_test: bool = Field(False, description="Generate self_test, a known-answer test of the compiled code")


Interval = Annotated[list[Number], Field(min_length=2, max_length=2)]


class SignalRange(Table):
    range: Interval = Field(description="[low, high], in the log's unit")
    step: Positive = Field(description="What one count stands for; 1 if the log holds the converter's counts")


class RangesTable(Table):
    signals: dict[Identifier, Interval | SignalRange] = Field(
        default_factory=dict,
        description="[low, high] of each signal, or a table with its step; outside, it is rejected",
    )
    parameters: dict[Identifier, Interval] = Field(
        default_factory=dict, description="[low, high] of each parameter; it saturates there"
    )
    regressors: dict[Identifier, Interval] = Field(
        default_factory=dict, description="By parameter: a regressor's range, if far below what its signals' allow"
    )
    output: Interval | None = Field(None, description="The same for the output")


class BudgetTable(Table):
    target: TargetName = Field("cortex-m4f", description="The core that the budgets refer to")
    clock_hz: Positive | None = Field(None, description="Core clock, to turn cycles into time")
    cycles: Count | None = Field(None, description="Most cycles per sample")
    time: Positive | None = Field(None, description="Most seconds per sample")
    stack: Count | None = Field(None, description="Most bytes of stack per sample")
    flash: Count | None = Field(None, description="Most bytes of code and constants")
    ram: Count | None = Field(None, description="Most bytes of state")
    derived_cycles: Count | None = Field(None, description="Most cycles for one call of derived")
    instances: int = Field(1, ge=1, le=1_000_000, description="How many estimators share the cycles, time and RAM")
