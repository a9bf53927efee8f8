"""Intermediates and filter blocks, as a list of stages that run in order on every call of `step`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from rlsgen.errors import BadInput
from rlsgen.spec import filters
from rlsgen.spec.expressions import MAX_LAG, Block, Node, Signal, deepest_lags, parse, with_operands
from rlsgen.spec.refusals import invalid_model
from rlsgen.spec.scope import model_numbers

if TYPE_CHECKING:
    from rlsgen.spec.document import Spec

MAX_STAGES = 128
SETTLING = 5
"""Time constants after a start or a break, until a low-pass or a derivative counts as valid."""


@dataclass(frozen=True)
class Stage:
    name: str
    """A number, so that no signal has it. Later expressions read the stage as a Signal of this name."""
    label: str
    tree: Node
    filter: filters.Filter | None = None
    settling: int = 0


class Stages:
    """Takes the intermediates and blocks out of expressions."""

    def __init__(self, spec: "Spec") -> None:
        self._spec = spec
        self.found: list[Stage] = []
        self.texts: list[str] = []
        self._names: dict[str | Block, str] = {}
        numbers = model_numbers(spec, is_full_rate=True)
        self._defined = {
            name: parse(text, f"intermediates.{name}", numbers) for name, text in spec.intermediates.items()
        }

    def define(self, trees: Iterable[Node]) -> None:
        """Add the intermediates that these need, each after those that it reads."""
        reads = {
            name: [read for read in deepest_lags([expression.tree]) if read in self._defined]
            for name, expression in self._defined.items()
        }
        try:
            order = list(TopologicalSorter(reads).static_order())
        except CycleError as error:
            cause, fix = f"depends on itself: {' -> '.join(error.args[1])}", "for a recursion, use a filter block"
            raise BadInput(invalid_model(f"intermediates.{error.args[1][0]}", cause, fix)) from None
        needed = set(deepest_lags(trees))
        for name in reversed(order):
            needed.update(reads[name] if name in needed else ())
        for name in filter(needed.__contains__, order):
            expression = self._defined[name]
            self.texts.append(f"{name} = {expression.text}")
            tree = self.lowered(expression.tree, f"intermediates.{name}")
            if isinstance(expression.tree, Block):
                self._names[name] = self._names[expression.tree]
            else:
                self._add(name, name, tree)

    def name_of(self, name: str) -> str:
        """An intermediate's stage, or else the signal itself."""
        return self._names.get(name, name)

    def lowered(self, node: Node, key: str) -> Node:
        if isinstance(node, Signal):
            return Signal(self.name_of(node.name), node.lag)
        if not isinstance(node, Block):
            return with_operands(node, lambda operand: self.lowered(operand, key))
        if node not in self._names:
            spec = self._spec
            if spec.model.decimate > 1 and key == "model" and any(deepest_lags([node]).values()):
                cause = f"with decimate, a lag inside {node.function}() would count decimated samples"
                raise BadInput(invalid_model(key, cause, "name the block under [intermediates], and lag that name"))
            design = filters.block(node.function, node.hertz, node.order, spec.sample_time, spec.real, key)
            settling = 0 if node.function == "highpass" else min(math.ceil(SETTLING * design.memory), MAX_LAG)
            self._add(node, f"{node.function} at {node.hertz:g} Hz", self.lowered(node.operand, key), design, settling)
        return Signal(self._names[node])

    def _add(
        self, source: str | Block, label: str, tree: Node, design: filters.Filter | None = None, settling: int = 0
    ) -> None:
        if len(self.found) == MAX_STAGES:
            cause = f"has more than {MAX_STAGES} intermediates and filter blocks"
            raise BadInput(invalid_model("model", cause, "use fewer, or model.prefilter"))
        self._names[source] = str(len(self.found) + 1)
        self.found.append(Stage(self._names[source], label, tree, design, settling))
