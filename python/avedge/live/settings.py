"""The daemon's settings, from one TOML file. msgspec checks their types and ranges."""

import difflib
import re
import socket
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from avedge.errors import SettingError
from avedge.limits import MAX_CHANNELS, MAX_FRAME_SIDE_PX, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from avedge.recognise.contract import Wake

OFF, STDIN = "none", "-"
INCLUDE = "include"
_KINDS = {"str": "text in quotes", "int": "a whole number", "float": "a number", "bool": "true or false"}
_SidePx = Annotated[int, Meta(ge=64, le=MAX_FRAME_SIDE_PX)]


@dataclass(frozen=True)
class MicrophoneSettings:
    device: str = "default"
    sample_rate: Annotated[int, Meta(ge=MIN_SAMPLE_RATE, le=MAX_SAMPLE_RATE)] | None = None
    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)] | None = None


@dataclass(frozen=True)
class CameraSettings:
    device: str | int = field(default="auto", repr=False)  # a URL may hold a password
    width_px: _SidePx = 640
    height_px: _SidePx = 480
    frames_per_s: Annotated[float, Meta(ge=5, le=60)] = 15
    rotate_degrees: Annotated[int, Meta(ge=0, le=270, multiple_of=90)] = 0
    delay_s: Annotated[float, Meta(ge=0, le=0.8)] = 0


@dataclass(frozen=True)
class MqttSettings:
    url: str | None = None
    topic: str = "avedge"
    username: str | None = field(default=None, repr=False)
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    heartbeat_s: Annotated[float, Meta(ge=0.5, le=600)] = 5
    home_assistant: bool = False
    discovery_topic: str = "homeassistant"

    def __post_init__(self) -> None:
        for name, topic in (("topic", self.topic), ("discovery_topic", self.discovery_topic)):
            if {"+", "#"} & set(topic) or topic.startswith("$") or len(topic) > 200:
                raise SettingError(f"mqtt.{name}: give up to 200 characters, with no +, # or leading $")
        if self.key_file and not self.cert_file:
            raise SettingError("mqtt.key_file: needs mqtt.cert_file too")
        if self.url is None:
            return
        if "@" in self.url:
            raise SettingError("mqtt.url: must not hold credentials; set mqtt.username and mqtt.password_file")
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("mqtt", "mqtts") and parts.port != 0 and self.address[0].encode("idna")
        except ValueError:
            sound = False
        if not sound or self.url.rstrip("/") != f"{parts.scheme}://{parts.netloc}":
            raise SettingError("mqtt.url: give mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise SettingError("mqtt.url: must start with mqtts:// for the certificates to be used")

    @property
    def tls(self) -> bool:
        return (self.url or "").startswith("mqtts:")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url or "")
        return parts.hostname or "", parts.port or (8883 if self.tls else 1883)


@dataclass(frozen=True)
class WebSettings:
    enabled: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8765
    clips: Path | None = None
    voice: str | None = None


@dataclass(frozen=True)
class Settings:
    name: Annotated[str, Meta(max_length=100)] = field(default_factory=socket.gethostname)
    sensitivity: Annotated[float, Meta(ge=0, le=1)] = 0.5
    max_age_s: Annotated[float, Meta(ge=0.1, le=3600)] = 2
    near_misses: bool = False
    wake: Wake = field(default_factory=Wake)
    microphone: MicrophoneSettings = MicrophoneSettings()
    camera: CameraSettings = CameraSettings()
    mqtt: MqttSettings = MqttSettings()
    web: WebSettings = WebSettings()

    def updated(self, table: Mapping[str, object], folder: Path) -> "Settings":
        """With these values in place of its own. Paths are relative to `folder`."""
        merged = _merged(asdict(self), table, "")
        try:
            return msgspec.convert(
                merged, Settings, dec_hook=lambda _, path: path if isinstance(path, Path) else folder / path
            )
        except msgspec.ValidationError as error:  # which never quotes a value: that may be a misplaced password
            if isinstance(error.__cause__, SettingError):
                raise error.__cause__ from None
            problem, _, place = str(error).partition(" - at `$.")
            wanted = re.sub(
                r"`(\w+).*?`",
                lambda kind: _KINDS.get(kind[1], kind[1]),
                problem.split(", got")[0].removeprefix("Expected "),
            )
            raise SettingError(f"{place[:-1]}: give {'a path' if error.__cause__ else wanted}") from None


def _merged(known: dict[str, Any], table: Mapping[str, object], prefix: str) -> dict[str, Any]:
    for name, value in table.items():
        if name == "password":
            raise SettingError(f"{prefix}{name}: does not belong here; set mqtt.password_file, or AVEDGE_MQTT_PASSWORD")
        if name not in known:
            choices = difflib.get_close_matches(name, known, 1) or known
            raise SettingError(f"{prefix}{name}: there is no such setting; use {', '.join(choices)}")
        if isinstance(value, str) and not (value.strip() and value.isprintable()):
            raise SettingError(f"{prefix}{name}: is empty or has control characters; give plain text")
        if isinstance(inner := known[name], dict):  # `camera = "ribbon"` is short for the table's first setting
            value = _merged(inner, value if isinstance(value, dict) else {next(iter(inner)): value}, f"{name}.")
        known[name] = value
    return known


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
