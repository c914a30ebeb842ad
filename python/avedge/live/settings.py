"""The daemon's settings, from one TOML file. All are checked as they are made."""

import difflib
import socket
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, get_args
from urllib.parse import urlsplit

from avedge.errors import SettingError
from avedge.limits import MAX_CHANNELS, MAX_FRAME_SIDE_PX, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE

OFF, STDIN = "none", "-"
INCLUDE = "include"
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false", Path: "a file's path"}


def _within(default: float | None, least: float, most: float) -> Any:
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class _Table:
    prefix: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for each in fields(self):
            value, kinds = getattr(self, each.name), get_args(each.type) or (each.type,)
            kind: Any = kinds[0]
            fits = isinstance(value, (*kinds, int) if kind is float else kinds)
            # The value is left out of these messages: it may be a password in the wrong place.
            if not fits or (isinstance(value, bool) and kind is not bool):
                self._refuse(each.name, f"give {_KINDS.get(kind, 'a table')}")
            if isinstance(value, str) and not (value.strip() and value.isprintable()):
                self._refuse(each.name, "is empty or has control characters; give plain text")
            if value is not None and (span := each.metadata.get("range")) and not span[0] <= value <= span[1]:
                self._refuse(each.name, f"is {value}; give {span[0]} to {span[1]}")

    def _refuse(self, name: str, remedy: str) -> None:
        raise SettingError(f"{self.prefix}{name}: {remedy}")

    def updated(self, table: Mapping[str, object], folder: Path) -> Self:
        """With these values in place of its own. Paths are relative to `folder`."""
        kinds = {each.name: each.type for each in fields(self)}
        changes: dict[str, Any] = {}
        for name, value in table.items():
            if name == "password":
                self._refuse(name, "does not belong here; set mqtt.password_file, or AVEDGE_MQTT_PASSWORD")
            if name not in kinds:
                choices = difflib.get_close_matches(name, kinds, 1) or kinds
                self._refuse(name, f"there is no such setting; use {', '.join(choices)}")
            if is_dataclass(kinds[name]):
                inner = getattr(self, name)
                # `camera = "ribbon"` is short for the table's first setting.
                value = inner.updated(value if isinstance(value, dict) else {fields(inner)[0].name: value}, folder)
            elif isinstance(value, str) and Path in get_args(kinds[name]):
                value = folder / value
            changes[name] = value
        return replace(self, **changes)


@dataclass(frozen=True)
class MicrophoneSettings(_Table):
    prefix = "microphone."
    device: str = "default"
    sample_rate: int | None = _within(None, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
    channels: int | None = _within(None, 1, MAX_CHANNELS)


@dataclass(frozen=True)
class CameraSettings(_Table):
    prefix = "camera."
    device: str | int = field(default="auto", repr=False)  # a URL may hold a password
    width_px: int = _within(640, 64, MAX_FRAME_SIDE_PX)
    height_px: int = _within(480, 64, MAX_FRAME_SIDE_PX)
    frames_per_s: float = _within(15, 5, 60)
    rotate_degrees: int = 0
    delay_s: float = _within(0, 0, 0.8)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rotate_degrees not in (0, 90, 180, 270):
            self._refuse("rotate_degrees", f"is {self.rotate_degrees}; give 0, 90, 180 or 270")


@dataclass(frozen=True)
class MqttSettings(_Table):
    prefix = "mqtt."
    url: str | None = None
    topic: str = "avedge"
    username: str | None = field(default=None, repr=False)
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    heartbeat_s: float = _within(5, 0.5, 600)
    home_assistant: bool = False
    discovery_topic: str = "homeassistant"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("topic", "discovery_topic"):
            topic = getattr(self, name)
            if {"+", "#"} & set(topic) or topic.startswith("$") or len(topic) > 200:
                self._refuse(name, "give up to 200 characters, with no +, # or leading $")
        if self.key_file and not self.cert_file:
            self._refuse("key_file", "needs mqtt.cert_file too")
        if self.url is None:
            return
        if "@" in self.url:
            self._refuse("url", "must not hold credentials; set mqtt.username and mqtt.password_file")
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("mqtt", "mqtts") and parts.port != 0 and self.address[0].encode("idna")
        except ValueError:
            sound = False
        if not sound or self.url.rstrip("/") != f"{parts.scheme}://{parts.netloc}":
            self._refuse("url", "give mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")
        if (self.ca_file or self.cert_file) and not self.tls:
            self._refuse("url", "must start with mqtts:// for the certificates to be used")

    @property
    def tls(self) -> bool:
        return (self.url or "").startswith("mqtts:")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url or "")
        return parts.hostname or "", parts.port or (8883 if self.tls else 1883)


@dataclass(frozen=True)
class WebSettings(_Table):
    prefix = "web."
    enabled: bool = False
    host: str = "127.0.0.1"
    port: int = _within(8765, 0, 65535)
    clips: Path | None = None
    voice: str | None = None


@dataclass(frozen=True)
class Settings(_Table):
    name: str = field(default_factory=socket.gethostname)
    sensitivity: float = _within(0.5, 0, 1)
    max_age_s: float = _within(2, 0.1, 3600)
    near_misses: bool = False
    microphone: MicrophoneSettings = MicrophoneSettings()
    camera: CameraSettings = CameraSettings()
    mqtt: MqttSettings = MqttSettings()
    web: WebSettings = WebSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.name) > 100:
            self._refuse("name", "give up to 100 characters")


def read_settings(path: str | Path | None = None, **overrides: object) -> Settings:
    """The defaults, then the file, then those overrides that are not None."""
    settings = Settings() if path is None else _read(Path(path), may_include=True)
    return settings.updated({name: value for name, value in overrides.items() if value is not None}, Path())


def _read(path: Path, *, may_include: bool) -> Settings:
    try:
        table, settings = tomllib.loads(path.read_text(encoding="utf-8-sig")), Settings()
        if (base := table.pop(INCLUDE, None)) is not None:
            if not (may_include and isinstance(base, str) and base.isprintable()):
                raise SettingError(f"{INCLUDE}: give the path of one file, which includes no other")
            settings = _read(path.parent / base, may_include=False)
        return settings.updated(table, path.parent)
    except OSError as error:
        raise SettingError(f"{path}: cannot be read ({error.strerror}); name a TOML file of settings") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path}: is not UTF-8 text; name a TOML file of settings") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path}: is not valid TOML; correct it: {error}") from None
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
