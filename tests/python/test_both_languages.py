"""Every function that R exports gives what Python gives. `./dev test` installs the R package first."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import beamsieve

ROOT = Path(__file__).parents[2]
R_SIDE = r"""
library(beamsieve)
data <- read.csv("data.csv", check.names = FALSE, na.strings = "", colClasses = "character", encoding = "UTF-8")
numbers <- setdiff(names(data), c("site", "smoker", "seen"))
data[numbers] <- lapply(data[numbers], as.numeric)
data$smoker <- data$smoker == "True"
data$seen <- as.Date(data$seen)
columns <- data[1:6]
fits <- list(
  gaussian = beamsieve(y ~ ., cbind(columns, y = data$y), input_test = TRUE, parsimony_holdout = 0.4, random_state = 3),
  poisson = beamsieve(y ~ ., cbind(columns, y = round(data$y)), family = "poisson", weights = data$w),
  classes = beamsieve(y ~ ., cbind(columns, y = letters[1 + (data$y > 22) + (data$y > 32)])),
  cox = beamsieve(survival::Surv(99 - data$y, data$w > 1) ~ ., columns, groups = 0:599 %/% 3, required = "smoker")
)
fit <- fits$gaussian
law <- beamsieve(rate ~ conc, Puromycin[1:12, ])
given <- beamsieve(rate ~ conc, Puromycin[1:12, ], template = ~ V * conc / (K + conc), bounds = list(K = c(0.07, Inf)))
save_model(fit, "from_r.json")
pool <- c("`dose (mg/kg)`", "log(`NT-proBNP`)", "site", "smoker", "lambda", "site:smoker")
drawn <- sample_candidate_formulas(pool, "y", n = 12, weights = c(1, 2, 2, 1, 1, 3), seed = 9)
scored <- score_candidate_formulas(drawn, data, metric = "rmse", seed = 4)
search <- search_formulas(pool, "y", data, n = 6, seed = 5, discover = TRUE)
exact <- function(x) sprintf("%.17g", x)
jsonlite::write_json(list(
  beamsieve = lapply(fits, function(fit) list(fit$terms, exact(fit$selection_report$p_value), exact(fitted(fit)))),
  equation = equation(fit, 2), equations = unclass(equations(fit)), latex = unclass(latex(fit)),
  to_r = unclass(to_r(fit)), to_python = unclass(to_python(fit)),
  tidy = exact(tidy(fit)$estimate), glance = glance(fit)$n.terms, augment = exact(augment(fit)$.fitted),
  front = c(front(law)$equation, exact(given$constants$std_error)),
  select_equation = exact(predict(select_equation(law, 2), interval = "prediction")),
  load_model = exact(predict(load_model("from_python.json"), data)),
  validation_report = with(validation_report(fits$cox, n_repeats = 1), exact(c(scores$low, effects$high))),
  stability_report = stability_report(fit, 3)$equations,
  screen_equation = exact(screen_equation("lambda^2 + smoker", y ~ ., data)$p_value),
  sample_candidate_formulas = drawn$terms, score_candidate_formulas = exact(scored$score),
  calculate_feature_weights = exact(calculate_feature_weights(scored)$weight),
  search_formulas = exact(search$outer$score)
), "from_r_results.json")
"""


def exact(values):
    return [f"{value:.17g}" for value in np.ravel(values, order="F")]


def test_every_export_agrees(messy, puromycin, rng, rscript, tmp_path):
    X, y = messy
    y, w = y.rename("y"), rng.uniform(0.5, 3, 600)
    data = X.assign(y=y, w=w)
    data.to_csv(tmp_path / "data.csv", index=False, float_format=float.hex)
    fits = {
        "gaussian": beamsieve.BeamFeatRegressor(input_test=True, parsimony_holdout=0.4, random_state=3).fit(X, y),
        "poisson": beamsieve.BeamFeatRegressor(family="poisson").fit(X, y.round(), w),
        "classes": beamsieve.BeamFeatClassifier().fit(X, np.array(list("abc"))[np.digitize(y, [22, 32])]),
        "cox": beamsieve.BeamFeatSurvival(required="smoker").fit(X, (99 - y, w > 1), groups=np.arange(600) // 3),
    }
    fit = fits["gaussian"]
    fit.save(tmp_path / "from_python.json")
    law = beamsieve.BeamFeatRegressor().fit(*puromycin)
    given = beamsieve.BeamFeatRegressor(template="V*conc/(K + conc)", bounds={"K": (0.07, None)}).fit(*puromycin)
    rscript(R_SIDE)

    pool = ["`dose (mg/kg)`", "log(`NT-proBNP`)", "site", "smoker", "lambda", "site:smoker"]
    drawn = beamsieve.sample_candidate_formulas(pool, "y", n=12, weights=[1, 2, 2, 1, 1, 3], seed=9)
    scored = beamsieve.score_candidate_formulas(drawn, data, metric="rmse", seed=4)
    report = beamsieve.validation_report(fits["cox"], X, (99 - y, w > 1), groups=np.arange(600) // 3, n_repeats=1)
    expected = {
        "beamsieve": {
            name: [
                model.formulas(),
                exact(pd.DataFrame(model.selection_report_)["p_value"]),
                exact(getattr(model, "predict_proba", model.predict)(X)),
            ]
            for name, model in fits.items()
        },
        "equation": [fit.equation(2)],
        **{name: [getattr(fit, name)()] for name in ("equations", "latex", "to_r", "to_python")},
        "tidy": exact([fit.intercept_, *fit.coef_]),
        "glance": [len(fit.formulas())],
        "augment": exact(fit.predict(X)),
        "front": [*(row["equation"] for row in law.front_), *exact([row["std_error"] for row in given.constants_])],
        "select_equation": exact(law.select(1).predict_interval(puromycin[0])),
        "load_model": exact(beamsieve.load(tmp_path / "from_r.json").predict(X)),
        "validation_report": exact([*report.scores["low"], *report.effects["high"]]),
        "stability_report": beamsieve.stability_report(fit, X, y, n_splits=3).equations,
        "screen_equation": exact(beamsieve.screen_equation("lambda^2 + smoker", X, y)["p_value"]),
        "sample_candidate_formulas": drawn["terms"].tolist(),
        "score_candidate_formulas": exact(scored["score"]),
        "calculate_feature_weights": exact(beamsieve.calculate_feature_weights(scored)["weight"]),
        "search_formulas": exact(beamsieve.search_formulas(pool, "y", data, n=6, seed=5, discover=True).outer["score"]),
    }
    from_r = json.loads((tmp_path / "from_r_results.json").read_text(encoding="utf-8"))
    assert [name for name in expected if from_r[name] != expected[name]] == []
    exports = re.findall(r"export\((\w+)\)", (ROOT / "NAMESPACE").read_text())
    assert set(exports) == {*expected, "save_model", "beamsieve_engine"}


def test_versions_and_requirements_match():
    assert f"Version: {beamsieve.__version__}\n" in (ROOT / "DESCRIPTION").read_text()
    needed = re.findall(r'"\w+>=[\d.]+"', (ROOT / "r-wrapper" / "python.R").read_text())
    assert needed and all(requirement in (ROOT / "pyproject.toml").read_text() for requirement in needed)


def test_the_oldest_environment_has_the_declared_lower_bounds():
    text = (ROOT / "pyproject.toml").read_text()
    declared = dict(re.findall(r'"([\w-]+)>=([\d.]+)"', text[text.index("[project]") : text.index("[tool.")]))
    pinned = dict(re.findall(r'^([\w-]+) = "==([\d.]+?)(?:\.0)?"', text, re.MULTILINE))
    assert {name: pinned.get(name) for name in declared if name != "rpy2"} | {"rpy2": declared["rpy2"]} == declared


def test_the_wheel_works_outside_the_checkout(tmp_path):
    if os.environ.get("TESTS_WITHOUT_R"):
        pytest.skip("needs the full environment's build tools")

    def run(*command, cwd=tmp_path, **arguments):
        return subprocess.run(
            [sys.executable, *command], cwd=cwd, check=True, capture_output=True, text=True, **arguments
        )

    run("-m", "hatchling", "build", "-t", "sdist", "-d", str(tmp_path), cwd=ROOT)
    run(
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "-t",
        "site",
        *tmp_path.glob("*.tar.gz"),
    )
    code = f"import beamsieve, runpy; print(beamsieve.__file__); runpy.run_path({str(ROOT / 'examples' / 'demo.py')!r})"
    shown = run("-c", code, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert shown.startswith(str(tmp_path)) and "progression = " in shown


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python") + examples(page, "r")], ids=lambda p: p.name
)
def test_examples_in_the_docs_run_and_print_what_they_show(page, tmp_path, monkeypatch, capsys, rscript):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    exec(examples(page, "python"), {})
    printed = capsys.readouterr().out + (rscript(examples(page, "r")) if examples(page, "r") else "")
    shown = re.findall(r"^# ?> (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert [line for line in shown if line.removesuffix(" ...") not in printed] == []
