"""What a microphone and a camera record of a synthetic person, and the file that holds it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from avedge.arrays import Floats, Image
from avedge.media.sound import SAMPLE_RATE
from synthetic.figure import Figure, Look
from synthetic.gestures import Gesture, Movement

FRAME_RATE = 15


def soundtrack(phrases: list[tuple[float, Floats]], duration_s: float, rng: np.random.Generator) -> Floats:
    """Each (start_s, samples) at its own loudness, over a faint hiss."""
    track = rng.normal(0, 0.001, round(duration_s * SAMPLE_RATE)).astype(np.float32)
    for start_s, samples in phrases:
        place = track[round(start_s * SAMPLE_RATE) :][: len(samples)]
        place += rng.uniform(0.6, 1.1) * samples[: len(place)]
    return track


def film(
    look: Look,
    gestures: list[Gesture],
    duration_s: float,
    rng: np.random.Generator,
    *,
    sound: Floats | None = None,
    frame_rate: int = FRAME_RATE,
    size_px: tuple[int, int] = (160, 120),
) -> Iterator[Image]:
    """RGB frames with sensor noise. The person sways a little, and their mouth follows `sound`."""
    figure, movement = Figure(look, size_px), Movement(gestures, rng, left_handed=look.left_handed)
    phase = rng.uniform(0, 2 * np.pi)
    for index in range(round(duration_s * frame_rate)):
        time_s = index / frame_rate
        peak = 0 if sound is None else float(np.abs(sound[round(time_s * SAMPLE_RATE) :][:800]).max(initial=0))
        picture = figure.draw(movement.at(time_s), mouth=min(1, 3 * peak), sway_m=0.003 * np.sin(phase + 1.3 * time_s))
        yield np.clip(picture + rng.normal(0, 1.5, picture.shape), 0, 255).astype(np.uint8)


def write_mp4(path: Path, sound: Floats | None, frames: Iterable[Image] = (), frame_rate: int = FRAME_RATE) -> None:
    """H.264 and Opus, or either alone, at low bit rates."""
    pictures = [av.VideoFrame.from_ndarray(image, "rgb24") for image in frames]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options={"fflags": "+bitexact"}) as file:
        packets: list[av.Packet[Any]] = []
        if pictures:
            video = file.add_stream("h264", frame_rate, {"crf": "25", "preset": "slow", "threads": "1"})
            video.codec_context.width, video.codec_context.height = pictures[0].width, pictures[0].height
            packets += [packet for picture in (*pictures, None) for packet in video.encode(picture)]
        if sound is not None:
            audio = file.add_stream("libopus", SAMPLE_RATE, {"b": "17k"})
            audio.codec_context.layout = "mono"
            samples = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
            samples.sample_rate, samples.pts = SAMPLE_RATE, 0
            packets += audio.encode(samples) + audio.encode(None)
        file.mux(packets)
