"""What the page can do, free of HTTP. Calls that touch the disk may come from any thread."""

import base64
import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avedge.errors import AvedgeError, ClipError, SettingError
from avedge.limits import MAX_COMMANDS
from avedge.live.engine import Engine
from avedge.live.sources.device import ABSENT, FROZEN
from avedge.media import rule_file, typed
from avedge.media.clips import FILLER, NO_COMMANDS, OTHER, Clip, spelling_key
from avedge.media.medium import MEDIA, SOUND, Piece
from avedge.rules import in_force
from avedge.teach.finder import READY
from avedge.teach.folder import ClipFolder
from avedge.teach.recording import Recording
from avedge.web.training import Trainer
from avedge.web.view import View

Facts = dict[str, Any]

_PLAYING_MUTE_S = 1.5  # the page renews it several times a second
_MOST_PHRASES = 50


class Studio:
    def __init__(self, engine: Engine, view: View, folder: ClipFolder, model_path: Path) -> None:
        self.engine, self.view, self.folder = engine, view, folder
        self.trainer = Trainer(engine, folder, model_path)
        self._model_path, self._changes = model_path, 0
        self._one_change = threading.Lock()
        # A name gets its folder with its first take, as training refuses an empty one.
        self._added: dict[str, dict[str, str]] = {"command": {}, "person": {}}
        self._recording: Recording | None = None
        self._session: Facts | None = None  # of the last recording
        self.trainer.keep_rules()

    def open(self) -> None:
        self.view.open()
        self.engine.watch(self._push)

    def close(self) -> None:
        """Nobody has the page open."""
        self.stop_recording()
        self.engine.watch(None)
        self.view.close()

    def live(self, *, picture: bool) -> Facts:
        jpeg, status = self.view.jpeg() if picture else None, self.trainer.status
        return {
            "robot": self.engine.settings.name,
            "has_model": self.engine.has_model,
            "recognising": self.engine.health().recognising,
            "devices": {stream: asdict(health) for stream, health in self.engine.devices().items()},
            "picture": jpeg and base64.b64encode(jpeg).decode(),
            "level_db": self.view.level_db(),
            "sensitivity": self.engine.sensitivity,
            "moments": [moment.describe() for moment in self.view.moments(self.engine.origin_s)],
            "recording": self._session,
            "training": asdict(status),
            # Of the library.
            "revision": f"{self._changes} {id(self.trainer.model)} {status.state} {self._rules_saved_ns()}",
        }

    def library(self) -> Facts:
        (clips, problems), model = self.folder.clips(), self.trainer.model
        taught = model if model and model.commands_listed else None
        takes: dict[str, list[Facts]] = {name: [] for name in (*(taught.names if taught else ()), *NO_COMMANDS)}
        for clip in clips:
            assert clip.command and clip.audio
            take = {"id": self._id(clip.audio), "file": clip.audio.name, "person": clip.person, "path": clip.name}
            takes.setdefault(clip.command, []).append(take)
        learned, old_rules = (taught.takes, in_force(taught.rulings)) if taught else ({}, {})
        old_phrases = taught.phrases if taught else {}
        try:
            with self._one_change:
                self.trainer.keep_rules()  # a deploy may have brought another model
            rules, stored = self.trainer.rules(), rule_file.read_phrases(self.folder.root)
        except ClipError as error:
            rules, stored, problems = old_rules, old_phrases, [str(error), *problems]
        phrases = {name: own for name, own in rule_file.spelt_as(stored, takes).items() if own}
        changed = self._changed_since_training(clips)
        changed |= {n for n in {*phrases, *old_phrases} if {*phrases.get(n, ())} != {*old_phrases.get(n, ())}}

        def facts(name: str) -> Facts:
            return {
                "typed": [asdict(each) for each in phrases.get(name, ())],
                "known": name in learned,
                "name": name,
                "takes": takes.get(name, []),
                "rule": rules.get(name),
                "learned": learned.get(name, 0),
                "changed": name in changed or rules.get(name) != old_rules.get(name),
            }

        names = {*takes, *phrases, *self._added["command"].values()} - NO_COMMANDS
        people = {*filter(None, (clip.person for clip in clips)), *self._added["person"].values()}
        return {
            "commands": [*map(facts, sorted(names, key=spelling_key))],
            "other": facts(OTHER),
            "filler": facts(FILLER),
            "languages": typed.languages() if typed.is_installed() else {},
            "people": sorted(people, key=spelling_key),
            "problems": problems[:20],
            "obstacle": self.trainer.obstacle(),
            "laptop_commands": [
                f"avedge pull HOST clips/ --from {shlex.quote(str(self.folder.root.absolute()))}",
                "avedge train clips/ -o robot.avedge",
                "avedge deploy robot.avedge HOST",
            ],
            "untrained": bool(changed),
            "losses": self.trainer.losses(clips),
            "model": model and {"names": model.names, "advice": model.advice},
            "can_go_back": self.trainer.previous_path.is_file(),
        }

    def add_name(self, kind: str, text: str) -> Facts:
        if kind not in self._added:
            raise SettingError("a name is that of a command or a person")
        with self._change():
            if len(self._added[kind]) >= MAX_COMMANDS:
                raise SettingError("too many names were added at once; start avedge again")
            name = self._command(text) if kind == "command" else self.folder.person(text)
            return {"name": self._added[kind].setdefault(spelling_key(name), name)}

    def choose_rule(self, command: str, rule: str | None) -> None:
        with self._change():
            self.trainer.choose_rule(self._command(command), rule)

    def type_phrases(self, command: str, texts: list[str], language: str) -> None:
        """In place of those that it has. A phrase that stays keeps its language, unless that of all is changed."""
        new = [typed.Phrase.of(text, language) for text in dict.fromkeys(texts) if text.strip()]
        if len(new) > _MOST_PHRASES:
            raise SettingError(f"that is over {_MOST_PHRASES} phrases for one command; type fewer")
        if new and typed.is_installed():  # otherwise a laptop will speak them
            typed.check(new[0].language)

        def change(stored: rule_file.Phrases) -> rule_file.Phrases:
            old = rule_file.spelt_as(stored, [name]).get(name, ())
            kept = {each.text: each for each in old if new and old[0].language == new[0].language}
            return {name: tuple(kept.get(each.text, each) for each in new)}

        with self._change():
            name = self._command(command)
            rule_file.change_phrases(self.folder.root, change)

    def note_playing(self) -> None:
        """The robot may hear the page's loudspeaker. A longer mute of its own stays."""
        voice = self.engine.devices().get(SOUND.name)
        self.engine.mute(SOUND.name, max(_PLAYING_MUTE_S, voice.muted_s if voice else 0))

    def take(self, take_id: str) -> Path:
        return self.folder.take(_name_of(take_id))

    def delete(self, take_ids: list[str], command: str | None) -> Facts:
        """With a command, its name goes too."""
        with self._change():
            ticket = self.folder.delete(map(_name_of, take_ids))
            self._added["command"].pop(spelling_key(command or ""), None)
        return {"ticket": ticket}

    def restore(self, ticket: str) -> None:
        with self._change():
            self.folder.restore(ticket)

    def correct(self, number: int, command: str, person: str | None) -> Facts:
        with self._change():
            moment, footage = self.view.held(number)
            if moment.take and moment.take.exists():
                raise ClipError(f"that moment is already a take of {moment.taken_as!r}; delete that first")
            command = self._command(command)
            moment.take, moment.taken_as = self.folder.add(command, person, footage.encoded(), footage.suffix), command
            return {"id": self._id(moment.take)}

    def train(self, *, confirmed: bool) -> None:
        if obstacle := self.trainer.obstacle():
            raise SettingError(obstacle)
        if (losses := self.trainer.losses(self.folder.clips()[0])) and not confirmed:
            raise SettingError(
                f"the folder lacks the model's takes of {', '.join(map(repr, losses))}; confirm to go on"
            )
        with self._one_change:
            self.trainer.start()

    def record(self, command: str, person: str | None, streams: list[str], count: int) -> Facts:
        with self._change():
            if self._recording:
                raise SettingError("another recording is under way; let it end, or stop it")
            recording, devices = (
                Recording(self.folder, self._command(command), person, streams, count),
                self.engine.devices(),
            )
            for stream in recording.streams:
                if stream not in devices or devices[stream].state in (ABSENT, FROZEN):
                    problem = (
                        devices[stream].problem if stream in devices else f"the {MEDIA[stream].device} is turned off"
                    )
                    raise SettingError(problem)
            self._recording = recording
            number = self._session["number"] + 1 if self._session else 1
            session = {"number": number, "command": recording.command, "streams": recording.streams, "count": count}
            session |= {"saved": 0, "running": True, "error": None}
            self._session = session = session | {"phase": READY, "prompt": "Get ready", "remark": "", "rejected": False}
        threading.Thread(target=self._record, args=(recording, session), name="recording", daemon=True).start()
        return {"number": number}

    def stop_recording(self) -> None:
        if recording := self._recording:
            recording.stop()

    def _record(self, recording: Recording, session: Facts) -> None:
        try:
            with self.engine.deaf():
                for step in recording.steps():
                    session.update(phase=step.phase, prompt=step.prompt, saved=step.saved)
                    if step.remark:
                        session.update(remark=step.remark, rejected=not step.path)
                        self._changes += bool(step.path)
        except AvedgeError as error:
            session["error"] = str(error)
        finally:
            self._recording, session["running"] = None, False

    @contextmanager
    def _change(self) -> Iterator[None]:
        """One at a time; and afterwards, pages ask for the library again."""
        with self._one_change:
            try:
                yield
            finally:
                self._changes += 1

    def _push(self, piece: Piece) -> None:
        self.view.push(piece)
        if (recording := self._recording) and not recording.stopped:
            recording.push(piece)

    def _command(self, text: str) -> str:
        """Spelt as the folder or the model has it: the robot's code compares it."""
        name, model = self.folder.command(text), self.trainer.model
        known = {spelling_key(each): each for each in (model.commands_listed if model else ())}
        return self.folder.command(known.get(spelling_key(name), name))

    def _rules_saved_ns(self) -> int:
        """A terminal may change them too."""
        with suppress(OSError):
            return (self.folder.root / rule_file.NAME).stat().st_mtime_ns
        return 0

    def _changed_since_training(self, clips: list[Clip]) -> set[str | None]:
        """The commands. A folder's time changes when a take is added to it or removed."""
        with suppress(OSError):
            trained_ns = self._model_path.stat().st_mtime_ns
            folders = {clip.audio.parent: clip.command for clip in clips if clip.audio}
            return {command for folder, command in folders.items() if folder.stat().st_mtime_ns > trained_ns}
        return set()

    def _id(self, take: Path) -> str:
        """A file's name may be any bytes."""
        return base64.urlsafe_b64encode(os.fsencode(take.relative_to(self.folder.root))).decode()


def _name_of(take_id: str) -> str:
    try:
        return os.fsdecode(base64.urlsafe_b64decode(take_id))
    except ValueError:
        return ""
