"""The faults that `verify` must catch, and how each is planted.

Most wrap a public function, or swap in the source of a slightly different spec, so they outlive edits of a template.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from fixed_specs import fixed

from rlsgen import Spec

ALL = Spec(
    name="bad",
    model={"output": "y", "regressors": ["-y[-1]", "u[-1]", "u[-3]"]},
    estimator={"forgetting": 0.98, "forgetting_min": 0.95, "noise": 0.01},
    control=dict.fromkeys(("reset", "freeze", "forgetting", "save"), True),
    diagnostics={"innovation": True, "variances": True, "eigenvalues": True, "trusted": 0.1, "self_test": True},
)
SMALL = Spec(name="bad", model={"output": "y", "regressors": ["u", "w"]}, estimator={"forgetting": 0.98})
LAGGED = SMALL.replace(model={"regressors": ["u[-1]", "u[-3]"]})
FILTERED = LAGGED.replace(sample_time=0.01, model={"prefilter": {"lowpass": 10}})
QUEUED = LAGGED.replace(control={"queue": 2})
DENSE = SMALL.replace(estimator={"form": "standard"})
SPECTRAL = SMALL.replace(guard={"bound": "spectral", "p_max": 2e4, "p_min": 1e-2, "condition_max": 1e4})
LIMITED = SMALL.replace(guard={"theta_min": -0.5, "theta_max": 0.6})
STATE_SPACE = Spec(
    name="bad", model={"state_space": {"states": ["x", "v"], "inputs": ["u"]}}, estimator={"smoothness": 1e3}
)
INTEGER = fixed(
    {"output": "y", "regressors": ["u[-1]", "u[-3]"], "prefilter": {"lowpass": 10}},
    4,
    sample_time=0.01,
    estimator={"forgetting": 0.98},
    control={"save": True},
).replace(name="bad")


class Fault(NamedTuple):
    spec: Spec
    plant: Callable[[str, Callable[..., str]], str]
    """From the sound source, and a function that renders the spec with changed keys, to the faulty source."""
    code: str
    culprit: str = ""
    """A word of the problem's cause."""
    stages: tuple[str, ...] = ("accuracy",)
    """Those that must report it. Where it is accuracy, the reference is given the same fault."""
    connection: tuple[tuple[str, str], ...] = ()


def wrapped(function, body):
    """`body` replaces a public function. In it, SOUND calls the original with the same arguments."""

    def plant(source, _):
        head = re.search(rf"^(\w+) bad_{function}\((.*?)\)\s*\{{", source, re.MULTILINE | re.DOTALL)
        returns, parameters = head.groups()
        names = ", ".join(re.search(r"(\w+)(\[.*\])?$", each.strip())[1] for each in parameters.split(","))
        original = f"{source[: head.start()]}static {returns} sound({parameters}) {{{source[head.end() :]}"
        return f"{original}\n{head[0]} {body.replace('SOUND', f'sound({names})')} }}\n"

    return plant


def after_update(statement):
    return wrapped("update", f"bad_t old = *s; uint32_t status = SOUND; (void)old; {statement} return status;")


def like(**changes):
    """The code of another spec, whose state has the same layout."""
    return lambda _, render: render(**changes)


def operation(spec, function, body):
    return Fault(spec, wrapped(function, body), "broken-operation", function)


def rows(spec, **model):
    return Fault(spec, like(model=model), "broken-operation", "step")


def setting(spec, table, key, right, wrong):
    return Fault(spec.replace(**{table: {key: right}}), like(**{table: {key: wrong}}), "broken-operation", "update")


def bound(spec, plant):
    return Fault(spec, plant, "broken-guard", "bound")


def write(function, pointer, offset):
    """Through an integer, so that no compiler can drop it."""
    statement = f"*(volatile float *)((uintptr_t)({pointer}) + {offset}) = 0.0f;"
    ending = "SOUND;" if function in ("init", "covariance") else "return SOUND;"
    return Fault(SMALL, wrapped(function, statement + ending), "out-of-bounds", stages=("parity", "hil"))


def frame(size, touched, target):
    big = f'char big[{size}]; __asm__ volatile("" : : "r"(big)); *(volatile char *)&big[{touched}] = 0;'
    return Fault(SMALL, wrapped("update", big + "return SOUND;"), "stack-overflow", "", ("hil",), (("target", target),))


def option(flags, code):
    return Fault(SMALL, like(), code, "", ("hil",), (("compiler", "zig"), ("flags", flags)))


NOISY = SMALL.replace(estimator={"noise": 0.01})
DERIVED = SMALL.replace(derived={"ratio": "p1 / (2 + p2)"})
OUTPUT_ERROR = Spec(
    name="bad", model={"output": "y", "arx": {"input": "u", "na": 1, "nb": 1}}, estimator={"method": "output_error"}
)
PLAIN_STEP = """
    const float phi[2] = {-s->past_y[0], s->past_u[0]};
    bad_t copy = *s;
    const uint32_t status = sound(&copy, in);
    s->past_y[0] = in->y;
    s->past_u[0] = in->u;
    s->filled = copy.filled;
    return status & (BAD_WARMING_UP | BAD_REJECTED) ? status : bad_update(s, phi, in->y);"""
LONG_WARM_UP = """
    const uint32_t seen = s->filled;
    s->filled = (seen < 200u) ? 0u : 3u;
    const uint32_t status = SOUND;
    s->filled = seen + 1u;
    return status;"""
LOSE_HELD = "for (int i = 0; (i < BAD_N) && s->holding; i++) { s->theta[i] = s->background_theta[i]; }"
CLIP_ONLY = """
    if (status & BAD_LIMITED) {
        for (int i = 0; i < BAD_N; i++) { if (s->theta[i] > -0.5f && s->theta[i] < 0.6f) s->theta[i] = old.theta[i]; }
    }"""

FAULTS = {
    "a bound that never acts": bound(SMALL.replace(guard={"p_max": 1e6}), like(guard={"p_max": 1e15})),
    "covariance returns 2P": operation(SMALL, "covariance", "SOUND; for (int i = 0; i < 4; i++) { p[i] *= 2.0f; }"),
    "predict has the wrong sign": operation(SMALL, "predict", "return -SOUND;"),
    "a warm-up of 200 samples": operation(LAGGED, "step", LONG_WARM_UP),
    "a wrong lag": rows(LAGGED, regressors=["u[-2]", "u[-3]"]),
    "a write past the state": write("update", "s + 1", 0),
    "a stack of 4 MB": frame(4 << 20, "0", "cortex-m4f"),
    "the hold keeps nothing": Fault(SMALL, after_update(LOSE_HELD), "broken-guard", "hold"),
    # The law
    "a wrong forgetting factor": setting(SMALL, "estimator", "forgetting", 0.98, 0.9801),
    "a wrong directional factor": setting(
        SMALL.replace(estimator={"tracking": "directional"}), "estimator", "forgetting", 0.98, 0.979
    ),
    "a wrong nlms step": setting(
        SMALL.replace(estimator={"form": "nlms", "forgetting": 1}), "estimator", "step_size", 0.5, 0.501
    ),
    "a wrong leakage": setting(SMALL, "estimator", "leakage", 1e-3, 2e-3),
    "wrong Student-t weights": setting(NOISY, "guard", "student_t", 4, 5),
    "a slip in the C alone": Fault(SMALL, after_update("s->theta[0] *= 1.0000002f;"), "host-mismatch", "", ("parity",)),
    # The front end
    "a wrong sign in an expression": rows(LAGGED, regressors=["u[-1]", "-u[-3]"]),
    "a lost abs": rows(SMALL.replace(model={"regressors": ["abs(u)", "2 * w"]}), regressors=["u", "2 * w"]),
    "a wrong cut-off": rows(FILTERED, prefilter={"lowpass": 10.5}),
    "a wrong decimation": rows(LAGGED.replace(model={"decimate": 3}), decimate=4),
    "gap does nothing": operation(LAGGED, "gap", "(void)s;"),
    "acquire hides an overrun": operation(QUEUED, "acquire", "return SOUND & ~BAD_OVERRUN;"),
    "process drops an entry": operation(
        QUEUED, "process", "const uint32_t status = SOUND; (void)SOUND; return status;"
    ),
    # The guards
    "the cyclic bound visits one axis": bound(DENSE, after_update("s->axis = 0u;")),
    "the spectral bound ignores p_max": bound(SPECTRAL, like(guard={"p_max": 1e9})),
    "the spectral bound ignores p_min": bound(SPECTRAL, like(guard={"p_min": 1e-8})),
    "the spectral bound ignores condition_max": bound(SPECTRAL, like(guard={"condition_max": 1e7})),
    "a rejected sample is not flagged": Fault(SMALL, after_update("status &= ~1u;"), "broken-guard", "input check"),
    "a rejected sample moves theta": Fault(
        SMALL, after_update("if (status & BAD_REJECTED) { s->theta[0] = 0.0f; }"), "broken-guard", "input check"
    ),
    "the gate is too low": setting(SMALL, "guard", "excitation_min", 0.1, 0.05),
    "the dead zone is too wide": setting(SMALL, "guard", "dead_zone", 0.1, 0.13),
    "the outlier test is too lax": setting(NOISY, "guard", "outlier_sigmas", 4, 5),
    "clipping is too lax": setting(SMALL, "guard", "innovation_max", 0.5, 0.6),
    "a wrong upper limit": setting(SMALL, "guard", "theta_max", 0.6, 0.7),
    "limits without the projection": Fault(LIMITED, after_update(CLIP_ONLY), "broken-operation", "update"),
    # The other operations
    "init keeps a counter": operation(
        SMALL, "init", "const float old = s->theta[0]; SOUND; s->rejected = old != 0.0f;"
    ),
    "theta is swapped": operation(SMALL, "theta", "SOUND; theta[0] = theta[1];"),
    "set_theta accepts NaN": operation(SMALL, "set_theta", "(void)SOUND; return 0u;"),
    "a is transposed": operation(STATE_SPACE, "a", "SOUND; const float t = a[1]; a[1] = a[2]; a[2] = t;"),
    "b has the wrong sign": operation(STATE_SPACE, "b", "SOUND; b[1] = -b[1];"),
    "a variance is 1% high": operation(ALL, "variances", "SOUND; variances[2] *= 1.01f;"),
    "spectrum gives the largest twice": operation(ALL, "spectrum", "SOUND; spectrum[0] = spectrum[1];"),
    "reset_covariance resets theta": operation(ALL, "reset_covariance", "bad_init(s);"),
    "freeze does nothing": operation(ALL, "freeze", "(void)s;"),
    "resume resets P": operation(ALL, "resume", "SOUND; bad_reset_covariance(s);"),
    "set_forgetting changes nothing": operation(
        ALL, "set_forgetting", "const bad_t old = *s; const uint32_t status = SOUND; *s = old; return status;"
    ),
    "restore loses P": operation(
        ALL, "restore", "const uint32_t status = SOUND; if (!status) { bad_reset_covariance(s); } return status;"
    ),
    "trusted is always 1": operation(ALL, "trusted", "return 1u;"),
    "a derived value is 0.1% high": operation(
        DERIVED, "derived", "uint32_t all = SOUND; value[0] *= 1.001f; return all;"
    ),
    "a standard error is the variance": operation(
        DERIVED, "derived", "uint32_t all = SOUND; standard_error[0] *= standard_error[0]; return all;"
    ),
    "output error is least squares": Fault(OUTPUT_ERROR, wrapped("step", PLAIN_STEP), "broken-operation", "the method"),
    "integers: a wrong forgetting factor": setting(INTEGER, "estimator", "forgetting", 0.98, 0.979),
    "integers: a wrong lag": rows(INTEGER, regressors=["u[-2]", "u[-3]"]),
    "integers: a wrong cut-off": rows(INTEGER, prefilter={"lowpass": 10.2}),
    "integers: theta is 0.1% high": Fault(
        INTEGER, after_update("s->theta[0] += s->theta[0] / 1000;"), "rounding-error"
    ),
    "integers: nothing is held": Fault(
        INTEGER, after_update("s->held[0] = s->held[1] = 0u;"), "broken-guard", "the hold"
    ),
    "integers: gap does nothing": operation(INTEGER, "gap", "(void)s;"),
    "integers: predict is halved": operation(INTEGER, "predict", "return SOUND / 2;"),
    "integers: restore loses the weight": operation(
        INTEGER, "restore", "const uint32_t status = SOUND; if (!status) { s->gain = 1 << 29; } return status;"
    ),
    # Faults that leave every result on the host right
    "a write before the state": write("init", "s", -4),
    "a write past an input": write("predict", "phi + BAD_N", 0),
    "a write into an input": write("update", "phi", 0),
    "a write past an output": write("covariance", "p + BAD_N * BAD_N", 0),
    "a stack of 4 MB, touched at its top": frame(4 << 20, "sizeof big - 1", "cortex-m4f"),
    "a stack of 64 kB on RISC-V": frame(64 << 10, "0", "rv32imafc"),
    "the compiler reassociates": option("-funsafe-math-optimizations", "reordered-arithmetic"),
    "the compiler assumes no NaN": option("-fno-honor-nans", "nan-ignored"),
}
QUICK = 8
"""So many of the first are among the quick tests."""
