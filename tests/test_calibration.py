"""The model of the log-likelihood ratio, and what a user's takes and the bundled talk do to it."""

from dataclasses import replace

import numpy as np
import pytest

import avedge
from acting import teach
from avedge.features.voice.encoder import observation_of
from avedge.learn import calibration, held_out
from avedge.learn.encoders import voice_graph
from avedge.learn.held_out import References
from avedge.learn.kernel_fit import fit_kernel
from avedge.model.calibration import Calibration, Line, Measures
from avedge.stream.voice import VoiceStream


@pytest.fixture(scope="module")
def classifier(demo_clips):
    return avedge.train(demo_clips, voice="builtin").classifiers["voice"]


def test_the_best_class_has_the_lowest_line_and_the_others_follow_by_their_rank():
    measures = Measures(np.array([[0.2, 0.9, 0.5]]), np.array([[0.4, 0.7, 0.6]]), np.array([0.1]))
    lines = Line({"score": 10, "consensus": 4, "noise": 2}, 8), Line({"closeness": 1, "ignored": -1}, 0.5, 20)
    model, verified = Calibration({"score": 2}, lines[:1], 3), np.array([[0.5, 0, 0, 0, 0]])
    assert model.llrs(measures, verified, np.array([0.5]))[0] == pytest.approx([-0.2, 4, 1.6])
    assert replace(model, lines=lines).llrs(measures, verified, np.ones(1))[0] == pytest.approx([-2.2, 2, -0.4])
    assert replace(model, lines=(replace(lines[0], raises=(9, 1, 0)),)).llrs(measures, verified, np.ones(1))[
        0
    ] == pytest.approx([-2.2, 2, -0.4])


@pytest.mark.parametrize("name", ["builtin", pytest.param("whisper-tiny", marks=pytest.mark.network)])
def test_each_shipped_encoder_has_a_calibration_and_talk_that_were_made_with_its_weights(name):
    own = VoiceStream(voice_graph(name)).recipe.calibration
    assert calibration.fitted(own) != calibration.fitted("someone's own")
    assert len(calibration.bundled_talk(own)) > 300 and not calibration.bundled_talk("someone's own")


def test_the_takes_move_the_threshold_and_not_the_slopes(classifier):
    shipped = calibration.fitted(VoiceStream(voice_graph("builtin")).recipe.calibration)
    assert classifier.calibration.lines[0].slopes == shipped.other_words.slopes
    alike, varied = (
        shipped.calibration(np.array([[0.9, 0.8, 0.2, 0.1, 0, 0], [0.6, 0.5, 0.2, 0.1, 0, 0]])).lines[0].raises
    )
    assert alike > varied


def test_a_held_out_take_shapes_nothing_that_it_is_tried_on():
    rng, recipe = np.random.default_rng(0), VoiceStream(voice_graph("mfcc")).recipe  # which whitens
    classes, folds, words = np.repeat([0, 1], 6), np.tile([0, 1, 2], 4), rng.normal(size=(2, 25, 32))
    takes = [observation_of((words[each] + rng.normal(size=(25, 32))).astype(np.float32), 1.0) for each in classes]

    def first_takes_measures(takes):
        values = fit_kernel(takes, classes, recipe, 0)[1]
        references = References(values, classes, folds, folds >= 0, folds < 0, np.arange(12), np.ones(12), folds < 0)
        trials = held_out.from_everything(references, takes, recipe, calibration.fitted("").calibration(), 0)
        (place,) = np.flatnonzero(trials.rows == 0)
        return [*trials.measures.score[place], *trials.measures.closeness[place], *trials.verified[place]]

    def with_other(row):
        return [*takes[:row], observation_of(rng.normal(size=(25, 32)).astype(np.float32), 1.0), *takes[row + 1 :]]

    # Row 3 is of the first take's fold, so whatever has not seen the one has not seen the other.
    assert first_takes_measures(with_other(3)) == first_takes_measures(takes) != first_takes_measures(with_other(4))


def test_talk_that_sounds_like_a_command_raises_its_threshold_alone(classifier):
    dtw = classifier.kernel.dtw
    talk = calibration.bundled_talk(VoiceStream(voice_graph("builtin")).recipe.calibration)
    rows = np.flatnonzero(classifier.svms.classes == 1)[:2]
    alike = [dtw.templates[row] for row in rows]
    once, _ = calibration.raised_by_talk(classifier, talk + alike[:1])  # which may be someone who gave the command
    twice, needed = calibration.raised_by_talk(classifier, talk + alike)
    by_one, by_two = (
        np.subtract(c.calibration.lines[0].raises, classifier.calibration.lines[0].raises) for c in (once, twice)
    )
    assert by_one[1] == 0 < by_two[1] <= needed[1] + 1e-9
    assert np.delete(by_two, 1).tolist() == np.delete(by_one, 1).tolist()


@pytest.mark.rig("espeak-ng")
def test_training_says_which_command_is_too_short_or_common_to_be_safe(tmp_path):
    clips = teach(tmp_path, {"uh": ("uh", None, 0), "open the door": ("open the door", None, 0)})
    (note,) = (note for note in avedge.train(clips, voice="builtin").advice if "to be safe" in note)
    assert note.startswith("'uh' is too")
