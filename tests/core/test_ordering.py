"""Ordering straight-line C changes no result, and leaves few operations waiting."""

import re
from itertools import pairwise

import numpy as np
import pytest

from rlsgen.codegen.ordering import in_order

PLACES = ["a", "b", "c[0]", "c[1]", "p[0]", "p[1]", "p[2]"]


def random_code(random):
    def expression(depth):
        if not depth or random.random() < 0.3:
            return random.choice(PLACES)
        return f"({expression(depth - 1)} {random.choice(list('+-*'))} {expression(depth - 1)})"

    lines = [f"{random.choice(PLACES)} {random.choice(['=', '+=', '-='])} {expression(2)};" for _ in range(12)]
    lines.insert(random.integers(12), "barrier();")
    return "\n".join(lines)


def result_of(code):
    """These statements are Python too."""
    values = {"a": 0.3, "b": -0.7, "c": [1.1, 0.9], "p": [0.2, -0.6, 0.8]}
    scope = {**values, "old": {}, "term": {}, "barrier": lambda: None}
    exec(re.sub(r"(?m)^(float .*|[{}])$", "", code), scope)
    return [scope[name] for name in values]


@pytest.mark.parametrize("run", [1, 4])
def test_any_assignments_keep_their_result(run):
    random = np.random.default_rng(run)
    for _ in range(200):
        code = random_code(random)
        assert result_of(in_order(code, ["p"], run, "float", None)) == result_of(code), code


def test_no_operation_reads_the_result_just_before_it():
    code = "\n".join(f"p[{i}] = (p[{i}] - (c[{i}] * a)) * b;" for i in range(12))
    statements = re.findall(r"(\S+) ([-*]?)= (.*);", in_order(code, ["p"], 4, "float", None))
    waits = [
        target
        for (target, _, value), (following, compound, read) in pairwise(statements)
        if not value.startswith("p[") and (target in read or (compound and target == following))
    ]
    assert len(statements) == 5 * 12
    assert len(waits) <= 1


def test_a_digit_in_a_function_name_is_no_operand():
    code = "\n".join(f"q[{i}] = m2_square(p[{i}]);" for i in range(3))
    assert in_order(code, ["p"], 4, "float", None).count("m2_square(") == 3
