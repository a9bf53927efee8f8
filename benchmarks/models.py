"""The ready models against their simulators' truth, as in docs/models.md: python -m benchmarks.models [MODEL ...]

Each family of plants is drawn around the example's. `init` sees one log of it; the spec then runs on other units.
"""

import argparse
import runpy
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np

from rlsgen import Estimator, Spec
from rlsgen.analysis.derived import known_figures
from rlsgen.analysis.logs import read_log
from rlsgen.models import built_in_names
from rlsgen.spec.derived import tolerances
from rlsgen.workflows.init.ready import ModelRequest, tune_model

EXAMPLES = Path(__file__).parents[1] / "examples"
FAMILY_SPREAD, UNIT_SPREAD = 1.6, 1.15
"""The most that a family's values differ from the example's, and a unit's from its family's, as factors."""
LOOKS = 100
"""At `trusted`, in each spell of work or rest."""


@dataclass(frozen=True)
class Score:
    errors: np.ndarray
    """[4, values], relative: at the end of each spell of work and of rest."""
    is_covered: np.ndarray
    trusted_share: float
    """Of the time at work."""
    worst_trusted: float
    """The largest error while trusted, in tolerances."""


@cache
def simulator(model: str) -> SimpleNamespace:
    sys.path.insert(0, str(EXAMPLES))
    try:
        return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{model}.py")))
    finally:
        sys.path.pop(0)


def varied(plant: dict[str, float], spread: float, seed: int) -> dict[str, float]:
    random = np.random.default_rng([seed, 1])
    return {name: value * spread ** random.uniform(-1, 1) for name, value in plant.items()}


def tuned(model: str, log: dict[str, np.ndarray]) -> Spec:
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.npz")
        np.savez(path, **log)
        return tune_model(read_log(path), ModelRequest(model), model).spec


def score(spec: Spec, run: SimpleNamespace) -> Score:
    estimator, limits = Estimator(spec), tolerances(spec)
    errors, is_covered, trusted_at_work, worst = [], [], 0, 0.0
    for spell in np.split(np.arange(len(run.works)), np.flatnonzero(np.diff(run.works)) + 1):
        for span in np.array_split(spell, LOOKS):
            estimator.run_signals({name: run.log[column][span] for name, column in spec.signals.items()}, keep=())
            if estimator.trusted():
                values, now = estimator.derived(), run.truths[int(run.is_new[span[-1]])]
                judged = limits.keys() & now.keys()
                worst = max(worst, *(abs(values[n].value - now[n]) / limits[n].around(now[n]) for n in judged))
                trusted_at_work += run.works[span[-1]]
        # A change during a rest cannot be seen, so the estimate should keep the values from before it.
        values, truth = estimator.derived(), run.truths[int(run.is_new[spell[0]])]
        errors.append([abs(values[name].value / true - 1) for name, true in truth.items()])
        is_covered.append(
            [abs(values[n].value - true) <= 1.96 * known_figures(values[n])[1] for n, true in truth.items()]
        )
    return Score(np.array(errors), np.array(is_covered), trusted_at_work / (2 * LOOKS), worst)


def scores(model: str, families: int, units: int, seed: int) -> list[Score]:
    plants, found = simulator(model), []
    for first in range(seed, seed + families * (units + 1), units + 1):
        family = varied(plants.PLANT, FAMILY_SPREAD, first)
        spec = tuned(model, plants.simulate(first, family).log)
        for unit in range(first + 1, first + 1 + units):
            found.append(score(spec, plants.simulate(unit, varied(family, UNIT_SPREAD, unit))))
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.models", description=__doc__)
    parser.add_argument("models", nargs="*", default=built_in_names())
    parser.add_argument("--families", type=int, default=5)
    parser.add_argument("--units", type=int, default=20)
    parser.add_argument("--seed", type=int, default=40000)
    options = parser.parse_args()
    print("| Model | Value | Worst error after work | After a rest | Runs within 5% | Coverage |")
    print("|---|---|--:|--:|--:|--:|")
    trust = []
    for model in options.models:
        found = scores(model, options.families, options.units, options.seed)
        errors, is_covered = np.array([each.errors for each in found]), np.array([each.is_covered for each in found])
        for i, name in enumerate(simulator(model).simulate().truths[0]):
            work, rest, within = errors[:, ::2, i].max(), errors[:, 1::2, i].max(), (errors[..., i] <= 0.05).all(axis=1)
            coverage = is_covered[..., i].mean(axis=0).min()
            print(
                f"| `{model}` | `{name}` | {work:.1%} | {rest:.1%} | {within.mean():.0%} | {coverage:.0%} |", flush=True
            )
        share, worst = np.mean([each.trusted_share for each in found]), max(each.worst_trusted for each in found)
        trust.append(f"| `{model}` | {share:.0%} | {worst:.2f} |")
    print("\n| Model | Trusted, of the time at work | Worst error while trusted, in tolerances |\n|---|--:|--:|")
    print("\n".join(trust))


if __name__ == "__main__":
    main()
