"""Threads and progress for one run."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def arithmetic() -> Iterator[None]:
    """One BLAS thread, so that sums keep their order, and no warnings from trial values."""
    with _controller().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Callable]:
    """An ordered `map` over `n_jobs` threads."""
    from joblib import effective_n_jobs

    if (count := effective_n_jobs(n_jobs)) == 1:
        yield map
        return
    with ThreadPoolExecutor(min(count, 64), initializer=np.seterr, initargs=("ignore",)) as pool:
        yield pool.map


def reporter(verbose: int) -> Callable[[str], None]:
    started = time.perf_counter()

    def report(message: str) -> None:
        if verbose:
            print(f"[beamsieve {time.perf_counter() - started:.1f}s] {message}", file=sys.stderr, flush=True)

    return report
