"""Everything public has numpydoc help. pytest runs the examples as doctests."""

import inspect
import re
from pathlib import Path

import pytest

import beamsieve
import beamsieve.r
from beamsieve.fit.options import OPTION_NAMES


def public():
    for module in (beamsieve, beamsieve.r):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member) or hasattr(member, "fit"):
                yield pytest.param(member, id=name)
            for method, function in inspect.getmembers(member, inspect.isfunction) if hasattr(member, "fit") else ():
                if not method.startswith("_") and function.__module__.startswith("beamsieve"):
                    yield pytest.param(function, id=f"{name}.{method}")


@pytest.mark.parametrize("member", list(public()))
def test_parameters_result_and_an_example(member):
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(member), flags=re.MULTILINE)
    sections, signature = dict(zip(parts[::2], parts[1::2])), inspect.signature(member)
    entries = re.findall(r"^(?:\*\*)?(\w[\w, ]*?)(?: : .*)?\n {4}\S", sections.get("Parameters", ""), re.MULTILINE)
    described = [name for entry in entries for name in entry.split(", ")]
    assert described == [name for name in signature.parameters if name != "self"]
    assert ("Returns" in sections) == (inspect.isfunction(member) and signature.return_annotation is not None)
    assert ">>> " in sections["Examples"]


def test_the_r_help_and_the_manual_have_every_option():
    root = Path(__file__).parents[2]
    in_r, manual = ((root / name).read_text(encoding="utf-8") for name in ("man/beamsieve.Rd", "docs/settings.md"))
    assert [
        name for name in OPTION_NAMES if rf"\item{{\code{{{name}}}}}" not in in_r or f"| `{name}` |" not in manual
    ] == []
