"""Short, certified equations from tables, and a loop over candidate R formulas.

Start with `BeamFeatRegressor`, `BeamFeatClassifier` or `BeamFeatSurvival`, or with `search_formulas`.
"""

from importlib import import_module
from typing import Any

from ._version import __version__
from .errors import (
    BeamsieveWarning,
    DataWarning,
    DependenceWarning,
    ExtrapolationWarning,
    InputError,
    LimitError,
    ModelFileError,
    NoDiscoveriesWarning,
    ParseError,
    SamplingWarning,
    SeparationWarning,
)

# Imported on first use, so that the formula functions and R never wait for scikit-learn.
_HOMES = {
    "BeamFeatClassifier": "estimators",
    "BeamFeatRegressor": "estimators",
    "BeamFeatSurvival": "estimators",
    "BeamFeatTransformer": "estimators",
    "calculate_feature_weights": "formulas.weights",
    "load": "estimators",
    "plot_stability": "output.plots",
    "plot_weights": "output.plots",
    "sample_candidate_formulas": "formulas.sampling",
    "score_candidate_formulas": "formulas.scoring",
    "screen_equation": "reports.audit",
    "search_formulas": "formulas.search",
    "stability_report": "reports.stability",
    "validation_report": "reports.validation",
}

__all__ = [
    "BeamsieveWarning",
    "DataWarning",
    "DependenceWarning",
    "ExtrapolationWarning",
    "InputError",
    "LimitError",
    "ModelFileError",
    "NoDiscoveriesWarning",
    "ParseError",
    "SamplingWarning",
    "SeparationWarning",
    "__version__",
]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'beamsieve' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
