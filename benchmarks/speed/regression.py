"""Fail when generated code exceeds a limit or its recorded cost: python -m benchmarks.speed.regression [--update]"""

import argparse
import json
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.speed import limits
from benchmarks.speed.integer import fixed_spec, longest
from benchmarks.speed.measure import flash, run, timing
from benchmarks.speed.programs import COMPILERS, M0PLUS, Generated, compiler_named, spec_of
from benchmarks.speed.target import BARE_FORMS, FEATURES, SIZES, SPECTRAL_CASES, at_a_limit, spectral_cycles
from rlsgen import RlsgenError
from rlsgen.support.files import write_if_changed

BASELINE = Path(__file__).with_name("baseline.json")
Figures = Mapping[str, int]
"""Cycles or bytes, by name. Less is better."""


def _default(compiler: str, n: int) -> Figures:
    found = timing(Generated(spec_of(n), compiler))
    return {f"default {kind}, n={n}": getattr(found, kind) for kind in ("typical", "worst", "stack")}


def _bare(compiler: str, name: str, n: int) -> Figures:
    return {f"{name}, n={n}": timing(Generated(spec_of(n, **BARE_FORMS[name]), compiler)).worst}


def _feature(compiler: str, name: str) -> Figures:
    found, name = timing(Generated(spec_of(4, **FEATURES[name]), compiler)), name.replace("`", "")
    return {f"{name}: typical, n=4": found.typical, f"{name}: worst, n=4": found.worst}


def _spectral(compiler: str, n: int) -> Figures:
    found = {kind: spectral_cycles(compiler, kind, is_clipped, n) for _, kind, is_clipped in SPECTRAL_CASES}
    return {f"spectral {kind}, n={n}": cycles for kind, cycles in found.items() if cycles is not None}


def _clipping(compiler: str, n: int) -> Figures:
    cycles = spectral_cycles(compiler, "over limit", True, n)
    return {} if cycles is None else {f"spectral over limit, n={n}": cycles}


def _at_a_limit(compiler: str, n: int) -> Figures:
    return {f"held at a limit, n={n}": at_a_limit(compiler, n).typical}


def _small(compiler: str, n: int) -> Figures:
    """An ARX model, because its `step` is the largest."""
    program = Generated(spec_of(n, arx=True, optimize="size"), compiler, level="-Os")
    return {f"size flash, n={n}": flash(program), f"size stack, n={n}": run(program).stack}


def _m0plus(compiler: str, n: int) -> Figures:
    return {f"M0+ bare ud, n={n}": run(Generated(spec_of(n, **BARE_FORMS["bare ud"]), compiler, M0PLUS)).typical}


def _integer(compiler: str, n: int) -> Figures:
    cycles = longest(fixed_spec(n), compiler=compiler)
    return {} if cycles is None else {f"M0+ fixed32, n={n}": cycles}


def measure(compiler: str, jobs: int) -> Figures:
    calls = [
        *(delayed(_default)(compiler, n) for n in (3, 5, *SIZES)),
        *(delayed(_bare)(compiler, name, n) for name in BARE_FORMS for n in SIZES),
        *(delayed(_feature)(compiler, name) for name in FEATURES if name != "default"),
        *(delayed(_spectral)(compiler, n) for n in (2, 4)),
        *(delayed(_clipping)(compiler, n) for n in (3, 8, 16)),
        delayed(_at_a_limit)(compiler, 16),
        *(delayed(_small)(compiler, n) for n in (3, 64)),
        *(delayed(_integer)(compiler, n) for n in SIZES),
        *(delayed(_m0plus)(compiler, n) for n in (4,) if compiler == "gcc"),
    ]
    return {name: value for figures in Parallel(jobs)(calls) for name, value in figures.items()}


def over_limits(found: Figures, required: Figures) -> Iterator[str]:
    for name, limit in required.items():
        if name not in found:
            yield f"{name}: has a limit, but was not measured"
        elif found[name] > limit:
            yield f"{name}: {found[name]:,} is over the limit of {limit:,}"


def regressions(found: Figures, recorded: Figures) -> Iterator[str]:
    for name in sorted({*found, *recorded}):
        if name not in found or name not in recorded:
            yield f"{name}: is {'recorded but not measured' if name in recorded else 'measured but not recorded'}"
        elif found[name] > recorded[name]:
            yield f"{name}: rose from {recorded[name]:,} to {found[name]:,}"


def judge(
    version: str, found: Figures, required: Figures, baseline: Mapping[str, Figures], unmet: Collection[str] = ()
) -> bool:
    problems = list(over_limits(found, {name: limit for name, limit in required.items() if name not in unmet}))
    problems += [f"{name}: is met now; take it out of UNMET" for name in unmet if found[name] <= required[name]]
    if version in baseline:
        problems += regressions(found, baseline[version])
        fallen = sum(value < baseline[version].get(name, 0) for name, value in found.items())
        note = f"{fallen} fell below the record; keep the gain with --update" if fallen else "compared with the record"
    else:
        note = "NO RECORD for this compiler, so only the limits were checked; make one with --update"
    print(f"{version}: {len(found)} figures, {len(required)} limits, {len(problems)} failed; {note}")
    for problem in problems:
        print(f"  FAILED {problem}")
    for shortfall in over_limits(found, {name: required[name] for name in sorted(unmet)}):
        print(f"  UNMET  {shortfall}")
    return not problems


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.regression", description=__doc__)
    parser.add_argument("--update", action="store_true", help="record today's figures; the limits still apply")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one per core")
    options = parser.parse_args()
    baseline, passed = json.loads(BASELINE.read_text("utf-8")), []
    for compiler in COMPILERS:
        version, found = compiler_named(compiler).version, measure(compiler, options.jobs)
        if options.update:
            baseline[version] = found
            write_if_changed(BASELINE, json.dumps(baseline, indent=1, sort_keys=True) + "\n")
        passed.append(judge(version, found, limits.required(compiler), baseline, limits.UNMET[compiler]))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RlsgenError as error:
        sys.exit(str(error))
