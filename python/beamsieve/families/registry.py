"""Finds the families: each module in this folder that defines `FAMILY`."""

import pkgutil
from importlib import import_module
from pathlib import Path

from .family import CLASSES, NUMBER, TRIALS, Family

_MODULES = [
    import_module(f"{__package__}.{found.name}") for found in pkgutil.iter_modules([str(Path(__file__).parent)])
]
FAMILIES: dict[str, Family] = {module.FAMILY.name: module.FAMILY for module in _MODULES if hasattr(module, "FAMILY")}


def family_names(target: str) -> list[str]:
    return [name for name, family in FAMILIES.items() if family.target == target]


def default_family(target: str, n_classes: int = 2) -> Family:
    return next(
        family
        for family in FAMILIES.values()
        if family.is_default and family.target == target and (target != CLASSES or family.takes_classes(n_classes))
    )


# Events out of trials are asked for as in R, by the name that two classes have.
REGRESSIONS = {name: FAMILIES[name] for name in family_names(NUMBER)} | {
    default_family(CLASSES).name: default_family(TRIALS)
}
