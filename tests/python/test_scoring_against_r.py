"""Generated terms and tables: every score is the one that live R gives, or it has a reason."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from beamsieve import DataWarning, ParseError, score_candidate_formulas, search_formulas
from live_r import beamsieve_r, robjects

TABLE = """function(seed, n = 150) {
  set.seed(seed)
  pick <- function(...) sample(c(...), n, TRUE)
  d <- data.frame(
    x = round(runif(n, 0.1, 4.9), sample(1:3, 1)), z = rnorm(n), w = round(rnorm(n, 1), 2), k = pick(0:6),
    p = 10^pick(0:6), flag = runif(n) < 0.5, gappy = replace(runif(n, 1, 5), 1:9, NA), year = pick(1990:2020) + 0,
    f = factor(pick("u", "v", "w"), c("w", "none", "u", "v")), g = factor(pick("p", "q")),
    ord = ordered(pick("lo", "mid", "hi"), c("lo", "unused", "mid", "hi")), late = factor(pick("b", "c"), letters[1:3]),
    txt = pick("apple", "Banana", "cherry"), word = pick("one", "two", "", "two "), holes = pick("m", "n", NA),
    kept = addNA(factor(pick("m", "n", NA))), stay = as.difftime(pick(1:72) + 0, units = "hours"),
    day = as.Date("2020-01-01") + pick(0:700), start = as.Date("2019-01-01") + pick(0:300),
    when = as.POSIXct("2021-01-01", tz = "UTC") + pick(1:9000) * 3600, own = factor(pick("a", "b", "c"))
  )
  contrasts(d$own) <- contr.sum(3)
  d$y <- d$x + d$z + (d$f == "u") + rnorm(n)
  d$sick <- as.numeric(d$y + rlogis(n, 0, 3) > 3)
  d$count <- rpois(n, 1 + d$x)
  entry <- round(runif(n, 20, 80), 1)
  d$time <- (entry + pick(1:25) / 10) - entry
  d$status <- rbinom(n, 1, 0.8)
  d
}"""
JUDGE = """function(formulas, d, family) sapply(formulas, function(f) tryCatch(suppressWarnings({
  f <- as.formula(f)
  if (any(c("gappy", "holes") %in% all.vars(f))) d <- d[complete.cases(model.frame(f, d, na.action = na.pass)), ]
  fit <- switch(family, gaussian = lm(f, d), cox = coxph(f, d), glm(f, family, d))
  AIC(fit)
}), error = function(e) NA_real_))"""
RESPONSES = {"gaussian": "y", "binomial": "sick", "poisson": "count", "cox": "Surv(time, status)"}
GRAMMAR = {
    "N": [
        *["x", "z", "w", "k", "year", "gappy"] * 3, "(N + N)", "(N - N)", "(N * N)", "(N / 3)", "N^2", "(-N)", "abs(N)",
        "(x %% 0.5)", "(x %/% 0.1)", "(w %% 0.3)", "round(N)", "round(x, 1)", "round(digits = 1, w)", "round(year, -1)",
        "floor(log(p, 10))", "floor(log(2^k, base = 2))", "log(N)", "sqrt(N)", "sign(N)", "pmax(N, N)", "pmin(N, 2)",
        "pmax(gappy, 2, na.rm = TRUE)", "(N / max(x, 3))", "(N - mean(x, na.rm = TRUE))", "(N / sd(z))", "ceiling(N)",
        "ifelse(L, N, N)", "ifelse(L, F, 0)", "as.numeric(F)", "as.numeric(L)", "as.integer(N)", "(L * N)", "(L + L)",
        "as.numeric(D)", "as.numeric(D, units = 'days')", "cut(x, c(0, 1, 3, 5), FALSE)", "as.numeric(day)",
        "ifelse(is.na(gappy), 0, gappy)", "scale(x, 1, 2)", "scale(x, FALSE)", "(+L)",
    ],
    "L": [
        "flag", "(N > 1)", "(N <= N)", "(k == 3)", "(k > mean(k))", "(x >= median(x))", "(k %in% 1:3)", "!L", "(L & L)",
        "(L | L)", "(flag == 'TRUE')",
        "(flag == 1)", "(k == '2')", "(F == 'u')", "(F != 'm')", "(F %in% c('v', 'lo', NA))",
        "(ord > 'lo')", "('mid' >= ord)", "(f > 'u')", "(txt < 'b')", "(word > 'p')", "(D > 24)", "(D > D)", "is.na(F)",
        "(day > '2020-06-01')", "(day < as.Date('2020/9/3'))", "(day > start + 400)", "(day > median(day))", "is.na(N)",
        "(when > as.POSIXct('2021-06-01', tz = 'UTC'))", "(cut(x, c(0, 2, 5)) == '(0,2]')", "(log(w) > 0)",
        "(cut(z, c(-Inf, 0.12345, Inf)) == '(0.123, Inf]')", "(cut(x, c(0, 2, Inf), right = FALSE) == '[2,Inf)')",
        "(trimws(word) == 'two')", "(x > quantile(x, 0.3))", "(factor(k) == 2)", "(p == '1000')",
    ],
    "F": [
        *["f", "g", "ord", "txt", "word", "kept", "late", "own"] * 2, "holes", "addNA(holes)", "factor(F)", "factor(L)",
        "factor(k %% 3)", "as.factor(F)", "ordered(F)",
        "relevel(f, 'v')", "relevel(g, 2)", "relevel(factor(txt), 'cherry')",
        "cut(x, c(0, 2, 3, 5))", "cut(x, c(0, 2, 5), c('u', 'v'))", "cut(k, c(0, 2, 6), NULL, TRUE)", "as.character(F)",
        "cut(x, quantile(x), include.lowest = TRUE)", "factor(g, c('q', 'p'), c('u', 'm'))", "ifelse(L, 'u', 'v')",
        "factor(k %% 3, 0:2, c('u', 'u', 'v'))", "factor(levels = c('v', 'u', 'w'), f)",
        "cut(x, 0:5, ordered_result = TRUE)",
    ],
    "D": ["stay", "stay", "(day - start)", "(stay * 2)", "(stay + stay)", "difftime(day, start, units = 'weeks')",
          "(when - min(when))", "difftime(when, day)", "abs(stay - 30)"],
    "V": ["x", "z", "flag", "I(N)", "I(N)", "I(L)", "I(L)", "F", "F", "F", "I(D)", "day", "poly(x, 2)", "ns(z, 3)"],
    "T": ["V", "V", "V:V", "x:V", "x:z", "V * V", "V / V", "g:V"],
    "R": ["T", "T + T", "T + T", "0 + T + T", "x:z + x:F", "x:z + x:F + T", "T + offset(tanh(N))"],
}  # fmt: skip


def generated(symbol, rng):
    rule = rng.choice(GRAMMAR[symbol])
    return re.sub(r"(?<![\w.'])[NLFDVT](?![\w.'])", lambda match: generated(match.group(), rng), rule)


def both_scores(r, formulas, table, family):
    """One at a time, because a batch shares its rows."""
    ours = pd.concat([score_candidate_formulas([formula], table, family) for formula in formulas], ignore_index=True)
    return ours.assign(r=np.array(r(JUDGE)(robjects.StrVector(formulas), r(TABLE)(table.attrs["seed"]), family)))


def table_of(r, seed):
    table = beamsieve_r.from_r_frame(r(TABLE)(seed))
    table.attrs["seed"] = seed
    return table


def disagreements(r, family, seed, count):
    rng = np.random.default_rng([seed, len(family)])
    formulas = [f"{RESPONSES[family]} ~ {generated('R', rng)}" for _ in range(count)]
    scores = both_scores(r, formulas, table_of(r, seed), family)
    assert (scores["score"].isna() == scores["reason"].notna()).all()
    return scores, scores["reason"].isna() & ~np.isclose(scores["score"], scores["r"], rtol=1e-5)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", RESPONSES)
def test_generated_formulas(r, family, seed):
    scores, differs = disagreements(r, family, seed, 150)
    assert scores.loc[differs, "formula"].tolist() == []
    assert scores["score"].notna().sum() > 0.7 * scores["r"].notna().sum() > 50


SCORED = [
    "x:z + x:ord", "I(stay > 24)", "as.numeric(ord)", "I(flag == 'TRUE')", "I(cut(x, c(0, 2, 5)) == '(0,2]')",
    "cut(x, c(0, 2, 5), c('a', 'b'))", "as.numeric(cut(x, c(0, 2, 5), FALSE))", "factor(k %% 3, 0:2, c('a', 'a', 'b'))",
    "floor(log(p, 10))", "kept", "addNA(holes)", "I(k %in% 1:3)", "I(x / max(z, 3))", "I(ord > 'lo')",
    "I(gappy - mean(gappy, na.rm = TRUE))", "I(day > '2020-06-01')", "I(day > as.Date('2020-06-01'))", "x * txt",
    "is.na(gappy)", "x:z + x:relevel(factor(txt), 'apple')", "word", "x * own", "year + I(year^2)",
]  # fmt: skip


@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_these_terms_are_scored_as_in_r(r, family):
    scores = both_scores(r, [f"{RESPONSES[family]} ~ {right}" for right in SCORED], table_of(r, 1), family)
    assert scores["reason"].dropna().tolist() == []
    np.testing.assert_allclose(scores["score"], scores["r"], rtol=1e-8)


REASONS = {
    "x:z + x:txt": "locale", "x:z + x:own": "contrasts", "I(log(w) > 0)": "undefined", "exp(x, 'sin')": "arguments",
    "exp(x, name = 'sin')": "no argument `name`", "mean(x, 0.1)": "arguments", "x + (1 | k)": "random effects",
    "year + I(year^2) + I(year^3)": "collinear", "I(when > '2021-06-01')": "UTC", "offset(f)": "factor", "x^z": "power",
    "x +": "ends too early", "evil::log(x)": "evil::log()", "poly()": "missing", "I(x + 1:1e9)": "range",
    "survival::strata(g)": "strata()", "offset(poly(x, 2))": "several columns", "cut(x, c(0, NULL))": "NULL",
}  # fmt: skip


def test_a_bad_term_has_a_reason_and_spoils_no_other(r):
    table = table_of(r, 1)
    scored = score_candidate_formulas([f"y ~ {right}" for right in ("x", *REASONS)], table)
    assert scored["score"][0] == pytest.approx(r(JUDGE)("y ~ x", r(TABLE)(1), "gaussian")[0])
    assert [reason for reason, cause in zip(scored["reason"][1:], REASONS.values()) if cause not in str(reason)] == []
    with pytest.raises(ParseError, match="`candidates`"):
        score_candidate_formulas(["y ~ x +"], table)


def test_a_search_says_why_an_outer_score_is_missing(r):
    with pytest.warns(DataWarning, match=r"5 of 5 outer folds have no score.*rcs\(\)"):
        found = search_formulas(["rcs(x)"], "y", table_of(r, 1), n=1, scorer=lambda formula, data: 1.0)
    assert "rcs()" in repr(found) and "nan" not in repr(found)


@pytest.mark.parametrize(
    ("table", "response", "family", "pool"),
    [
        (
            "na.omit(lung)",
            "Surv(time, status)",
            "cox",
            ["factor(inst)", "factor(ph.ecog)", "age", "factor(ph.karno)", "sex"],
        ),
        (
            "mtcars",
            "am",
            "binomial",
            ["poly(wt, 6)", "factor(gear)", "factor(carb)", "hp", "qsec", "vs", "factor(cyl)"],
        ),
    ],
)
def test_sparse_and_separated_designs(r, table, response, family, pool):
    formulas = [f"{response} ~ {a} {sign} {b}" for a, b in combinations(pool, 2) for sign in "+*"]
    ours = score_candidate_formulas(formulas, r(table), family)["score"]
    theirs = np.array(r(JUDGE)(robjects.StrVector(formulas), r(table), family))
    assert [f for f, a, b in zip(formulas, ours, theirs) if abs(a - b) > 1e-3] == [] and ours.notna().mean() > 0.3
