"""The gesture front end, on drawn figures: what must not change a description, and what is no gesture."""

from collections.abc import Callable, Iterable
from functools import cache

import cv2
import numpy as np
import pytest
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Floats, Image
from avedge.features.gesture import AS_IS, Motion, MotionTracker, Variant, observe
from avedge.features.gesture.describe import CODEWORDS
from avedge.features.observation import Observation
from synthetic.figure import Look
from synthetic.gestures import GESTURES, Gesture
from synthetic.scene import film

Effect = Callable[[Image, float], NDArray[np.number]]
TEACHER = Look()
STRANGER = Look(shirt=(40, 70, 150), skin=(150, 110, 80), seed=3)


@cache
def frames(name: str | None, look: Look = STRANGER, rate: int = 15, length_s: float = 1.5) -> list[Image]:
    gestures = [Gesture(name, 0.5, length_s)] if name else []
    coloured = film(look, gestures, length_s + 1, np.random.default_rng(look.seed), frame_rate=rate)
    return [np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8) for image in coloured]


def track(images: Iterable[Image], rate: float = 15, effect: Effect = lambda image, _: image) -> list[Motion]:
    tracker = MotionTracker()
    altered = (np.clip(effect(image, n / rate), 0, 255).astype(np.uint8) for n, image in enumerate(images))
    return [motion for n, image in enumerate(altered) for motion in tracker.push(image, n / rate)]


def seen(motions: list[Motion], variant: Variant = AS_IS) -> Observation:
    observation = observe(motions, variant)
    assert observation is not None
    return observation


@cache
def taught() -> list[Observation]:
    return [seen(track(frames(name, TEACHER))) for name in GESTURES]


def nearest(observation: Observation) -> str:
    """The taught gesture with the nearest codeword histograms."""
    distances = np.zeros(len(GESTURES))
    for name in CODEWORDS:
        codebook = np.concatenate([each.bags[name].descriptors[::25] for each in taught()])
        counts = np.array(
            [
                [
                    np.bincount(kernels.nearest_codeword(bag.descriptors, codebook), v, len(codebook))
                    for v in bag.votes.T
                ]
                for bag in (each.bags[name] for each in (observation, *taught()))
            ]
        ).reshape(1 + len(GESTURES), -1)
        shares = counts / counts.sum(axis=1, keepdims=True)
        distances += kernels.chi2_distance(shares[:1], shares[1:])[0]
    return GESTURES[distances.argmin()]


def likeness(one: Observation, other: Observation) -> float:
    return float(np.mean(np.sum(one.embeddings * other.embeddings, axis=1)))


def sway(image: Image, time_s: float) -> Image:
    move = cv2.getRotationMatrix2D((80, 60), np.sin(3 * time_s), 1.15)
    move[:, 2] += 4 * np.sin(5 * time_s), 2 * np.cos(7 * time_s)
    return np.asarray(cv2.warpAffine(image, move, (160, 120)), np.uint8)


def noise(image: Image, time_s: float, deviation: float = 6) -> Floats:
    return image + deviation * np.random.default_rng(round(1000 * time_s)).standard_normal(image.shape, np.float32)


def with_fan(image: Image, time_s: float) -> Image:
    tip = np.array([148, 10]) + 7 * np.array([np.cos(11 * time_s), np.sin(11 * time_s)])
    return np.asarray(cv2.line(image.copy(), (148, 10), tip.astype(int).tolist(), (20,), 2), np.uint8)


NUISANCES: dict[str, Effect] = {
    "sway": sway,
    "noise": noise,
    "lamp": lambda image, time_s: image * (np.linspace(0.7, 1.1, 160) if time_s > 1.2 else 0.5),
    "exposure drift": lambda image, time_s: image * (0.4 + 0.25 * time_s),
    "flicker": lambda image, time_s: image * (0.8 + 0.12 * np.sin(np.arange(120)[:, None] / 10 + 32 * time_s)),
}


@pytest.mark.parametrize("name", GESTURES)
@pytest.mark.parametrize("look", [STRANGER, Look(size=0.65, right_m=0.3, down_m=0.1, seed=5)], ids=["near", "far"])
def test_a_strangers_gesture_is_nearest_to_the_taught_one(name: str, look: Look) -> None:
    assert nearest(seen(track(frames(name, look)))) == name


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_nuisance_is_no_gesture_and_hides_none(nuisance: str) -> None:
    assert observe(track(frames(None), effect=NUISANCES[nuisance])) is None
    for name in ("wave", "swipe left", "swipe right"):
        assert nearest(seen(track(frames(name), effect=NUISANCES[nuisance]))) == name


@pytest.mark.parametrize("rate", [10, 25, 30, 120])
def test_the_frame_rate_hardly_matters(rate: int) -> None:
    motions = track(frames("wave", rate=rate), rate)
    assert len(motions) == pytest.approx(2.5 * min(rate, 15), abs=1)
    assert likeness(seen(motions), seen(track(frames("wave")))) > 0.8


def test_jittery_timestamps_lose_no_step() -> None:
    tracker, jitter_s = MotionTracker(), np.random.default_rng(0).uniform(-0.005, 0.005, 38)
    assert all(tracker.push(image, n / 15 + jitter_s[n]) for n, image in enumerate(frames("wave")))


@pytest.mark.parametrize(
    "reshape",
    [
        lambda image, _: cv2.cvtColor(cv2.resize(image, (1280, 960)), cv2.COLOR_GRAY2BGR),
        lambda image, _: np.pad(image, ((0, 0), (130, 0)), "edge"),
        lambda image, _: np.pad(image, ((120, 0), (0, 0)), "edge"),
    ],
    ids=["large and coloured", "wide", "tall"],
)
def test_the_frames_shape_hardly_matters(reshape: Effect) -> None:
    assert likeness(seen(track(frames("wave"), effect=reshape)), seen(track(frames("wave")))) > 0.8


def test_a_four_second_gesture_is_whole() -> None:
    observation = seen(track(frames("wave", length_s=4)))
    assert observation.end_s - observation.start_s > 3
    assert nearest(observation) == "wave"


def test_the_mirrored_variant_stands_for_the_other_hand() -> None:
    motions, flipped = track(frames("beckon")), track(frames("beckon"), effect=lambda image, _: image[:, ::-1])
    assert likeness(seen(motions, Variant(mirrored=True)), seen(flipped)) > 0.95
    assert likeness(seen(motions), seen(flipped)) < 0.7


def test_still_ends_change_nothing() -> None:
    motions = track(frames("wave"))
    whole, tight = seen(motions), seen(motions[5:-3])
    assert (whole.start_s, whole.end_s) == (tight.start_s, tight.end_s)
    assert (whole.start_s, whole.end_s) == pytest.approx((0.5, 2.0), abs=0.2)
    assert all(np.array_equal(whole.bags[name].descriptors, tight.bags[name].descriptors) for name in CODEWORDS)


def test_the_condition_falls_with_darkness_noise_and_shake() -> None:
    def condition(effect: Effect) -> float:
        return seen(track(frames("wave"), effect=effect)).quality

    assert condition(lambda image, _: image) == 1
    assert 0 < condition(lambda image, _: image * 0.06) < 0.5
    assert 0 < condition(noise) < 0.8
    assert 0 < condition(sway) < 0.95
    assert observe(track(frames("wave"), effect=lambda image, _: image * 0.012)) is None


def test_a_hand_that_is_the_only_texture_is_not_taken_for_the_camera() -> None:
    hand = np.random.default_rng(0).integers(0, 255, (8, 8), np.uint8).repeat(6, axis=0).repeat(6, axis=1)
    wall = np.linspace(120, 160, 160) + np.random.default_rng(1).normal(0, 1, (120, 160))
    images = [wall.astype(np.uint8) for _ in range(20)]
    for n, image in enumerate(images):
        image[10 + 3 * n : 58 + 3 * n, 50:98] = hand
    assert all(motion.moving and not motion.shake for motion in track(images)[1:])


def test_a_fan_is_forgotten_and_a_gesture_beside_it_seen() -> None:
    motions = track([frames("wave")[0]] * 300 + frames("wave"), effect=with_fan)
    assert motions[10].moving
    assert not any(motion.moving for motion in motions[250:300])
    assert nearest(seen(motions[290:])) == "wave"


def test_a_small_movement_far_off_does_not_stretch_the_window() -> None:
    assert likeness(seen(track(frames("wave"), effect=with_fan)), seen(track(frames("wave")))) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (700, 2, 3), (48, 64, 1), (48, 64, 4)])
def test_any_frames_give_finite_numbers(shape: tuple[int, ...]) -> None:
    rng = np.random.default_rng(0)
    flashes = [np.full(shape, level, np.uint8) for level in (0, 0, 255, 255, 0)]
    motions = track(flashes + [rng.integers(0, 256, shape, np.uint8) for _ in range(12)])
    assert np.isfinite([(motion.activity, motion.noise, motion.shake) for motion in motions]).all()
    assert observe(motions[:5]) is None
    if observation := observe(motions):
        assert all(np.isfinite(bag.descriptors).all() for bag in observation.bags.values())


@pytest.mark.parametrize(("jump_s", "rows"), [(1000, 120), (-1000, 120), (0, 60)])
def test_frames_are_not_compared_across_a_break(jump_s: float, rows: int) -> None:
    tracker = MotionTracker()
    before = [tracker.push(image[:rows], n / 15 + jump_s)[0] for n, image in enumerate(frames(None, TEACHER))]
    after = [tracker.push(image, (len(before) + n) / 15)[0] for n, image in enumerate(frames("wave"))]
    assert not after[0].moving
    assert likeness(seen(before + after), seen(track(frames("wave")))) > 0.99


def test_a_very_long_clip_is_described_only_in_part() -> None:
    observation = seen(track(frames("wave") * 12))
    assert 8 < observation.end_s - observation.start_s <= 12
