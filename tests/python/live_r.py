"""What needs R is imported on first use, so that `./dev oldest` can run the other tests where there is none."""

import os
from importlib import import_module

import pytest


def need_r():
    """R's absence is a failure, unless it was announced."""
    if os.environ.get("TESTS_WITHOUT_R"):
        pytest.skip("needs R")


class Lazy:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        if name.startswith("_") or "pytest" in name:  # pytest probes whatever a test module holds
            raise AttributeError(name)
        need_r()
        return getattr(import_module(self._module), name)


robjects, pandas2ri, beamsieve_r = map(Lazy, ("rpy2.robjects", "rpy2.robjects.pandas2ri", "beamsieve.r"))
