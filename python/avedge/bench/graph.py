"""The exported ONNX graph beside the native path, on the same commands."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avedge.bench import scene
from avedge.bench.report import EXPORTED, NATIVE, spread
from avedge.errors import MissingExtraError, SettingError
from avedge.features.observation import Observation
from avedge.features.runtime import open_graph
from avedge.media.medium import Piece, medium_of
from avedge.model.commands import CommandModel
from avedge.model.file import MAX_MODEL_BYTES
from avedge.model.graph_inputs import Sources, inputs_for, source_of
from avedge.recognise.contract import Model
from avedge.stream.base import Segment


class Comparison:
    """Raises at once if `path` is no export of this model. `why_not` says why there is nothing to compare."""

    def __init__(self, model: Model, path: Path | None) -> None:
        self.why_not = ""
        if not isinstance(model, CommandModel):
            self.why_not = "the graph of a model of words stops short of a decision"
            if path:
                raise SettingError(f"{path}: cannot be compared, as {self.why_not}; leave out --onnx")
            return
        self._model = model
        try:
            self._session = _opened(path, model) if path else _built(model)
        except MissingExtraError:
            self.why_not = "run avedge export where the model was trained, and name that file with --onnx"

    def run(self, pieces: Iterable[Piece], given: list[scene.Given], seconds: float) -> dict[str, Any] | None:
        if self.why_not:
            return None
        model, session = self._model, self._session
        from_sound = any(end.name == "voice_samples" for end in session.get_inputs())
        trials = [(sources, inputs_for(session, sources)) for sources in _commands(model, pieces, given, from_sound)]
        times_s, agree, stop_s = defaultdict(list), True, time.perf_counter() + seconds
        for turn in itertools.count():
            # Each takes its turn at all the commands, or it would find the caches full of the other's tables.
            answers = []
            for sources, _ in trials:
                start_s = time.perf_counter()
                answers.append(_decide(model, sources))
                times_s[NATIVE].append(time.perf_counter() - start_s)
            for answer, (_, inputs) in zip(answers, trials, strict=True):
                start_s = time.perf_counter()
                (best,) = session.run(["best"], inputs)
                times_s[EXPORTED].append(time.perf_counter() - start_s)
                agree &= answer == [*model.names, None][best]
            if not turn:
                times_s.clear()  # it was the warm-up
            elif time.perf_counter() > stop_s:
                break
        timings = {name: spread(each) for name, each in times_s.items()}
        ratio = timings[EXPORTED]["median_ms"] / timings[NATIVE]["median_ms"]
        return {"from": "sound" if from_sound else "descriptors", "ratio": ratio, "agree": agree, "timings": timings}


def _built(model: CommandModel) -> Any:
    from avedge.learn.export.commands import command_graph

    return open_graph(command_graph(model, with_encoder=False))


def _opened(path: Path, model: CommandModel) -> Any:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError
        session = open_graph(path.read_bytes())
        facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    except Exception:  # onnxruntime's errors share no narrower base
        raise SettingError(f"{path}: cannot be read as a graph; name a file that avedge export wrote") from None
    stored = {name: each for name, each in facts.get("thresholds", {}).items() if name != "joint"}
    own = json.loads(json.dumps({name: asdict(each.calibration) for name, each in model.classifiers.items()}))
    if facts.get("commands") != [*model.names] or stored != own:
        raise SettingError(f"{path}: is the graph of another model, or from another avedge; export this one")
    return session


def _decide(model: CommandModel, sources: Sources) -> str | None:
    seen = {
        s: each if isinstance(each, Observation) else model.streams[s].embed(Segment(each, 0, 0))
        for s, each in sources.items()
    }
    return model.commands.decide({s: model.classifiers[s].score(each) for s, each in seen.items() if each}).answer.best


def _commands(
    model: CommandModel, pieces: Iterable[Piece], given: list[scene.Given], from_sound: bool
) -> list[Sources]:
    """The commands that have all the model's streams."""
    segmenters = model.decider().segmenters
    updates = (
        (s, update)
        for p in pieces
        for s, own in segmenters.items()
        if own.medium is medium_of(p)
        for update in own.push(p)
    )
    found = [(name, segment) for name, update in updates for segment in update.segments if segment.final]
    commands = [
        {
            name: source
            for name, each in found
            if each.start_s < end_s
            and start_s < each.end_s
            and (source := source_of(model.streams[name], each) if from_sound else model.streams[name].observe(each))
        }
        for start_s, end_s in given
    ]
    return [sources for sources in commands if len(sources) == len(model.streams)]
