"""Builds the manual as one site: these pages, the R vignettes with their output, and both languages' help.

python docs/build_site.py FOLDER

The R package must be installed. `./dev site` sees to that.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import main as sphinx

import beamsieve

ROOT = Path(__file__).parents[1]
CONTENTS = {
    "Tutorials": ["docs/tutorial", "vignettes/beamsieve"],
    "Guides": [
        "docs/quoting-a-law", "docs/laws", "docs/studies", "vignettes/survival", "vignettes/tidymodels", "docs/tables",
        "docs/settings", "docs/formulas", "vignettes/nested-cross-validation", "vignettes/reproducibility",
        "docs/from-beamfeat",
    ],
    "Evidence": ["docs/guarantees", "docs/benchmarks"],
    "Reference": ["docs/both-languages", "python-reference", "r-reference", "CHANGELOG"],
    "Contributors": ["CONTRIBUTING", "docs/architecture"],
}  # fmt: skip
SETTINGS = {
    "project": "beamsieve",
    "release": beamsieve.__version__,
    "root_doc": "README",
    "extensions": ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"],
    "html_theme": "furo",
    "html_show_copyright": False,
    "myst_heading_anchors": 3,
    "autodoc_typehints": "none",
    "default_role": "literal",
    "napoleon_use_ivar": True,
    "napoleon_use_rtype": False,
    "highlight_language": "text",
}
# What functions return, but the package does not export.
RESULTS = [
    "output.summary.Summary", "reports.validation_result.ValidationReport", "reports.stability.StabilityReport",
    "formulas.search.FormulaSearch", "estimators.shared.CertificationResult",
]  # fmt: skip


def python_reference() -> str:
    """Every exported name, from its docstring."""
    entries = []
    for name in [*sorted(beamsieve.__all__, key=_is_condition), *RESULTS]:
        if "." in name or isinstance(getattr(beamsieve, name), type):
            entries.append(f".. autoclass:: beamsieve.{name}")
            if not _is_condition(name):
                inherited = "BaseEstimator, _MetadataRequester, _SetOutputMixin, TransformerMixin, object"
                requests = ", ".join(each for each in dir(_named(name)) if re.fullmatch(r"set_\w+_request", each))
                entries[-1] += f"\n   :members:\n   :inherited-members: {inherited}\n   :exclude-members: {requests}"
        elif callable(getattr(beamsieve, name)):
            entries.append(f".. autofunction:: beamsieve.{name}")
    entries.append(".. automodule:: beamsieve.r\n   :members:")
    return "\n\n".join(["Python reference\n================", *entries]) + "\n"


def _named(name: str) -> object:
    return getattr(beamsieve, name, object)


def _is_condition(name: str) -> bool:
    return name.endswith(("Error", "Warning"))


def gather(source: Path) -> None:
    """Keeps the repository's layout, so that the same links work there and here."""
    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("docs/*.png"), *ROOT.glob("vignettes/*.Rmd")]:
        (source / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, source / path.parent.name)
    for name in ("README", "CHANGELOG", "CONTRIBUTING"):
        shutil.copy(ROOT / f"{name}.md", source)
    subprocess.run(["Rscript", ROOT / "docs" / "r_pages.R"], cwd=source, check=True)
    for page in source.rglob("*.md"):
        page.write_text(re.sub(r"\.Rmd(?=[)#])", ".md", page.read_text("utf-8")), "utf-8")
    with (source / "README.md").open("a", encoding="utf-8") as home:
        for caption, pages in CONTENTS.items():
            print(f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n", *pages, "```", sep="\n", file=home)
    (source / "python-reference.rst").write_text(python_reference(), "utf-8")
    (source / "conf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        gather(source := Path(folder))
        # A broken link or a page outside the contents is a failure.
        status = sphinx(["--fail-on-warning", "--quiet", "--doctree-dir", f"{folder}/.cache", folder, sys.argv[1]])
    if not status:
        shutil.copy(Path(sys.argv[1], "README.html"), Path(sys.argv[1], "index.html"))
    sys.exit(status)
