"""A drawn face that says made-up words: each is two pairs of tones, with a mouth shape for each."""

import csv
import itertools
from fractions import Fraction

import av
import cv2
import numpy as np

RATE, FRAMES_PER_S = 16_000, 25
SOUNDS = {  # two tones in Hz, and the mouth's half width and half height
    "a": (700, 1200, 17, 10),
    "e": (500, 1900, 21, 5),
    "i": (300, 2600, 23, 2),
    "o": (450, 850, 11, 9),
    "u": (250, 650, 8, 4),
    "x": (1500, 3400, 15, 13),
}
WORDS = {"go": "oa", "stop": "ie", "one": "ua", "two": "eo", "three": "ai", "untaught": "xx"}
NUMBERS = ["one", "two", "three"]
TAUGHT = [" ".join(words) for words in itertools.product(["go", "stop"], NUMBERS, NUMBERS)]


def face(mouth=(15, 1), shift=(0, 0)):
    image = np.full((160, 200), 90, np.uint8)
    x, y = 100 + shift[0], 78 + shift[1]
    cv2.ellipse(image, (x, y), (46, 62), 0, 0, 360, 190, -1)
    for side in (-1, 1):
        cv2.ellipse(image, (x + 20 * side, y - 12), (13, 8), 0, 0, 360, 130, -1)
        cv2.ellipse(image, (x + 20 * side, y - 11), (7, 4), 0, 0, 360, 40, -1)
        cv2.line(image, (x + 10 * side, y - 23), (x + 32 * side, y - 23), 80, 3)
    cv2.line(image, (x, y - 15), (x, y + 8), 220, 5)
    cv2.ellipse(image, (x, y + 15), (10, 3), 0, 0, 360, 110, -1)
    cv2.ellipse(image, (x, y + 33), mouth, 0, 0, 360, 60, -1)
    return cv2.GaussianBlur(image, (0, 0), 2)


def vowel(times, formants_hz, pitch_hz):
    """With a falling pitch and a swell, so that the VAD takes it for speech."""
    harmonics = np.arange(1, 30)[:, None]
    gains = (1 / (1 + ((harmonics * pitch_hz - formants_hz) / 90) ** 2)).sum(axis=1)
    waves = np.sin(2 * np.pi * harmonics * pitch_hz * (times - 0.3 * times**2))
    return 0.06 * (gains @ waves) * np.sin(np.pi * times / times[-1]).clip(0) ** 0.4


def say(text, seed=0):
    """The sound and the frames."""
    rng = np.random.default_rng(seed)
    sound, shapes = [], []
    for letter in f" {''.join(WORDS[word] for word in text.split())} ":
        frames = int(rng.integers(7, 10) if letter == " " else rng.integers(3, 5))
        times = np.arange(frames * RATE // FRAMES_PER_S) / RATE
        low, high, *mouth = SOUNDS.get(letter, (0, 0, 15, 1))
        sound.append(vowel(times, rng.normal(1, 0.02, 2) * [low, high], rng.normal(130, 4)) * (letter != " "))
        shapes += [tuple(mouth)] * frames
    samples, shift = np.concatenate(sound), tuple(rng.integers(-5, 6, 2).tolist())
    return (samples + rng.normal(0, 1e-3, len(samples))).astype(np.float32), [face(each, shift) for each in shapes]


def write_clip(path, sound, frames=()):
    with av.open(str(path), "w") as file:
        audio = file.add_stream("pcm_f32le", RATE)
        audio.codec_context.layout = "mono"
        if len(frames):
            video = file.add_stream("ffv1", FRAMES_PER_S)
            video.codec_context.width, video.codec_context.height, video.codec_context.pix_fmt = 200, 160, "gray"
            for index, image in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(image, "gray")
                frame.pts, frame.time_base = index, Fraction(1, FRAMES_PER_S)
                file.mux(video.encode(frame))
            file.mux(video.encode())
        block = av.AudioFrame.from_ndarray(np.asarray(sound, np.float32)[None], "flt", "mono")
        block.sample_rate, block.pts = RATE, 0
        file.mux(audio.encode(block) + audio.encode())
    return path


def write_list(path, rows, header=("path", "words", "person")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
