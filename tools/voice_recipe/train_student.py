"""Trains the built-in encoder."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.random import Generator
from scipy import fft

from avedge.arrays import Floats
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.features.voice.vad import mel_bank
from avedge.media.sound import SAMPLE_RATE
from voice_recipe.conditions import one_of
from voice_recipe.curriculum import SCENE_STEPS, Curriculum
from voice_recipe.losses import Truth, encoder_losses, joined, mark_loss
from voice_recipe.optimiser import descend
from voice_recipe.scenes import Scene
from voice_recipe.student import DELAY_STEPS, EARLY_DELAY_STEPS, LATE_DELAY_STEPS, Student, inputs
from voice_recipe.teacher import DIMENSIONS

CONTEXT_STEPS, LOOKAHEAD_STEPS = 15, 10  # of a window
PEAK_RATE = 1.3e-3
_STREAMS, _WINDOW_SCENES = 17, 9
_REUSE_GAP = 15
_STREAM_ROWS = _STREAMS * SCENE_STEPS
_ROWS = _STREAM_ROWS + 1_120


class Batch(NamedTuple):
    rows: torch.Tensor
    truth: Truth
    known_late: torch.Tensor


def train_student(curriculum: Curriculum, steps: int, start: Path | None, checkpoint: Path) -> tuple[Student, Floats]:
    """The network, and the projection that its frames are given in."""
    throats = [_throat(np.random.default_rng(seed)) for seed in range(500)]
    student = Student()

    @lru_cache(2 * _REUSE_GAP + 4)
    def scenes(seed: int) -> list[Scene]:
        return curriculum.scenes(_STREAMS + _WINDOW_SCENES, np.random.default_rng(seed))

    def batch(step: int) -> Batch:
        """Scenes cost a third of a step to make, so each is heard a second time later, cut and warped anew."""
        again = step % 2 == 1
        seed = _REUSE_GAP + step // 2 - _REUSE_GAP * again
        return _batch(scenes(seed)[:: -1 if again else 1], throats, np.random.default_rng(step))

    if start:
        _start_from(student, start, [*map(batch, range(20))])
    compiled = torch.compile(student, dynamic=False)
    places = torch.arange(_STREAM_ROWS) % SCENE_STEPS

    def losses(step: int) -> list[torch.Tensor]:
        rows, truth, known_late = batch(step)
        frames, logits, marks = compiled(rows, truth.scenes, _STREAM_ROWS)
        parts, speech = encoder_losses(frames, logits, truth), truth.speech[:_STREAM_ROWS]
        for column, (delay, known) in enumerate([(EARLY_DELAY_STEPS, truth.known), (LATE_DELAY_STEPS, known_late)]):
            shift = delay - DELAY_STEPS
            inside = (places + shift >= 0) & (places + shift < SCENE_STEPS - DELAY_STEPS - 1)
            parts.append(mark_loss(marks[:, column].roll(-shift), speech, known[:_STREAM_ROWS] & inside))
        return parts

    descend(student, losses, steps, PEAK_RATE, checkpoint)
    batches = [*map(batch, range(30))]
    with torch.no_grad():
        frames = [student(rows, truth.scenes, _STREAM_ROWS)[0][truth.speech] for rows, truth, _ in batches]
    return student, evened_out(torch.cat(frames).numpy())


def evened_out(frames: Floats) -> Floats:
    """A projection that restores the variance which a student lacks, and gives clear speech a norm of about 1."""
    variances, directions = np.linalg.eigh(frames.T @ frames)
    matrix = directions / variances**0.3
    return np.asarray(matrix / np.quantile(np.linalg.norm(frames @ matrix, axis=1), 0.7), np.float32)


def _batch(scenes: list[Scene], throats: list[Floats], rng: Generator) -> Batch:
    streams = scenes[:_STREAMS]
    windows = [each for scene in scenes[_STREAMS:] for each in scene.windows(CONTEXT_STEPS, LOOKAHEAD_STEPS, rng)]
    rows = [inputs(each.sound, one_of(throats, rng), streaming=True) for each in streams]
    rows += [inputs(each.sound, one_of(throats, rng), streaming=False) for each in windows]
    truth = Truth.of(streams + windows, [each.known(DELAY_STEPS) for each in streams + windows], _ROWS)
    return Batch(joined(rows, _ROWS), truth, joined([each.known(LATE_DELAY_STEPS) for each in streams], _STREAM_ROWS))


def _throat(rng: Generator) -> Floats:
    """A mel bank for vocal tract length perturbation, which moves each formant a little by itself."""
    bins_hz, knots_hz = fft.rfftfreq(STEP_SAMPLES, 1 / SAMPLE_RATE), np.array([150, 500, 1_500, 3_000, 8_000])
    heard_hz = bins_hz * np.exp(np.interp(bins_hz, knots_hz, rng.normal(0, 1, 5) * [0.1, 0.04, 0.03, 0.03, 0.02]))
    return np.stack([np.interp(heard_hz, bins_hz, band, right=0) for band in mel_bank(STEP_SAMPLES).T], 1).astype(
        np.float32
    )


@torch.no_grad()
def _start_from(student: Student, path: Path, batches: list[Batch]) -> None:
    """Takes the weights of an earlier window graph. Its last layer is fitted anew, as the teacher's axes differ."""
    graph = onnx.load(path).graph
    constants = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    early, middle = (
        [layer for b in blocks for layer in (b.inner, b.outer)] for blocks in (student.early, student.middle)
    )
    products = [index for index, node in enumerate(graph.node) if node.op_type == "MatMulInteger"]
    for layer, index in zip([student.first, *early, student.down, *middle, student.up], products, strict=False):
        matrix, steps, bias = [constants[n] for node in graph.node[index:] for n in node.input if n in constants][:3]
        matrix = (matrix * steps).T
        if layer is student.first:  # the graph has the inputs' scaling in it
            matrix, bias = 4 * matrix, bias - 4 * matrix.sum(1)
        layer.weight.zero_()[:, : matrix.shape[1]] = matrix
        layer.bias.copy_(bias)
    hidden, goals = [], []
    with student.last.register_forward_pre_hook(lambda _, given: hidden.append(given[0][_STREAM_ROWS:])):
        for rows, truth, _ in batches:
            student(rows, truth.scenes, _STREAM_ROWS)
            speech = truth.speech[:, None]
            goals.append(
                torch.cat([truth.wanted.float() * speech * DIMENSIONS**0.5, 8.0 * speech - 4], 1)[_STREAM_ROWS:]
            )
    features = torch.nn.functional.pad(torch.cat(hidden), (0, 1), value=1)
    fitted = torch.linalg.solve(
        features.T @ features + 10 * torch.eye(features.shape[1]), features.T @ torch.cat(goals)
    )
    student.last.weight.copy_(fitted[:-1].T)
    student.last.bias.copy_(fitted[-1])
