"""Finding movements, in scripted runs of activity."""

import weakref

import numpy as np
import pytest

from avedge.features.gesture import Motion, MotionTracker, observe
from avedge.stream.movements import Movement, MovementFinder, Pauses
from synthetic.figure import Look
from synthetic.gestures import Gesture
from synthetic.scene import film

STILL, FIDGET, GESTURE = 0.0, 0.003, 0.06
STEP_S = 1 / 15


def step(time_s: float, activity: float, elapsed_s: float = STEP_S) -> Motion:
    blank = np.zeros((2, 2), np.uint8)
    return Motion(time_s, elapsed_s, blank, blank, np.eye(3, dtype=np.float32), activity, 0.5, 0.0, 0.0)


def script(*parts: tuple[float, float]) -> list[Motion]:
    """From (seconds, activity) pairs."""
    levels = [activity for length_s, activity in parts for _ in range(round(length_s / STEP_S))]
    return [step((index + 1) * STEP_S, activity) for index, activity in enumerate(levels)]


def found(motions: list[Motion]) -> list[tuple[float, Movement]]:
    finder = MovementFinder()
    return [(motion.time_s, movement) for motion in motions for movement in finder.push(motion)]


def spans(*parts: tuple[float, float]) -> list[tuple[float, float, bool]]:
    return [(round(m.start_s, 1), round(m.end_s, 1), m.final) for _, m in found(script(*parts))]


def test_a_movement_is_offered_at_once_and_made_final_later() -> None:
    (offered_s, offered), (closed_s, closed) = found(script((1, STILL), (2, GESTURE), (3, STILL)))
    assert (offered.final, closed.final) == (False, True)
    assert (offered.start_s, offered.end_s) == (closed.start_s, closed.end_s) == pytest.approx((1, 3))
    assert (offered_s, closed_s) == pytest.approx((3 + Pauses.pause_s, 3 + Pauses.hold_s), abs=1.01 * STEP_S)


def test_a_hold_does_not_split_a_gesture() -> None:
    parts = (1, STILL), (1, GESTURE), (1, STILL), (1, GESTURE), (2, STILL)
    assert spans(*parts) == [(1, 2, False), (1, 4, False), (1, 4, True)]


def test_gestures_two_seconds_apart_are_two() -> None:
    parts = (1, STILL), (1, GESTURE), (2, STILL), (4, GESTURE), (2, STILL)
    assert [span for span in spans(*parts) if span[2]] == [(1, 2, True), (4, 8, True)]


def test_one_changed_step_is_no_movement() -> None:
    assert not spans((1, STILL), (STEP_S, 0.9), (3, STILL))


def test_a_lamp_does_not_make_the_gesture_after_it_look_small() -> None:
    assert spans((1, STILL), (STEP_S, 0.9), (2 * STEP_S, STILL), (1.8, GESTURE), (2, STILL))[-1][1:] == (3, True)


def test_a_gesture_stands_out_of_endless_fidgeting() -> None:
    assert spans((20, FIDGET), (2, GESTURE), (2, FIDGET)) == [(20.1, 22, False), (20.1, 22, True)]


def test_movement_that_never_pauses_is_dropped_and_not_kept() -> None:
    finder, held = MovementFinder(), []
    for index in range(1500):
        motion = step(index * STEP_S, GESTURE)
        held.append(weakref.ref(motion))
        assert not finder.push(motion)
    assert sum(reference() is not None for reference in held) * STEP_S < Pauses.longest_s
    assert finder.active_since_s is None
    assert not finder.flush()


def test_a_gesture_soon_after_walking_about_is_found() -> None:
    assert spans((10, GESTURE), (0.6, STILL), (1.4, GESTURE), (2, STILL))[-1] == (10.6, 12, True)


def test_it_is_active_only_while_moving() -> None:
    finder, since_s = MovementFinder(), []
    for motion in script((1, STILL), (1, GESTURE), (1, STILL), (1, GESTURE)):
        finder.push(motion)
        since_s.append(finder.active_since_s)
    assert since_s[10::15] == [None, pytest.approx(1), None, pytest.approx(1)]


@pytest.mark.parametrize("broken", [False, True], ids=["flush", "break in the video"])
def test_the_end_of_the_video_ends_a_movement(broken: bool) -> None:
    finder = MovementFinder()
    for motion in script((1, STILL), (1, GESTURE)):
        finder.push(motion)
    [movement] = finder.push(step(-50, STILL, elapsed_s=0)) if broken else finder.flush()
    assert movement.final
    assert movement.end_s == pytest.approx(2)
    assert not finder.flush()


def test_a_movement_from_a_stream_is_described_as_its_clip_is() -> None:
    tracker, images = MotionTracker(), film(Look(), [Gesture("raise hand", 1, 2)], 4.5, np.random.default_rng(0))
    motions = [motion for index, image in enumerate(images) for motion in tracker.push(image, index * STEP_S)]
    streamed, whole = observe(found(motions)[-1][1].motions), observe(motions)
    assert streamed and whole
    assert np.array_equal(streamed.embeddings, whole.embeddings)
