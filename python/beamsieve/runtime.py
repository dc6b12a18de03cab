"""Threads and progress for one run."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import scipy.linalg  # noqa: F401 - loads SciPy's BLAS before the controller lists the libraries
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()


@contextmanager
def arithmetic() -> Iterator[None]:
    """One BLAS thread, so that sums keep their order, and no warnings from trial values."""
    with _CONTROLLER.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Callable]:
    """An ordered `map` over `n_jobs` threads."""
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
