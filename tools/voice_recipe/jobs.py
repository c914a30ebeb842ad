"""The two networks' jobs, which run side by side."""

import argparse

import numpy as np
import safetensors.numpy
import torch

from avedge.files import write_atomically
from avedge.learn.encoders import whisper
from voice_recipe import graphs, material, teacher
from voice_recipe.conditions import Conditions
from voice_recipe.curriculum import Curriculum
from voice_recipe.head import Schedule, train_head
from voice_recipe.listener import silence_summary
from voice_recipe.stages import Stages
from voice_recipe.train_student import train_student

_CONDITIONS = 3_000


def make_builtin(options: argparse.Namespace) -> None:
    checkpoint = options.work / f"student-{options.steps}.pt"
    trained = train_student(curriculum_of(options)[0], options.steps, options.start, checkpoint)
    write_atomically(options.package / "features/voice/builtin.onnx", graphs.window_graph(*trained))
    write_atomically(options.package / "features/voice/stream.onnx", graphs.stream_graph(*trained))


def make_head(options: argparse.Namespace) -> None:
    (curriculum, taught), stages = curriculum_of(options), Stages(options.work)
    primers = [piece.sound for piece in taught.pieces if len(piece.speech) == 28][::100]
    silence = stages.kept("silence", lambda: silence_summary(whisper.download(), primers))
    schedule = Schedule(options.head_batches, options.head_steps, options.adapter_steps)
    weights = silence | train_head(curriculum, silence, schedule, stages)
    content = safetensors.numpy.save({name: np.ascontiguousarray(each, np.float16) for name, each in weights.items()})
    write_atomically(options.package / "learn/encoders/whisper_head.safetensors", content)


def curriculum_of(options: argparse.Namespace) -> tuple[Curriculum, material.Material]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    stages = Stages(options.work)
    taught = material.for_training(options.data, stages)
    conditions = stages.kept("conditions", lambda: Conditions.of(taught, _CONDITIONS, np.random.default_rng(0)))
    return Curriculum(taught, teacher.targets(taught.pieces, stages), conditions), taught
