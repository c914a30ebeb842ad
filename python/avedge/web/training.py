"""Retraining while recognition goes on. The model file changes only for a model that is known to run."""

import json
import logging
import tempfile
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from avedge.errors import AvedgeError, ClipError, MissingExtraError, ModelFileError, SettingError
from avedge.extras import require
from avedge.files import digest, write_atomically
from avedge.live.engine import Engine
from avedge.live.sources.child import python_process
from avedge.live.sources.wire import DeviceError
from avedge.media.clips import OTHER, Clip
from avedge.media.medium import SOUND
from avedge.media.rule_file import change_phrases, keep_rules, read_rules, spelt_as
from avedge.model.file import load
from avedge.recognise.contract import Model
from avedge.rules import NO_RULE, RULES, UNRULED, Rulings, in_force, merged
from avedge.teach.folder import ClipFolder

log = logging.getLogger(__name__)

IDLE, RUNNING, DONE, FAILED = "idle", "running", "done", "failed"
_FIRST_STAGE = "Starting. The first time, a voice encoder of 150 MB is downloaded"
_OFFLINE = "to train here with no download, start avedge run again with --voice builtin"


@dataclass(frozen=True)
class Status:
    state: str = IDLE
    stage: str = ""
    done: int = 0
    total: int = 0
    problems: list[str] = field(default_factory=list)


class Trainer:
    def __init__(self, engine: Engine, folder: ClipFolder, model_path: Path) -> None:
        self.status = Status()
        self._engine, self._folder, self._path = engine, folder, model_path
        self._busy, self._cancelled = threading.Lock(), threading.Event()
        self._child, self._thread = ExitStack(), threading.Thread()

    @property
    def model(self) -> Model | None:
        return self._engine.model if self._engine.has_model else None

    @property
    def previous_path(self) -> Path:
        return self._path.resolve().with_suffix(f".previous{self._path.suffix}")

    def rules(self) -> dict[str, str]:
        """Those that the next training will have."""
        return in_force(self._rulings())

    def keep_rules(self) -> None:
        """Copies the model's rules and typed phrases to the folder, from which a laptop pulls them."""
        with suppress(ClipError):  # the page shows what is wrong with the folder
            self._copy_to_folder()

    def _copy_to_folder(self) -> None:
        keep_rules(self._folder.root, self._rulings())
        own = self.model.phrases if self.model else {}
        change_phrases(self._folder.root, lambda stored: spelt_as(own, stored) | stored)

    def choose_rule(self, command: str, rule: str | None) -> None:
        if rule not in (*RULES, None):
            raise SettingError(f"there is no such rule; give one of {', '.join(RULES)}")
        old = self._rulings().get(command, UNRULED)
        keep_rules(self._folder.root, {command: old.changed_to(rule or NO_RULE)})

    def _rulings(self) -> Rulings:
        own = model.rulings if (model := self.model) else {}
        names = {*own, *self._folder.commands()}
        return merged(spelt_as(read_rules(self._folder.root), names), spelt_as(own, names))

    def obstacle(self) -> str | None:
        """Why nothing can be trained here, whatever the clips."""
        if (model := self.model) and model.retraining_options() is None:
            return "The running model is of words, or of a paper's method, whose settings it does not hold."
        try:
            require("train")
        except MissingExtraError:
            return (
                'Training is not installed here. To add it, run pip install ".[train]" in the clone,'
                " or for a board, avedge deploy --setup --with-training HOST."
            )
        return None

    def losses(self, clips: list[Clip]) -> list[str]:
        """What the running model, which may come from elsewhere, would forget by learning only these takes.

        That is a command with most of its takes missing, and OTHER with any: each of those keeps something else out.
        """
        model, counts = self.model, Counter(clip.command for clip in clips)
        lost = [name for name, taught in (model.takes if model else {}).items() if 0 < taught >= 2 * counts[name]]
        if model and model.ignored_takes:
            here = {digest(clip.audio) for clip in clips if clip.command == OTHER and clip.audio}
            lost += [OTHER] * (not here.issuperset(model.ignored_takes))
        return lost

    def start(self) -> None:
        self._copy_to_folder()  # the running model's file may have been replaced
        self._claim()
        self._cancelled.clear()
        self.status = Status(RUNNING, "Starting" if self._has_encoder() else _FIRST_STAGE)
        self._thread = threading.Thread(target=self._train, name="training", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()
        self._child.close()
        if self._thread.is_alive():
            self._thread.join(0.5)

    def go_back(self) -> None:
        """To the model before. The two change places, so doing it again undoes it."""
        self._claim()
        try:
            self._install(self.previous_path)
            self.status = Status()
        finally:
            self._busy.release()

    def _has_encoder(self) -> bool:
        return bool(self._engine.settings.web.voice or (self.model and SOUND.name in self.model.inputs))

    def _claim(self) -> None:
        if not self._busy.acquire(blocking=False):
            raise SettingError("it is training already; wait for it, or cancel it")

    def _train(self) -> None:
        old, problems = self.model, ["training failed; see the daemon's log"]
        try:
            with tempfile.TemporaryDirectory(prefix="avedge-") as scratch:
                request = self._request(old, Path(scratch))
                problems = self._run_child(request)
                if not problems and self.model is not old:
                    problems = ["another model was loaded meanwhile, and it stays; train again to replace it"]
                if not (problems or self._cancelled.is_set()):
                    self._install(Path(request["output"]))
        except (AvedgeError, DeviceError, OSError) as error:
            problems = str(error).splitlines()
        finally:
            cancelled = self._cancelled.is_set() and self.model is old
            self.status = Status() if cancelled else Status(FAILED if problems else DONE, problems=problems)
            self._busy.release()

    def _request(self, old: Model | None, scratch: Path) -> dict[str, Any]:
        """The arguments of `train`, with what the running model was trained with."""
        options = (old.retraining_options() if old else None) or {}
        if encoder := self._engine.settings.web.voice:
            options[SOUND.name] = encoder
        for name, value in options.items():
            if isinstance(value, bytes):  # the model's own copy: nothing is downloaded, and a user's encoder is kept
                (copy := scratch / f"{name}.onnx").write_bytes(value)
                options[name] = str(copy)
        paths = {"clips": self._folder.root, "output": scratch / "new.avedge", "replaces": self._path}
        return options | {name: str(path) for name, path in paths.items()}

    def _run_child(self, request: dict[str, Any]) -> list[str]:
        with (
            self._child,
            self._child.enter_context(python_process(f"{__package__}.training_process", request)) as lines,
        ):
            for line in lines:
                if self._cancelled.is_set() or not line.endswith(b"\n"):
                    break
                if "problems" in (facts := json.loads(line)):
                    return [*facts["problems"], *[_OFFLINE] * any("cannot download" in p for p in facts["problems"])]
                self.status = replace(self.status, **facts)
        return ["training was ended from outside, perhaps for want of memory; train on a laptop"]

    def _install(self, source: Path) -> None:
        model, content = load(source), source.read_bytes()
        self._engine.check(model)
        try:
            old = self._path.read_bytes() if self._path.exists() else None
            if old and old != content:
                write_atomically(self.previous_path, old)
            write_atomically(self._path, content)
        except OSError as error:
            remedy = "free some space, or check its folder's permissions"
            raise ModelFileError(f"{self._path}: cannot be written ({error.strerror}); {remedy}") from None
        self._engine.switch(model)
        self.keep_rules()
        log.info("switched to a model from the page, for %s", ", ".join(model.names))
