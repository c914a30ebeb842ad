"""Subsequence DTW, against a plain reference; and the templates that it looks for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from avedge import kernels
from avedge.stream.search import Search
from avedge.stream.templates import Templates

COSTS, TOLL = (0.1, 0.0, 0.15, 0.4), 0.2
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def best_total(gains, end):
    """Tries every start."""

    def from_(start):
        totals = np.full(gains.shape[1], -np.inf)
        totals[0] = gains[start, 0] - TOLL
        for row in gains[start + 1 : end]:
            moved = [np.concatenate([[-np.inf] * by, totals])[: len(totals)] - cost for by, cost in enumerate(COSTS)]
            totals = np.max(moved, axis=0) + row - TOLL
        return totals[-1]

    return [from_(start) for start in range(end)]


@given(generators, st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(1, 20))
def test_each_score_is_that_of_the_best_span_which_ends_there(rng, lengths, width):
    frames, templates = unit(rng.normal(size=(12, width))), unit(rng.normal(size=(sum(lengths), width)))
    scores, spans = kernels.Search(templates, lengths, COSTS, TOLL).push(frames)
    for index, template in enumerate(np.split(templates, np.cumsum(lengths)[:-1])):
        for end in (1, 4, 12):
            totals, span = best_total(frames.astype(float) @ template.T, end), spans[end - 1, index]
            assert_allclose((scores[end - 1, index] - TOLL) * span, max(totals), atol=1e-4)
            if np.isfinite(max(totals)):
                assert_allclose(totals[end - span], max(totals), atol=1e-4)


@given(generators, st.integers(1, 9), st.integers(1, 12))
def test_the_path_under_way_is_the_best_for_any_beginning_of_the_template(rng, length, count):
    frames, template = unit(rng.normal(size=(count, 5))), unit(rng.normal(size=(length, 5)))
    search = kernels.Search(template, [length], COSTS, TOLL)
    search.push(frames)
    ((score,), (span,)), gains = search.under_way(), frames.astype(float) @ template.T
    assert_allclose(
        (score - TOLL) * span, max(max(best_total(gains[:, : n + 1], count)) for n in range(length)), atol=1e-4
    )


@given(generators, st.lists(st.integers(0, 40), max_size=6))
def test_the_scores_do_not_depend_on_how_the_frames_are_divided(rng, cuts):
    frames, templates = rng.normal(size=(40, 33)), rng.normal(size=(20, 33))
    whole, search = kernels.Search(templates, [7, 13]).push(frames), kernels.Search(templates, [7, 13])
    for found, expected in zip(zip(*map(search.push, np.split(frames, sorted(cuts))), strict=True), whole, strict=True):
        assert_array_equal(np.concatenate(found), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.Search(np.ones((3, 2)), [2]), "lengths add up to 2"),
        (lambda: kernels.Search(np.full((1, 2), np.nan), [1]), "row 0 of templates"),
        (lambda: kernels.Search(np.ones((1, 2)), [1], toll=np.inf), "toll"),
        (lambda: kernels.Search(np.ones((1, 2)), [1]).push(np.ones((1, 3))), "same number of columns"),
        (lambda: kernels.Search(np.ones((1, 2)), [1]).push([[0, 0], [0, np.inf]]), "row 1 of frames"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def said(word, rng, pace=1.0):
    return unit(word[(np.arange(round(len(word) / pace)) * pace).astype(int)] + rng.normal(0, 0.05, (1, 64)))


@pytest.mark.parametrize("pace", [0.5, 1, 1.5])
def test_a_word_is_found_where_it_lies_at_any_pace(pace):
    rng = np.random.default_rng(0)
    word, other = (unit(np.repeat(rng.normal(size=(10, 64)), 3, axis=0)) for _ in range(2))
    search = Search(Templates.of([[said(each, rng) for _ in range(3)] for each in (other, word)]), 1_000)
    spoken = said(word, rng, pace)
    stream = np.concatenate([unit(rng.normal(size=(100, 64))), spoken, unit(rng.normal(size=(100, 64)))])
    strong = [end for end in range(4, len(stream), 4) if search.push(stream[end - 4 : end], end).max() > 0.55]
    match = search.best(0, len(stream))
    assert match.score > 0.75
    assert abs(match.first - 100) <= 2 and abs(match.end - 100 - len(spoken)) <= 3 / pace  # the last sound
    assert min(strong) > 100 + len(spoken) / 3


def test_a_command_that_is_taught_in_two_languages_has_a_template_for_each():
    rng = np.random.default_rng(0)
    words = [unit(rng.normal(size=(length, 64))) for length in (20, 31)]
    assert Templates.of([[said(words[0], rng) for _ in range(6)]]).lengths.tolist() == [20]
    assert Templates.of([[said(words[index // 4], rng) for index in range(6)]]).lengths.tolist() == [20, 31]
