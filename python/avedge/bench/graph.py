"""The exported ONNX graph beside the native path, on the same commands."""

import gzip
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from avedge.bench import scene
from avedge.bench.report import EXPORTED, NATIVE, spread
from avedge.errors import MissingExtraError, SettingError
from avedge.features.runtime import open_graph
from avedge.features.voice.utterances import Utterance
from avedge.media.decode import Picture, Sound
from avedge.model.commands import CommandModel, Source
from avedge.model.file import MAX_MODEL_BYTES
from avedge.model.graph_inputs import Sources, inputs_for
from avedge.model.kinds import Model
from avedge.stream.movements import Movement
from avedge.stream.senses import Hearing, Sight


class Comparison:
    """Raises at once if `path` is no export of this model. `why_not` says why there is nothing to compare."""

    def __init__(self, model: Model, path: Path | None, *, bundled: bool) -> None:
        self.why_not = ""
        if not isinstance(model, CommandModel):
            self.why_not = "the graph of a model of words stops short of a decision"
            if path:
                raise SettingError(f"{path}: cannot be compared, as {self.why_not}; leave out --onnx")
            return
        self._model = model
        if path:
            self._session = _opened(path, model)
        elif bundled:
            self._session = open_graph(gzip.decompress(scene.SCORING_GRAPH.read_bytes()))
        else:
            try:
                from avedge.learn.export.commands import command_graph
            except MissingExtraError:
                self.why_not = "run avedge export where the model was trained, and name that file with --onnx"
            else:
                self._session = open_graph(command_graph(model, with_encoder=False))

    def run(self, pieces: Iterable[Sound | Picture], given: list[scene.Given], seconds: float) -> dict[str, Any] | None:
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


def _opened(path: Path, model: CommandModel) -> Any:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError
        session = open_graph(path.read_bytes())
        facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    except Exception:  # onnxruntime's errors share no narrower base
        raise SettingError(f"{path}: cannot be read as a graph; name a file that avedge export wrote") from None
    bars = {stream: limits["bar"] for stream, limits in facts.get("thresholds", {}).items() if stream != "joint"}
    if facts.get("commands") != [*model.names] or bars != {name: s.acceptance.bar for name, s in model.streams.items()}:
        raise SettingError(f"{path}: is the graph of another model; export this one")
    return session


def _decide(model: CommandModel, sources: Sources) -> str | None:
    seen = {name: model.encoder.observe(s) if isinstance(s, Utterance) else s for name, s in sources.items()}
    return model.commands.decide({name: model.streams[name].opinion(each) for name, each in seen.items()}).best


def _commands(
    model: CommandModel, pieces: Iterable[Sound | Picture], given: list[scene.Given], from_sound: bool
) -> list[Sources]:
    """The commands that have all the model's streams."""
    hearing, sight = Hearing(), Sight()
    notices = (hearing.push(*p) if isinstance(p, Sound) else sight.push(*p) for p in pieces)
    found = [c.source for some in notices for notice in some for c in notice.candidates if c.source.final]
    commands = []
    for start_s, end_s in given:
        sources: Sources = {}
        for each in (each for each in found if each.start_s < end_s and start_s < each.end_s):
            source: Source = each.motions if isinstance(each, Movement) else each
            stream = "gesture" if isinstance(each, Movement) else "voice"
            if kept := source if from_sound and isinstance(source, Utterance) else model.observe(stream, source):
                sources[stream] = kept
        commands += [sources] if len(sources) == len(model.streams) else []
    return commands
