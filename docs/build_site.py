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
    "napoleon_custom_sections": [("Attributes", "params_style")],
    "strip_signature_backslash": True,  # or names lose their last underscore
    "napoleon_use_rtype": False,
    "highlight_language": "text",
}
# A dotted name is something that a function returns, and the package does not export.
REFERENCE = {
    **{name: [name] for name in ("BeamFeatRegressor", "BeamFeatClassifier", "BeamFeatSurvival", "BeamFeatTransformer")},
    "Summaries and saved models": ["output.summary.Summary", "estimators.shared.CertificationResult", "load"],
    "Validation and stability": [
        "validation_report", "reports.validation_result.ValidationReport", "stability_report",
        "reports.stability.StabilityReport", "plot_stability", "screen_equation",
    ],
    "The formula loop": [
        "sample_candidate_formulas", "score_candidate_formulas", "calculate_feature_weights", "search_formulas",
        "formulas.search.FormulaSearch", "plot_weights", "r",
    ],
}  # fmt: skip


def directive(name: str) -> str:
    """The reStructuredText that shows one name's docstring."""
    member = getattr(beamsieve, name, type)
    if name == "r":
        return ".. automodule:: beamsieve.r\n   :members:"
    if not isinstance(member, type):
        return f".. autofunction:: beamsieve.{name}"
    if issubclass(member, Exception):
        return f".. autoexception:: beamsieve.{name}"
    inherited = "BaseEstimator, _MetadataRequester, _SetOutputMixin, TransformerMixin, object"
    requests = ", ".join(each for each in dir(member) if re.fullmatch(r"set_\w+_request", each))
    options = ["members:", f"inherited-members: {inherited}", f"exclude-members: {requests}"]
    return "\n   :".join([f".. autoclass:: beamsieve.{name}", *options])


def write_python_reference(source: Path) -> None:
    listed = {name for names in REFERENCE.values() for name in names}
    pages = REFERENCE | {
        "Errors and warnings": [name for name in beamsieve.__all__ if name not in {*listed, "__version__"}]
    }
    (source / "python").mkdir()
    for title, names in pages.items():
        text = "\n\n".join([f"{title}\n{'=' * len(title)}", *map(directive, names)])
        (source / "python" / f"{title.replace(' ', '-')}.rst").write_text(text + "\n", "utf-8")
    contents = "\n".join(f"python/{title.replace(' ', '-')}" for title in pages)
    note = "These are the docstrings that `help()` shows. The estimators share their options and most methods."
    (source / "python-reference.md").write_text(
        f"# Python reference\n\n{note}\n\n```{{toctree}}\n:maxdepth: 1\n\n{contents}\n```\n", "utf-8"
    )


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
    write_python_reference(source)
    (source / "conf.py").write_text("".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        gather(source := Path(folder))
        # A broken link or a page outside the contents is a failure.
        status = sphinx(["--fail-on-warning", "--quiet", "--doctree-dir", f"{folder}/.cache", folder, sys.argv[1]])
    if not status:
        shutil.copy(Path(sys.argv[1], "README.html"), Path(sys.argv[1], "index.html"))
    sys.exit(status)
