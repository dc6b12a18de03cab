"""Threads and progress for one run."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock

import numpy as np
import scipy.linalg  # noqa: F401 - loads SciPy's BLAS before the controller lists the libraries
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

Mapper = Callable[..., Iterable]  # an ordered `map`
Report = Callable[[str], None]


class _OneBlasThread:
    """The limit is the whole process's, so of overlapping fits the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self._controller, self._lock, self._users = ThreadpoolController(), Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()
# Once it has freed a block this large, glibc reuses smaller ones in place of mapping new pages for each array.
np.empty(3 << 20)


@contextmanager
def arithmetic() -> Iterator[None]:
    """One BLAS thread, so that sums keep their order, and no warnings from trial values."""
    with _ONE_BLAS_THREAD, np.errstate(all="ignore"):
        yield


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Callable]:
    """An ordered `map` over `n_jobs` threads."""
    if (count := effective_n_jobs(n_jobs)) == 1:
        yield map
        return
    with ThreadPoolExecutor(min(count, 64), initializer=np.seterr, initargs=("ignore",)) as pool:
        yield pool.map


def reporter(verbose: int) -> Report:
    started = time.perf_counter()

    def report(message: str) -> None:
        if verbose:
            print(f"[beamsieve {time.perf_counter() - started:.1f}s] {message}", file=sys.stderr, flush=True)

    return report
