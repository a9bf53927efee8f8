"""The one shape of every kind of model: a sample is L rows of n regressors and m outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rlsgen.declarations import Size, array
from rlsgen.errors import BadInput
from rlsgen.spec.expressions import Call, Constant, Expression, Negative, Node, Signal, deepest_lags, parse, walk
from rlsgen.spec.names import check_signal_name
from rlsgen.spec.pipeline import Pipeline, Row, pipeline
from rlsgen.spec.refusals import invalid_model
from rlsgen.spec.scope import model_numbers
from rlsgen.spec.tables import MAX_PARAMETERS

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

MAX_SIGNALS = 256


@dataclass(frozen=True)
class Sizes:
    """Of the arrays in the interface."""

    vector: Size
    triangle: Size
    square: Size
    theta: Size
    phi: Size
    y: Size


@dataclass(frozen=True)
class Expansion:
    """What a kind of model makes of its keys."""

    equations: tuple[Row, ...]
    """What one call of `step` builds from the signals, as the spec writes it."""
    parameters: tuple[str, ...] = ()
    trajectories: int | None = None
    """Where each call of `update` says how many rows it brings: the most that it may."""
    is_transition: bool = False
    """Whether the outputs are the next values of the first regressors, so that theta is [A B]."""
    held_inputs: tuple[str, ...] = ()
    """Those that reach the outputs only after a delay."""
    unmeasured: int = 0
    """How many of the last regressors the method fills in. The front end leaves them 0."""


@dataclass(frozen=True, kw_only=True)
class Regression(Expansion):
    weight: Expression | None
    pipeline: Pipeline = field(compare=False)
    definitions: tuple[str, ...]
    """What the expressions' texts leave unsaid: constants, intermediates and rates."""

    @property
    def n(self) -> int:
        return len(self.equations[0].regressors)

    @property
    def m(self) -> int:
        return len(self.equations[0].outputs)

    @property
    def rows(self) -> int:
        """The most rows that `update` takes."""
        return self.trajectories or len(self.equations)

    @property
    def has_variable_rows(self) -> bool:
        return self.trajectories is not None

    @cached_property
    def is_constant(self) -> tuple[bool, ...]:
        """For each parameter, whether its regressor is a constant in every equation."""
        columns = zip(*(row.regressors for row in self.equations), strict=True)
        is_fixed = [all(isinstance(term.tree, Constant) for term in column) for column in columns]
        return (*is_fixed[: self.n - self.unmeasured], *(False,) * self.unmeasured)

    @cached_property
    def reads_output(self) -> tuple[bool, ...]:
        """For each parameter, whether its regressor reads a signal that an output does, as a lag of it would."""
        outputs = deepest_lags(each.tree for row in self.equations for each in row.outputs).keys()
        columns = zip(*(row.regressors for row in self.equations), strict=True)
        return tuple(not outputs.isdisjoint(deepest_lags(each.tree for each in column)) for column in columns)

    @cached_property
    def sizes(self) -> Sizes:
        n, outputs = self.n, (self.m,) * (self.m > 1)
        rows = (self.rows,) * (self.rows > 1 or self.has_variable_rows)

        def matrix(macro: str, height: tuple[int, ...]) -> Size:
            # MISRA checkers take a factor of 1 for dead code.
            is_tall = height > (1,)
            return Size((*height, n), (macro,) * is_tall + ("N",) * (n > 1 or not is_tall))

        return Sizes(
            vector=matrix("", ()),
            triangle=array(n * (n + 1) // 2),
            square=matrix("N", (n,)),
            theta=matrix("OUTPUTS", outputs),
            phi=matrix("ROWS", rows),
            y=array(*rows, *outputs),
        )

    @property
    def expressions(self) -> list[Expression]:
        in_rows = [expression for row in self.equations for expression in (*row.outputs, *row.regressors)]
        return [*in_rows, self.weight] if self.weight else in_rows

    @property
    def instruments(self) -> tuple[Expression, ...]:
        return self.equations[0].instruments

    def nodes(self) -> Iterator[Node]:
        return (node for expression in (*self.expressions, *self.instruments) for node in walk(expression.tree))

    @property
    def functions(self) -> set[str]:
        in_stages = (node for stage in self.pipeline.stages.values() for node in walk(stage.tree))
        return {node.function for node in (*self.nodes(), *in_stages) if isinstance(node, Call)}

    @property
    def meaning(self) -> list[str]:
        """The texts that give theta its meaning. A prefilter changes no equation, so it is not among them."""
        texts = [*(expression.text for expression in self.expressions), *self.definitions]
        return ["".join(text.split()) for text in texts]

    @property
    def lags(self) -> dict[str, int]:
        """The length of each signal's delay line."""
        return {name: self.pipeline.lags[name] for name in self.signals}

    @property
    def signals(self) -> tuple[str, ...]:
        return self.pipeline.signals

    def runs(self, row: Row) -> list[list[int]]:
        """The regressors' indices, grouped where they are successive lags of one signal, which one loop can copy."""

        def origin(index: int) -> object:
            tree = row.regressors[index].tree
            node = tree.operand if isinstance(tree, Negative) else tree
            return (tree.kind, node.name, node.lag - index) if isinstance(node, Signal) and node.lag else index

        return [list(run) for _, run in groupby(range(self.n), origin)]

    @property
    def warm_up(self) -> int:
        """Calls of `step` before the first update."""
        return self.pipeline.warm_up

    @property
    def is_plain(self) -> bool:
        """Whether the signals are the regressors, so that `update` is the whole per-sample job."""
        has_state = self.warm_up or self.pipeline.has_filters or self.instruments
        return not has_state and all(isinstance(node, Signal) for node in self.nodes())


def completed(given: Expansion, spec: "Spec", key: str) -> Regression:
    """What a model kind made of its `key`, with the keys that all kinds share."""
    n, table = len(given.equations[0].regressors), spec.model
    if not 1 <= n <= MAX_PARAMETERS:
        raise BadInput(invalid_model(key, f"gives {n} parameters", f"use 1 to {MAX_PARAMETERS}"))
    usual = given.parameters or [f"p{i + 1}" for i in range(n)]
    names = usual if table.parameters is None else table.parameters
    if len(names) != n:
        raise BadInput(invalid_model("model.parameters", f"has {len(names)} names for {n} regressors", "give one each"))
    if len({name.upper() for name in names}) != n:
        cause = "two names are the same apart from letter case"
        raise BadInput(invalid_model("model.parameters", cause, "give each its own"))

    for name in spec.constants.keys() & {*spec.intermediates, *spec.signals}:
        raise BadInput(invalid_model(f"constants.{name}", "is also a signal or an intermediate", "rename one"))
    numbers = model_numbers(spec)
    weight = None if table.weight is None else parse(table.weight, "model.weight", numbers)
    plan = pipeline(spec, given.equations, weight, given.held_inputs)
    definitions = [*(f"{name} = {value!r}" for name, value in sorted(numbers.items())), *sorted(plan.definitions)]
    if plan.decimation:
        definitions.append(f"decimate = {table.decimate}")
    if any(stage.filter for stage in plan.stages.values()):
        definitions.append(f"seconds per call = {spec.sample_time!r}")
    keys: dict[str, Any] = vars(given) | {"parameters": tuple(names)}
    regression = Regression(**keys, weight=weight, pipeline=plan, definitions=tuple(definitions))
    if not 1 <= len(plan.signals) <= MAX_SIGNALS:
        raise BadInput(invalid_model("model", f"uses {len(plan.signals)} signals", f"use 1 to {MAX_SIGNALS}"))
    for signal in regression.signals:
        check_signal_name(signal)
    return regression
