"""The SVM solver, the five kernels and the five methods, held to scikit-learn."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from avedge import kernels
from avedge.errors import SettingError
from avedge.learn.paper import AUD, CAT, CWS, MKL, VID, BagOfWords
from avedge.learn.paper.machines import Problem, fit_lambda
from avedge.model.paper.forms import PAPER_FORMS, Form, compare
from bench_study import plain_cell, plain_kernel, plain_objective, plain_scores

CLASSES = np.tile(np.arange(4), 15)
PEOPLE = np.repeat(np.arange(5), 12)
TAUGHT = np.flatnonzero(PEOPLE < 3)


def histograms(seed, clarity=0.25):
    rng = np.random.default_rng(seed)
    chances = clarity * rng.dirichlet(np.full(60, 0.3), 4)[CLASSES] + (1 - clarity) * rng.dirichlet(np.ones(60), 60)
    return np.array([rng.multinomial(50, row) / 50 for row in chances])


VOICE, GESTURE = histograms(0), histograms(1)
BOTH = np.hstack([VOICE, GESTURE])


def test_there_are_the_papers_25_settings():
    grid = {name: [f.parameter for f in PAPER_FORMS if f.kernel == name] for name in {f.kernel for f in PAPER_FORMS}}
    assert len(PAPER_FORMS) == 25
    assert grid["polynomial"] == [2, 3, 4, 5, 6]
    assert grid["sigmoid"] == [-0.5, -0.25, 0, 0.25, 0.5]
    assert np.log10(grid["chi2"]) == pytest.approx([-2, -1.5, -1, -0.5, 0, 0.5, 1])
    assert grid["gaussian"] == grid["chi2"]


@pytest.mark.parametrize("form", PAPER_FORMS, ids=str)
def test_kernels_and_svms_match_scikit_learn(form):
    kernel = form(compare(form.comparison, VOICE, VOICE[TAUGHT]))
    np.testing.assert_allclose(kernel, plain_kernel(form, VOICE, VOICE[TAUGHT]), atol=1e-5)
    for c in (1, 1000):
        scores = Problem(CLASSES[TAUGHT], 4, c).fit(kernel[TAUGHT]).scores(kernel)
        np.testing.assert_allclose(scores, plain_scores(kernel[TAUGHT], CLASSES[TAUGHT], kernel, c), atol=0.01)


def test_a_warm_start_reaches_the_same_machines():
    near, gram = (Form("chi2", nu)(compare("chi2", VOICE)) for nu in (0.3, 1))
    cold = kernels.fit_svms(gram, CLASSES, 4, 10, tolerance=1e-8)
    start = kernels.fit_svms(near, CLASSES, 4, 10)[0]
    kept = start.copy()
    np.testing.assert_allclose(kernels.fit_svms(gram, CLASSES, 4, 10, start, 1e-8)[0], cold[0], atol=1e-6)
    np.testing.assert_array_equal(start, kept)
    np.testing.assert_array_equal(kernels.fit_svms(gram, CLASSES, 4, 10, cold[0])[0], cold[0])


def test_an_indefinite_kernel_ends_at_a_stationary_point():
    gram = Form("sigmoid", 0.5)(compare("dot", 1.5 * VOICE))
    assert np.linalg.eigvalsh(gram).min() < -0.1
    machines = Problem(CLASSES, 4, 100).fit(gram)
    margins = machines.scores(gram).T * np.where(np.arange(4)[:, None] == CLASSES, 1, -1)
    assert margins[np.abs(machines.coefficients) < 100].min() > 1 - 2e-3
    assert margins[machines.coefficients != 0].max() < 1 + 2e-3


def test_a_class_with_no_takes_or_no_rivals_scores_a_constant():
    coefficients, intercepts = kernels.fit_svms(np.eye(3), [0, 0, 0], 2, 1)
    assert not coefficients.any()
    assert intercepts == pytest.approx([1, -1])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"gram": np.ones((2, 3))}, "gram"),
        ({"gram": np.full((2, 2), np.nan)}, "gram"),
        ({"gram": np.ones((0, 0)), "classes": np.ones(0, int)}, "empty"),
        ({"classes": [0.5, 1]}, "classes"),
        ({"c": 0}, "c and"),
        ({"start": np.ones((2, 2))}, "start"),
        ({"start": np.zeros((1, 2))}, "start"),
    ],
)
def test_the_solver_refuses_bad_input(change, named):
    with pytest.raises(ValueError, match=named):
        kernels.fit_svms(**{"gram": np.eye(2), "classes": [0, 1], "count": 2, "c": 1} | change)


@pytest.mark.parametrize("method", [AUD, VID, CAT, CWS, MKL])
def test_each_method_matches_a_plain_implementation(method):
    forms = (Form("chi2", 1), Form("gaussian", 0.03))[: 2 if method in (CWS, MKL) else 1]
    estimator = method(*(value for form in forms for value in (form.kernel, form.parameter)), split=60)
    predicted = estimator.fit(BOTH[TAUGHT], CLASSES[TAUGHT], PEOPLE[TAUGHT]).predict(BOTH)
    expected = plain_cell(method.__name__, forms, [VOICE, GESTURE], TAUGHT, CLASSES, PEOPLE, estimator.C)
    np.testing.assert_array_equal(predicted, expected)


@pytest.mark.parametrize(
    ("voice", "gesture", "inside"),
    [
        (("chi2", 1), ("chi2", 1), True),
        (("gaussian", 0.03), ("chi2", 1), True),
        (("sigmoid", -0.5), ("sigmoid", -0.25), True),
        (("linear", 0), ("chi2", 1), False),
    ],
)
def test_mkl_is_as_low_as_a_fine_grid_on_its_objective(voice, gesture, inside):
    mu = MKL(*voice, *gesture).fit(BOTH, CLASSES).mu_
    grams = plain_kernel(Form(*voice), VOICE, VOICE), plain_kernel(Form(*gesture), GESTURE, GESTURE)
    found, *on_grid = (
        plain_objective(each * grams[1] + (1 - each) * grams[0], CLASSES, 1000)
        for each in (mu, *np.linspace(0, 1, 101))
    )
    assert found <= min(on_grid) * (1 + 2e-4)
    assert mu == pytest.approx(np.argmin(on_grid) / 100, abs=0.03)
    assert (0 < mu < 1) == inside


def test_cws_trusts_the_stream_that_is_right_on_held_out_people():
    # Both streams fit their training takes perfectly, so only held-out scores can tell them apart.
    clear, noise = histograms(2, clarity=0.3), histograms(3, clarity=0)
    assert AUD().fit(noise, CLASSES).score(noise, CLASSES) == 1
    assert CWS().fit(np.hstack([clear, noise]), CLASSES, PEOPLE).lambda_ < 0.4
    assert CWS().fit(np.hstack([noise, clear]), CLASSES).lambda_ > 0.6
    assert fit_lambda(np.eye(2), np.eye(2), np.arange(2)) == 0.5


@pytest.mark.parametrize(
    "estimator",
    [AUD(), VID("gaussian", 1, C=10), CAT("linear", C=1), CWS(), MKL(), MKL("linear", None, "gaussian", 1, C=1)],
    ids=str,
)
def test_scikit_learns_checks(estimator):
    statuses = [check["status"] for check in estimator_checks.check_estimator(estimator, on_skip=None)]
    assert statuses.count("passed") >= len(statuses) - 2 > 40  # those two need pandas and the array API


@pytest.mark.parametrize(
    "name", ["no_attributes_set_in_init", "parameters_default_constructible", "get_params_invariance", "set_params"]
)
def test_the_checks_that_apply_to_bags(name):
    getattr(estimator_checks, f"check_{name}")("BagOfWords", BagOfWords())


def test_own_descriptors_go_through_a_pipeline_and_a_grid_search():
    rng = np.random.default_rng(0)
    # The voice tells pairs of commands apart and the gesture the rest, so only both together get all right.
    clips = [(rng.normal(c // 2, 0.5, (rng.integers(20, 40), 3)), rng.normal(c % 2, 0.5, (30, 5))) for c in CLASSES]
    names = np.array(["go", "stop", "left", "right"])[CLASSES]
    search = GridSearchCV(
        make_pipeline(BagOfWords(8), CAT()), {"cat": [AUD(split=8), MKL()]}, cv=LeaveOneGroupOut()
    ).fit(clips, names, groups=PEOPLE)
    assert search.cv_results_["mean_test_score"][0] < 0.7
    assert search.best_score_ == 1


@pytest.mark.parametrize(("norm", "first"), [("l1", [1 / 3, 2 / 3]), ("l2", [0.2**0.5, 0.8**0.5]), ("none", [1, 2])])
def test_histograms_are_normalised_and_keep_their_width(norm, first):
    clips = [np.array([[0.0], [0.0], [9.0]]), np.empty((0, 1))]
    rows = BagOfWords(5, norm=norm).fit([np.array([[0.0], [9.0]])]).transform(clips)
    assert sorted(rows[0]) == pytest.approx([0, 0, 0, *first])
    assert not rows[1].any()


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (CAT("rbf"), "kernel"),
        (CAT("chi2", 0), "parameter"),
        (CAT("polynomial", 2.5), "whole"),
        (CAT(C=-1), "C is"),
        (MKL(split=120), "split"),
        (BagOfWords(norm="max"), "norm"),
        (BagOfWords(), "descriptors, dimensions"),
    ],
)
def test_bad_settings_are_named(estimator, named):
    with pytest.raises(SettingError, match=named):
        estimator.fit(BOTH, CLASSES)
