"""What `step` does to a sample, in order: the stages, decimation, the rows, the prefilter."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rlsgen.errors import BadInput
from rlsgen.spec import filters
from rlsgen.spec.decimation import Decimation, Terms
from rlsgen.spec.expressions import Binary, Call, Expression, Node, Power, deepest_lags, walk
from rlsgen.spec.refusals import conflict, invalid_model
from rlsgen.spec.stages import Stage, Stages

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

MAX_WARM_UP = 100_000


@dataclass(frozen=True)
class Row:
    regressors: tuple[Expression, ...]
    outputs: tuple[Expression, ...]
    instruments: tuple[Expression, ...] = ()

    @property
    def columns(self) -> tuple[Expression, ...]:
        """What the front end puts in phi."""
        return (*self.regressors, *self.instruments)


@dataclass(frozen=True)
class Pipeline:
    stages: dict[str, Stage]
    decimation: Decimation | None
    equations: tuple[Row, ...]
    """They read signals and stages or, with decimation, its means."""
    weight: Expression | None
    prefilter: filters.Filter | None
    definitions: tuple[str, ...]
    """Of the intermediates in use."""

    @property
    def has_filters(self) -> bool:
        """Whether it has more than delay lines. Then it always screens what enters its state."""
        return bool(self.stages or self.decimation or self.prefilter)

    @property
    def terms(self) -> Sequence[Node]:
        """What each call computes from the signals and stages."""
        return self.decimation.terms if self.decimation else _trees(self.equations, self.weight)

    @cached_property
    def lags(self) -> dict[str, int]:
        """The length of the delay line of each signal and stage, in order of first use."""
        return deepest_lags([*self.terms, *(stage.tree for stage in self.stages.values())])

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return tuple(name for name in self.lags if name not in self.stages)

    @cached_property
    def depth(self) -> int:
        """The deepest lag of a signal."""
        return max((self.lags[name] for name in self.signals), default=0)

    @cached_property
    def screened_stages(self) -> dict[str, Stage]:
        """The others have no state, and a later screen sees what they give: they count as written in place."""
        is_screened_later = self.decimation or self.prefilter
        stages = self.stages.items()
        return {name: stage for name, stage in stages if stage.filter or self.lags[name] or not is_screened_later}

    def needs(self, trees: Iterable[Node]) -> dict[str, int]:
        """For each signal or screened stage that these read, how many samples before this one must have been valid."""
        lags = deepest_lags(trees)
        for name, stage in reversed(self.stages.items()):
            if name in lags and name not in self.screened_stages:
                del lags[name]
                lags |= {read: max(lag, lags.get(read, 0)) for read, lag in deepest_lags([stage.tree]).items()}
        return {name: lag + (self.stages[name].settling if name in self.stages else 0) for name, lag in lags.items()}

    def longest_run(self, stage: Stage) -> int:
        """Where the count of its valid samples in a row stops."""
        return self.lags[stage.name] + stage.settling + 1

    @cached_property
    def warm_up(self) -> int:
        """Calls before the first update."""
        starts: dict[str, int] = {}

        def start(trees: Iterable[Node]) -> int:
            return max((starts.get(name, 0) + count for name, count in self.needs(trees).items()), default=0)

        for name, stage in self.screened_stages.items():
            starts[name] = start([stage.tree])
        slow = self.decimation
        return start(self.terms) + (slow.factor * (slow.depth + 1) - 1 if slow else 0)

    @cached_property
    def recovery(self) -> int:
        """Rows that only feed the prefilter after a break. The noise in lags cancels only over rows in succession."""
        order = self.decimation.depth if self.decimation else max(self.lags.values(), default=0)
        return self.prefilter.magnifies_for(order, MAX_WARM_UP) if self.prefilter else 0

    @property
    def screens_terms(self) -> bool:
        """Whether signals that are in range can give terms that are not."""
        return bool(self.stages) or _can_swell(self.terms)

    @property
    def screens_rows(self) -> bool:
        return bool(self.stages or self.weight) or _can_swell(_trees(self.equations, None))


def pipeline(spec: "Spec", equations: tuple[Row, ...], weight: Expression | None, held: Collection[str]) -> Pipeline:
    """`held` names the inputs that reach the output only after a delay."""
    stages, table = Stages(spec), spec.model
    stages.define(_trees(equations, weight))
    equations = _rewritten(equations, lambda each: stages.lowered(each.tree, "model"))
    weight = Expression(weight.text, stages.lowered(weight.tree, "model")) if weight else None
    decimation = None
    if table.decimate > 1:
        if weight:
            cause = "an average would mix samples that the weight tells apart"
            raise BadInput(conflict("model.decimate", cause, "remove model.weight, and multiply each term by its root"))
        terms = Terms([stages.name_of(name) for name in held])
        equations = _rewritten(equations, lambda each: terms.averaged(each.tree, each.text))
        lags = deepest_lags(_trees(equations, None))
        decimation = Decimation(table.decimate, tuple(terms.found), tuple(terms.held), lags)
    prefilter = filters.prefilter(table.prefilter, spec.update_time, spec.real) if table.prefilter else None
    found = {stage.name: stage for stage in stages.found}
    result = Pipeline(found, decimation, equations, weight, prefilter, tuple(stages.texts))
    if result.warm_up > MAX_WARM_UP:
        cause = f"its lags reach back {result.warm_up:,} calls, and the most is {MAX_WARM_UP:,}"
        raise BadInput(invalid_model("model", cause, "shorten them, or lower model.decimate"))
    return result


def _trees(equations: Iterable[Row], weight: Expression | None) -> list[Node]:
    in_rows = [expression.tree for row in equations for expression in (*row.outputs, *row.columns)]
    return [*in_rows, weight.tree] if weight else in_rows


def _rewritten(equations: Iterable[Row], rewrite: Callable[[Expression], Node]) -> tuple[Row, ...]:
    def each(expressions: Iterable[Expression]) -> tuple[Expression, ...]:
        return tuple(Expression(expression.text, rewrite(expression)) for expression in expressions)

    return tuple(
        Row(outputs=each(row.outputs), regressors=each(row.regressors), instruments=each(row.instruments))
        for row in equations
    )


def _can_swell(trees: Iterable[Node]) -> bool:
    return any(
        isinstance(node, Power)
        or (isinstance(node, Binary) and node.symbol in "*/")
        or (isinstance(node, Call) and node.function not in ("sign", "min", "max", "tanh"))
        for tree in trees
        for node in walk(tree)
    )
