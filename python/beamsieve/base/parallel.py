"""Runs independent tasks through joblib, on whichever backend the caller has chosen."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from . import checks

# By default, progress appears once a run has lasted this many seconds.
PATIENCE = 3.0
RETRIES = 5


class Shared:
    """Wraps data for Dask's joblib backend, which sends an argument once only if it is large by `sizeof`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return 1 << 20


def _call(function: Callable, shared: Shared, task: Any) -> Any:
    return function(shared.value, task)


def _results(function: Callable, shared: Any, tasks: Sequence, n_jobs: int | None) -> Iterator:
    done, return_as = 0, "generator" if get_active_backend()[0].supports_return_generator else "list"
    for retries_left in range(RETRIES, -1, -1):
        wrapped = Shared(shared)
        calls = (delayed(_call)(function, wrapped, task) for task in tasks[done:])
        try:
            for result in Parallel(n_jobs=n_jobs, return_as=return_as)(calls):
                done += 1
                yield result
            return
        except CancelledError:
            # Dask cancels the tasks whose data was on a lost worker, so the data is sent again.
            if not retries_left:
                raise


def run_tasks(function: Callable, shared: Any, tasks: Sequence, n_jobs: Any, progress: Any, unit: str) -> list:
    """`function(shared, task)` for each task, in order. An interrupt cancels the tasks still waiting."""
    progress = None if progress is None else checks.flag("progress", progress)
    started = shown = time.monotonic()
    results, has_shown = [], False
    for result in _results(function, shared, tasks, checks.workers(n_jobs)):
        results.append(result)
        now, is_last = time.monotonic(), len(results) == len(tasks)
        is_due = now - shown > (1.0 if progress else PATIENCE) or (is_last and (progress or has_shown))
        if is_due and progress is not False:
            print(
                f"[beamsieve {now - started:.0f}s] {len(results)} of {len(tasks)} {unit}", file=sys.stderr, flush=True
            )
            shown, has_shown = now, True
    return results
