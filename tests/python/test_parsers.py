"""Parsing against live R, and on arbitrary text."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beamsieve import InputError, LimitError, calculate_feature_weights, sample_candidate_formulas
from beamsieve.formulas.design import plan
from beamsieve.rlang.deparse import backtick, deparse
from beamsieve.rlang.expand import expand
from beamsieve.rlang.syntax import Name, parse, variables
from beamsieve.table.containers import read_frame
from beamsieve.table.encoding import learn
from beamsieve.terms.evaluate import evaluate_all
from beamsieve.terms.parse import Reader, equation_terms
from beamsieve.terms.render import Notation
from beamsieve.terms.tree import Call, Column, from_data, product, reads, to_data, total

NAMES = st.sampled_from(["a", "b", "c", "Solar.R", "`my var`", "lambda", "x_1", ".z", "`if`", "größe", "T"])
LITERALS = st.sampled_from(["1", "2.50", "1e5", "100000L", "1e-4", "0x1F", "123456.7", "'t\"x'", "TRUE", "NA", "NULL"])
EXPRESSIONS = st.recursive(
    NAMES | LITERALS,
    lambda inner: st.one_of(
        st.builds(
            "{}{}{}".format,
            inner,
            st.sampled_from(["+", " - ", "*", "/", "^", "**", ":", " %in% ", "%%", "&", "|"]),
            inner,
        ),
        st.builds(
            str.format,
            st.sampled_from(["({})", "-{}", "(!{})", "log({})", "({} > 1)", "f(x = {})", "a[{}, ]", "a[[{}]]"]),
            inner,
        ),
        st.builds("splines::ns({}, df={})".format, inner, inner),
        st.builds("{}${}".format, NAMES, NAMES),
    ),
    max_leaves=8,
)
VARIABLES = NAMES | st.sampled_from(["log(a)", "I(a^2)", "poly(b,2)", "offset(log(c))", "splines::ns(a, df=3)"])
RIGHT_SIDES = st.recursive(
    VARIABLES,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "+", "-", "*", ":", "/", "%in%"]), inner),
        st.builds(
            str.format, st.sampled_from(["({})", "({})^2", "({})^3", "{} - 1", "0 + {}", "{} + 1", "-1 + {}"]), inner
        ),
    ),
    max_leaves=7,
)


@settings(max_examples=400)
@given(text=EXPRESSIONS)
def test_variables_and_deparsing_agree_with_r(r, text):
    tree = parse(text)
    assert variables(tree) == list(r("function(x) all.vars(str2lang(x))")(text))
    assert deparse(tree) == r("function(x) deparse1(str2lang(x), backtick = TRUE)")(text)[0]


@settings(max_examples=600)
@given(right=RIGHT_SIDES)
def test_expansion_agrees_with_r(r, right):
    formula = expand(f"y ~ {right}")
    judged = r("function(x) attributes(terms(as.formula(x)))[c('term.labels', 'intercept')]")(f"y ~ {right}")
    assert (formula.labels, formula.has_intercept) == (list(judged[0]), bool(judged[1][0]))
    assert {frozenset(term) for term in plan(f"y ~ {right}").terms} == {frozenset(term) for term in formula.terms}


@given(st.text(min_size=1))
def test_any_name_survives_backticks(name):
    assert parse(backtick(name)) == Name(name)


TABLE = learn(read_frame(pd.DataFrame({"a": np.linspace(1, 2, 9), "b": np.geomspace(1, 3, 9), "c": list("uvw") * 3})))
PIECES = [*"()[]`'\"\\,=~+-*/^:|!<>#%$ \n.", "a", "b", "c", "0", "1", "1e999", "log", "max", "fill", "days", "==", "0x"]


@settings(max_examples=1500)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | EXPRESSIONS | RIGHT_SIDES)
def test_any_text_gives_a_result_or_our_own_error(text):
    for read in (
        lambda: calculate_feature_weights([text], [1]),
        lambda: sample_candidate_formulas([text], text, n=1, seed=1),
        lambda: list(map(Notation(TABLE.encoding).render, equation_terms(text, TABLE.encoding, "it"))),
    ):
        with contextlib.suppress(InputError):
            assert read() is not None


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "a" + ")" * 5000,
        "-" * 5000 + "a",
        "a" + "^a" * 5000,
        "f" + "()" * 5000,
        "a+" * 200_000 + "a",
        "*".join(f"v{i}" for i in range(40)),
    ],
    ids=["brackets", "signs", "powers", "calls", "length", "expansion"],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(LimitError):
        expand(text)


def test_a_long_flat_formula_is_not_deep():
    assert len(expand(" + ".join(f"v{i}" for i in range(10_000))).terms) == 10_000


TERMS = st.recursive(
    st.sampled_from([Column(0), Column(1), Column(2)]),
    lambda inner: st.one_of(
        st.builds(
            product, st.lists(st.tuples(inner, st.sampled_from([1, -1, 2, 0.5, 1 / 3, -1.37])), min_size=1, max_size=3)
        ),
        st.builds(
            total,
            st.lists(st.tuples(inner, st.sampled_from([1, -1, np.pi, -2.5e-7])), min_size=1, max_size=3),
            st.sampled_from([0, 1, -1.5]),
        ),
        st.builds(Call, st.sampled_from(["log", "sin", "abs", "hinge", "step"]), inner),
    ).filter(reads),
    max_leaves=5,
)


@settings(max_examples=400)
@given(TERMS)
def test_a_printed_term_reads_back_with_the_same_values(term):
    again = Reader(TABLE.encoding, "it").term(parse(Notation(TABLE.encoding).render(term)))
    before, after = evaluate_all([term, again], TABLE, 9)
    defined = np.isfinite(before)
    np.testing.assert_allclose(after[defined], before[defined], rtol=1e-6, atol=1e-9)
    assert from_data(to_data(term)) == term
