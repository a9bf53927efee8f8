"""Run candidates on logs through joblib: in threads here, or wherever the caller's joblib backend sends them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rlsgen.analysis.accuracy import check_accuracy
from rlsgen.analysis.identification.log_summary import LogSummary
from rlsgen.analysis.identification.scoring import Score, Scorer
from rlsgen.analysis.logs import read_log
from rlsgen.analysis.rows import log_scenario
from rlsgen.calls import Columns, Trace
from rlsgen.errors import BadInput
from rlsgen.estimator import Estimator
from rlsgen.interface import FAULTS
from rlsgen.spec import Spec
from rlsgen.verdict import Progress, Verdict
from rlsgen.workflows.tune.candidates import Candidate

T = TypeVar("T")
LogSource = str | PathLike[str] | Mapping[str, ArrayLike]
"""A file, or columns by signal name."""

KEPT_VALUES = 50_000_000
"""Logs stay in memory between rounds up to this many numbers in all. Beyond it, each round reads them again."""


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None = None
    """Absolute, as a worker may run in another folder."""
    columns: Columns | None = None
    notes: tuple[str, ...] = ()
    summary: LogSummary | None = None
    prepared: Scorer | None = None

    def loaded(self, spec: Spec) -> "Source":
        if self.columns is not None:
            return self
        selection = read_log(self.path or "-").select(spec)
        return replace(self, columns=selection.columns, notes=selection.notes)

    def scorer(self, spec: Spec) -> Scorer:
        if self.prepared:
            return self.prepared
        source = self.loaded(spec)
        scorer = Scorer(spec, self.name, source.columns or {}, self.summary)
        scorer.summary = replace(scorer.summary, notes=source.notes)
        return scorer


def sources_of(logs: Sequence[LogSource]) -> list[Source]:
    if not logs:
        raise BadInput("tune needs at least one log")
    if sum(not isinstance(log, Mapping) and fspath(log) == "-" for log in logs) > 1:
        raise BadInput("standard input can be read only once")
    return [
        Source(f"log {count}", columns=log)
        if isinstance(log, Mapping)
        else Source("standard input")
        if fspath(log) == "-"
        else Source(fspath(log), Path(log).absolute())
        for count, log in enumerate(logs, 1)
    ]


def replay(candidate: Candidate, scorer: Scorer) -> Trace:
    estimator = Estimator(candidate.shared_build or candidate.spec.without_budget)
    if candidate.shared_build and estimator.set_forgetting(candidate.spec.settings.forgetting) & FAULTS:
        raise BadInput(f"the estimator refuses {candidate.setting} at run time")
    return estimator.replay(scorer.calls)


class Trials:
    def __init__(self, spec: Spec, logs: Sequence[LogSource], jobs: int, progress: Progress) -> None:
        self.spec, self._jobs, self._progress = spec, jobs, progress
        self._done = self._total = 0
        self.sources = [source if source.path else source.loaded(spec) for source in sources_of(logs)]
        share = KEPT_VALUES // len(self.sources)
        surveyed = self._map(_survey, [(spec, source, share, len(logs) == 1) for source in self.sources])
        self.sources = [source for source, _ in surveyed]
        self.logs = [summary for _, summary in surveyed]

    def scores(self, candidates: Sequence[Candidate]) -> list[list[Score]]:
        """For each candidate, its score on each log."""
        if not candidates:
            return []
        # Build first, or several threads would compile the same code.
        builds = {candidate.shared_build or candidate.spec.without_budget for candidate in candidates}
        Parallel(n_jobs=self._jobs, backend="threading")(map(delayed(Estimator), builds))
        # With fewer logs than workers, the candidates are shared out too.
        parts = min(-(-effective_n_jobs(self._jobs) // len(self.sources)), -(-len(candidates) // 8))
        shares = [share.tolist() for share in np.array_split(np.arange(len(candidates)), parts)]
        tasks = [(self.spec, source, [candidates[i] for i in share]) for source in self.sources for share in shares]
        flat = [score for scores in self._map(_score, tasks) for score in scores]
        return [flat[i :: len(candidates)] for i in range(len(candidates))]

    def accuracy(self, spec: Spec) -> Verdict:
        """The first failure among the logs, or else the first log's verdict."""
        verdicts = self._map(_accuracy, [(spec.without_budget, source) for source in self.sources])
        failed = [(verdict, source) for verdict, source in zip(verdicts, self.sources, strict=True) if verdict.failed]
        verdict, source = failed[0] if failed else (verdicts[0], self.sources[0])
        if len(verdicts) == 1:
            return verdict
        count = f"{len(failed)} of {len(verdicts)} logs fail" if failed else f"on all {len(verdicts)} logs"
        return replace(verdict, summary=f"{count}; {source.name}: {verdict.summary}")

    def _map(self, function: Callable[..., T], tasks: Sequence[Iterable[Any]]) -> list[T]:
        self._total += len(tasks)
        # The C and NumPy release the interpreter's lock, so threads do; a backend that the caller sets goes first.
        parallel = Parallel(n_jobs=self._jobs, prefer="threads", return_as="generator")
        results = []
        with threadpool_limits(1):  # On matrices this narrow, BLAS threads only spin.
            for result in parallel(delayed(function)(*task) for task in tasks):
                results.append(result)
                self._done += 1
                self._progress(self._done, self._total)
        return results


def _survey(spec: Spec, source: Source, most_values: int, is_alone: bool) -> tuple[Source, LogSummary]:
    loaded = source.loaded(spec)
    scorer = loaded.scorer(spec)
    if is_alone:
        return replace(loaded, prepared=scorer), scorer.summary
    kept = loaded if scorer.summary.samples * len(spec.regression.signals) <= most_values else source
    return replace(kept, summary=scorer.summary), scorer.summary


def _score(spec: Spec, source: Source, candidates: Sequence[Candidate]) -> list[Score]:
    scorer = source.scorer(spec)
    return [scorer.score(replay(candidate, scorer)) for candidate in candidates]


def _accuracy(spec: Spec, source: Source) -> Verdict:
    return check_accuracy(spec, [log_scenario(spec, source.name, source.loaded(spec).columns or {})])
